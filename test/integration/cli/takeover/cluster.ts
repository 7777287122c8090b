import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Deployment, Pod, Secret } from '../../../../pkg/framework/kube/kinds.ts';
import { startApiServer } from '../../../../pkg/framework/testing/api-server.ts';
import { Daemon } from '../../../../pkg/framework/testing/daemon.ts';
import { startRedis } from '../../../support/brokers/redis.ts';
import { startEmulator } from '../../../support/emulator.ts';
import { freePort } from '../../../../pkg/framework/testing/ports.ts';
import { script } from '../../../support/script.ts';
import { startSink } from '../../../support/sink.ts';
import { redisFlags } from '../../../support/upstreams/fission.ts';
import { Site } from '../../../support/upstreams/site.ts';

export const project = 'cluster-project';
export const controllerUser = 'system:serviceaccount:keda:ebbtide-controller';
const sealed = {
  METADATA_SERVER_DETECTION: 'none',
  AWS_EC2_METADATA_DISABLED: 'true',
  GCE_METADATA_HOST: '127.0.0.1:1',
};

/** A real API server, with real rollouts and garbage collection, and the brokers. Pods are only said to be Ready. */
export class Cluster {
  #stops = [];
  #stopController;

  async start() {
    const scratch = mkdtempSync(join(tmpdir(), 'ebbtide-takeover-'));
    this.#stops.push(() => rmSync(scratch, { recursive: true }));
    [this.server, this.emulator, this.redis, this.sink] = await Promise.all(
      [
        startApiServer({ users: [controllerUser, 'tenant'] }),
        startEmulator(),
        startRedis(redisFlags),
        startSink(),
      ].map(async (starting) => {
        const running = await starting;
        this.#stops.push(() => running.stop());
        return running;
      }),
    );
    this.site = new Site({ kubeconfig: this.server.kubeconfig(), scratch, namespace: 'shop', home: 'keda' });
    this.#stops.push(() => this.site.close());
  }

  async stop() {
    for (const stop of this.#stops.toReversed()) await stop();
  }

  /** Call it once the CRDs are there: the garbage collector is slow to notice new ones. */
  startWorkloadControllers() {
    const manager = new Daemon('kube-controller-manager', this.site.options.scratch, [
      `--kubeconfig=${this.server.kubeconfig()}`,
      '--controllers=deployment-controller,replicaset-controller,garbage-collector-controller',
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=500',
      '--kube-api-burst=500',
    ]);
    let running = true;
    const kubelet = (async () => {
      const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
      for (; running; await sleep(100)) {
        const { items } = await this.site.client.list(Pod, { fieldSelector: 'status.phase=Pending' });
        // A pod may be gone by then.
        await Promise.allSettled(
          items.map(({ metadata }) =>
            this.site.client.patch(Pod, metadata, { status }, { subresource: 'status' }),
          ),
        );
      }
    })();
    this.#stops.push(() => ((running = false), Promise.all([kubelet, manager.kill()])));
  }

  /** With the rights that the chart gives it, and no scaler. */
  async startController() {
    // KUBECONFIG is split at colons, which the user's name has.
    const kubeconfig = join(this.site.options.scratch, 'controller.kubeconfig');
    copyFileSync(this.server.kubeconfig(controllerUser), kubeconfig);
    this.scalerAddress ??= `127.0.0.1:${await freePort()}`;
    const flags = ['--namespace=keda', '--host=127.0.0.1', '--admin-port=0', '--image=ebbtide:test'];
    this.#stopController = this.#run(['controller', ...flags, `--scaler-address=${this.scalerAddress}`], {
      KUBECONFIG: kubeconfig,
      POD_NAME: 'controller',
      PROJECT_ID: project,
      PUBSUB_EMULATOR_HOST: this.emulator.host,
      ROUTER_INTERNAL_URL: this.sink.url,
    });
  }

  stopController = () => this.#stopController();

  /** Runs what a Deployment's pod would, and returns what stops it. */
  async runPodOf(name) {
    const { client, namespace } = this.site;
    const [{ args, env }] = (await client.get(Deployment, { namespace, name })).spec.template.spec.containers;
    const variables = { LISTEN_HOST: '127.0.0.1', HTTP_PORT: '0', METRICS_PORT: '0' };
    for (const { name, value, valueFrom } of env) {
      const reference = valueFrom?.secretKeyRef;
      const secret = reference && (await client.get(Secret, { namespace, name: reference.name }));
      variables[name] = reference ? atob(secret.data[reference.key]) : value;
    }
    return this.#run(args, variables);
  }

  #run(args, env) {
    const child = spawn(process.execPath, [script, ...args], {
      env: { ...env, ...sealed, HOME: this.site.options.scratch },
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    const closed = once(child, 'close');
    this.#stops.push(() => (child.kill('SIGKILL'), closed));
    return () => (child.kill('SIGTERM'), closed);
  }
}
