import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import merge from 'lodash/merge.js';
import pickBy from 'lodash/pickBy.js';
import { parse } from 'yaml';
import { capture } from '../../../hack/commands.ts';
import { inCheckout } from '../../../hack/paths.ts';
import { PullSubscription } from '../../../pkg/generated/pull-subscription.ts';
import { loadKubeConfig } from '../../../pkg/framework/kube/config.ts';
import { createKubeClient } from '../../../pkg/framework/kube/http-client.ts';
import { CustomResourceDefinition, Deployment, Event, Namespace } from '../../../pkg/framework/kube/kinds.ts';
import { startApiServer } from '../../../pkg/framework/testing/api-server.ts';
import { startAdapter } from '../../support/adapter.ts';
import { startEmulator } from '../../support/emulator.ts';
import { freePort } from '../../../pkg/framework/testing/ports.ts';
import { eventually } from '../../support/eventually.ts';
import { startIam, startMetadataServer } from '../../support/fake-google.ts';
import { script } from '../../support/script.ts';

export const project = 'cluster-project';
export const pathOf = (id) => `projects/${project}/subscriptions/${id}`;
const controllerUser = 'system:serviceaccount:ops:ebbtide-controller';
export const scalerUser = 'system:serviceaccount:ops:ebbtide-scaler';
export const scaled = { 'autoscaling.knative.dev/class': 'keda.autoscaling.knative.dev' };
export const ourCrd = parse(readFileSync(inCheckout('config/crds/pullsubscriptions.yaml'), 'utf8'), {
  merge: true,
});

export const manifestOf = (name, overrides = {}) =>
  merge({ metadata: { name }, spec: { topic: 'orders', sink: { uri: 'http://sink.example/' } } }, overrides);

/** A real API server with the chart installed, the emulator, and stand-ins for Google. No pods run. */
export class World {
  #stops = [];
  #controller;
  #namespaces = 0;

  async start() {
    this.scratch = mkdtempSync(join(tmpdir(), 'ebbtide-reconciler-'));
    this.#stops.push(() => rmSync(this.scratch, { recursive: true }));
    this.server = this.kept(await startApiServer({ users: [controllerUser, scalerUser, 'tenant'] }));
    this.client = this.server.client;
    this.tenant = createKubeClient(loadKubeConfig(this.server.kubeconfig('tenant')), 'tenant');
    this.#stops.push(() => this.tenant.close());
    this.iam = this.kept(await startIam());
    this.metadata = this.kept(await startMetadataServer(project));
    const release = ['ebbtide', inCheckout('config/chart'), '--namespace=ops', '--create-namespace'];
    const kubeconfig = `--kubeconfig=${this.server.kubeconfig()}`;
    await capture(['helm', 'install', kubeconfig, ...release, '--set=image.repository=ebbtide']);
    this.emulator = this.kept(await startEmulator());
  }

