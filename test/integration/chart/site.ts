import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { capture } from '../../../hack/commands.ts';
import { inCheckout } from '../../../hack/paths.ts';
import { noMetadataServerEnv } from '../../../hack/sandbox/layout.ts';
import { Deployment } from '../../../pkg/framework/kube/kinds.ts';
import { startApiServer } from '../../../pkg/framework/testing/api-server.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';
import { startEmulator } from '../../support/emulator.ts';
import { eventually } from '../../support/eventually.ts';
import { script } from '../../support/script.ts';

const components = ['controller', 'scaler', 'interceptor'];
export const accountOf = (component) => `system:serviceaccount:ops:ebbtide-${component}`;

/** An API server and the emulator. It has no kubelet, so `run` starts the chart's containers as local processes. */
export class Site {
  scratch = mkdtempSync(join(tmpdir(), 'chart-'));
  /** By component, while they run: `{ child, ended, log, admin }`. */
  processes = {};

  async start() {
    const users = ['installer', ...components.map(accountOf)];
    const flags = ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'];
    [this.server, this.emulator] = await Promise.all([startApiServer({ users, flags }), startEmulator()]);
    this.client = this.server.client;
  }

  async stop() {
    await this.halt();
    await Promise.all([this.server?.stop(), this.emulator?.stop()]);
    rmSync(this.scratch, { recursive: true });
  }

  /** Runs bash in the checkout, with kubectl and helm set up for `user`. */
  shell(script, { user = 'admin', input = '' } = {}) {
    const env = [`KUBECONFIG=${this.server.kubeconfig(user)}`, `KUBECACHEDIR=${this.scratch}/cache`];
    return capture(['env', '-C', inCheckout(), ...env, 'bash', '-eo', 'pipefail', '-c', script], input);
  }

  install(values, user = 'admin') {
    const basics = {
      image: { repository: 'ebbtide' },
      projectId: 'p',
      pubsub: { emulatorHost: this.emulator.host },
    };
    const input = JSON.stringify({ ...basics, ...values });
    return this.shell('helm upgrade --install ebbtide config/chart --namespace ops --values -', {
      user,
      input,
    });
  }

  /** Starts what is installed, with its own arguments, variables and rights, and waits until it is ready. */
  async run() {
    await this.halt();
    const [grpc, ...adminPorts] = await freePorts(4);
    this.scalerAddress = `127.0.0.1:${grpc}`;
    const { items } = await this.client.list(Deployment, { namespace: 'ops' });
    for (const { spec } of items) {
      const [{ name, args, env }] = spec.template.spec.containers;
      const port = adminPorts.pop();
      const listening = ['--host=127.0.0.1', `--admin-port=${port}`];
      const local = {
        controller: [...listening, `--scaler-address=${this.scalerAddress}`],
        scaler: [...listening, `--port=${grpc}`, '--advertise-address=127.0.0.1'],
      };
      // KUBECONFIG is split at colons, which the user's name has.
      const kubeconfig = join(this.scratch, `${name}.kubeconfig`);
      copyFileSync(this.server.kubeconfig(accountOf(name)), kubeconfig);
      const child = spawn(process.execPath, [script, ...args, ...(local[name] ?? [])], {
        env: {
          ...Object.fromEntries([...env, ...noMetadataServerEnv].map((each) => [each.name, each.value])),
          KUBECONFIG: kubeconfig,
          POD_NAME: name,
          LISTEN_HOST: '127.0.0.1',
          KEDA_HTTP_ADMIN_PORT: String(port),
          KEDA_HTTP_PROXY_PORT: '0',
          KEDA_HTTP_SHUTDOWN_DELAY: '0s',
          OTEL_PROM_EXPORTER_ENABLED: 'false',
        },
        stdio: ['ignore', 'pipe', 'inherit'],
      });
      const kill = () => child.kill('SIGKILL');
      process.once('exit', kill);
      const ended = once(child, 'close').finally(() => process.off('exit', kill));
      const running = { child, ended, log: '', admin: `http://127.0.0.1:${port}` };
      child.stdout.on('data', (chunk) => (running.log += chunk));
      this.processes[name] = running;
    }
    for (const running of Object.values(this.processes)) {
      const ready = async () =>
        expect((await fetch(`${running.admin}/readyz`)).status, running.log).to.equal(200);
      await eventually(ready, { timeoutMs: 60_000, intervalMs: 200 });
    }
  }

  async halt() {
    const running = Object.values(this.processes);
    this.processes = {};
    await Promise.all(running.map(({ child, ended }) => (child.kill('SIGTERM'), ended)));
  }

  /** The lines in which a process tells of a request that RBAC refused. */
  refusals() {
    const lines = Object.values(this.processes).flatMap(({ log }) => log.split('\n'));
    return lines.filter((line) => /forbidden/i.test(line));
  }

  async routedHosts() {
    return Object.keys(await (await fetch(`${this.processes.interceptor.admin}/routing_table`)).json());
  }
}