  async stop() {
    await this.stopController();
    for (const stop of this.#stops.toReversed()) await stop();
  }

  /** Stops it with the world. */
  kept(running) {
    this.#stops.push(() => running.stop());
    return running;
  }

  /** `ebbtide controller`, with the rights that the chart gives it. It has no scaler, and no PROJECT_ID unless given. */
  async startController(env = {}) {
    // KUBECONFIG is split at colons, which the user's name has.
    const kubeconfig = join(this.scratch, 'controller.kubeconfig');
    copyFileSync(this.server.kubeconfig(controllerUser), kubeconfig);
    const flags = ['--namespace=ops', '--host=127.0.0.1', '--admin-port=0', '--image=ebbtide:test'];
    this.scalerAddress ??= `127.0.0.1:${await freePort()}`;
    const child = spawn(
      process.execPath,
      [
        '--heapsnapshot-signal=SIGUSR2',
        `--diagnostic-dir=${this.scratch}`,
        script,
        'controller',
        ...flags,
        `--scaler-address=${this.scalerAddress}`,
      ],
      {
        env: {
          HOME: this.scratch,
          KUBECONFIG: kubeconfig,
          POD_NAME: 'controller',
          PUBSUB_EMULATOR_HOST: this.emulator.host,
          IAM_ENDPOINT: this.iam.endpoint,
          METADATA_SERVER_DETECTION: 'none',
          AWS_EC2_METADATA_DISABLED: 'true',
          GCE_METADATA_HOST: new URL(this.metadata.url).host,
          // Makes Google's library take itself to be on Google Cloud, with probing still off.
          K_SERVICE: 'test',
          ...env,
        },
        stdio: ['ignore', 'pipe', 'inherit'],
      },
    );
    const kill = () => child.kill('SIGKILL');
    process.once('exit', kill);
    this.log ??= '';
    const from = this.log.length;
    child.stdout.on('data', (chunk) => (this.log += chunk));
    this.#controller = { child, exited: once(child, 'close').finally(() => process.off('exit', kill)) };
    // Loading the source takes long on a busy machine, which must not count against a test's first check.
    await eventually(() => expect(this.log.slice(from)).to.include('"msg":"started"'), { timeoutMs: 90_000 });
  }

  async stopController() {
    this.#controller?.child.kill('SIGTERM');
    await this.#controller?.exited;
    this.#controller = undefined;
  }

  /** Of the controller, after a full collection. */
  heapSnapshot() {
    this.#controller.child.kill('SIGUSR2');
    return eventually(
      () => {
        const file = readdirSync(this.scratch).find((name) => name.endsWith('.heapsnapshot'));
        const text = readFileSync(join(this.scratch, file), 'utf8');
        expect(text.endsWith(']}'), 'the snapshot is complete').to.be.true;
        rmSync(join(this.scratch, file));
        return JSON.parse(text);
      },
      { timeoutMs: 60_000, intervalMs: 500 },
    );
  }

  /** Starts the controller afresh, on another server in the emulator's place and with no sources. */
  async usePubSub(start, envFor = (_pubSub) => ({})) {
    await this.stopController();
    for (const { metadata } of (await this.client.list(PullSubscription)).items) {
      await this.client.patch(PullSubscription, metadata, { metadata: { finalizers: null } });
      await this.client.delete(PullSubscription, metadata);
    }
    this.emulator = this.kept(await start());
    await this.startController(envFor(this.emulator));
  }

  /** The controller's write requests so far, but for its Lease. */
  writes() {
    return readFileSync(this.server.auditLog, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter(({ user, objectRef }) => user.username === controllerUser && objectRef.resource !== 'leases');
  }

  kubectl(...args) {
    return capture([
      'kubectl',
      `--kubeconfig=${this.server.kubeconfig()}`,
      `--cache-dir=${this.scratch}/cache`,
      ...args,
    ]);
  }

  /** Swaps the PullSubscription CRD's versions, and waits until the new schema is the one in force. */
  async useCrd({ spec: { versions } }) {
    await this.client.patch(CustomResourceDefinition, ourCrd.metadata, { spec: { versions } });
    const probe = manifestOf('probe', { metadata: { namespace: 'ops' }, spec: { ackDeadline: '1s' } });
    const file = JSON.stringify({
      apiVersion: PullSubscription.apiVersion,
      kind: PullSubscription.kind,
      ...probe,
    });
    const url = `/apis/${PullSubscription.apiVersion}/namespaces/ops/pullsubscriptions?dryRun=All`;
    const command = [
      'kubectl',
      `--kubeconfig=${this.server.kubeconfig()}`,
      'create',
      `--raw=${url}`,
      '--filename=-',
    ];
    await eventually(async () => {
      const refused = await capture(command, file).then(
        () => false,
        () => true,
      );
      expect(refused).to.equal(versions === ourCrd.spec.versions);
    });
  }

  async namespace(metadata = {}) {
    const name = `shop-${++this.#namespaces}`;
    await this.client.create(Namespace, { metadata: { name, ...metadata } });
    return name;
  }

  /** A source on a new topic, in a namespace of its own unless `overrides` names one. */
  async source(overrides = {}, { name = 'orders', withTopic = true } = {}) {
    const namespace = overrides.metadata?.namespace ?? (await this.namespace());
    const topic = `${namespace}-${name}`;
    const topicPath = `projects/${project}/topics/${topic}`;
    if (withTopic) await this.emulator.createTopic(topicPath);
    const manifest = manifestOf(name, merge({ metadata: { namespace }, spec: { topic } }, overrides));
    return new Source(this, await this.client.create(PullSubscription, manifest), topicPath);
  }
}

class Source {
  #world;
  #edits = 0;

  constructor(world, { metadata }, topic) {
    this.#world = world;
    this.name = { namespace: metadata.namespace, name: metadata.name };
    this.uid = metadata.uid;
    this.topic = topic;
    this.subscriptionId = `cre-ps_${metadata.namespace}_${metadata.name}_${metadata.uid}`;
    this.subscriptionPath = pathOf(this.subscriptionId);
  }

  /** The ID of the subscription that it gets when its topic has been made `times` more. */
  successorId = (times = 1) => this.subscriptionId.replace('cre-ps', `cre-ps-${times + 1}`);
  get = () => this.#world.client.get(PullSubscription, this.name);
  patch = (patch, options) => this.#world.client.patch(PullSubscription, this.name, patch, options);
  subscription = async (id = this.subscriptionId) =>
    (await this.#world.emulator.subscriber.getSubscription({ subscription: pathOf(id) }))[0];

  /** A new generation has Pub/Sub asked at once, which otherwise waits for the resync. */
  touch = () => this.patch({ spec: { ceOverrides: { extensions: { edit: String(++this.#edits) } } } });

  /** Waits until the newest generation has this condition, and returns it. */
  condition(type, status, reason) {
    return eventually(async () => {
      const { metadata, status: stored } = await this.get();
      expect(stored?.observedGeneration).to.equal(metadata.generation);
      const condition = stored.conditions.find((each) => each.type === type);
      expect([condition?.status, condition?.reason], JSON.stringify(stored)).to.eql([status, reason]);
      return condition;
    });
  }

  async children(kind) {
    const { items } = await this.#world.client.list(kind, { namespace: this.name.namespace });
    return items.filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === this.uid));
  }

  /** Waits until it has one child of this kind that passes `check`. */
  child(kind, check = (_child) => {}) {
    return eventually(async () => {
      const children = await this.children(kind);
      expect(children, JSON.stringify((await this.get())?.status)).to.have.length(1);
      check(children[0]);
      return children[0];
    });
  }

  /** Waits until its adapter's `{ template, pod, container, env }` passes `check`, and returns that. */
  async adapter(check = (_adapter) => {}) {
    return partsOf(await this.child(Deployment, (deployment) => check(partsOf(deployment))));
  }

  /** Waits until its adapter is set to read these subscriptions, and runs it until `stop` or the end of the suite. */
  async runAdapter(current, draining = []) {
    const { env } = await this.adapter((adapter) => {
      expect(adapter.env.PUBSUB_SUBSCRIPTION_ID).to.equal(current);
      expect(adapter.env.PUBSUB_DRAINING_SUBSCRIPTION_IDS ?? '').to.equal(draining.join());
    });
    return this.#world.kept(await startAdapter(pickBy(env, (value) => typeof value === 'string')));
  }

  /** The IDs of the subscriptions in Pub/Sub that were made for its namespace. */
  async subscriptionIds() {
    const [all] = await this.#world.emulator.subscriber.listSubscriptions({ project: `projects/${project}` });
    return all
      .map(({ name }) => name.split('/').at(-1))
      .filter((id) => id.includes(`_${this.name.namespace}_`));
  }

  async events(reason) {
    const { items } = await this.#world.client.list(Event, { namespace: this.name.namespace });
    return items.filter((event) => event.involvedObject.uid === this.uid && event.reason === reason);
  }

  delete = () => this.#world.client.delete(PullSubscription, this.name);
  /** After a restart it waits its turn among the sources of every earlier test. */
  gone = () => eventually(async () => expect(await this.get()).to.be.undefined, { timeoutMs: 60_000 });
}

function partsOf({ metadata, spec: { template } }) {
  const [container] = template.spec.containers;
  const env = Object.fromEntries(
    container.env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom]),
  );
  return { metadata, template, pod: template.spec, container, env };
}
