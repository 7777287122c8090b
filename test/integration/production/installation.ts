import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { capture } from '../../../hack/commands.ts';
import { inCheckout } from '../../../hack/paths.ts';
import { loadKubeConfig } from '../../../pkg/framework/kube/config.ts';
import { createKubeClient } from '../../../pkg/framework/kube/http-client.ts';
import { Deployment, Lease, Namespace } from '../../../pkg/framework/kube/kinds.ts';
import { startApiServer } from '../../../pkg/framework/testing/api-server.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';
import { startEmulator } from '../../support/emulator.ts';
import { eventually } from '../../support/eventually.ts';
import { script } from '../../support/script.ts';
import { untilReady } from '../scaler/world.ts';

export const project = 'cluster-project';
/** No list of well-known audiences has it. */
export const apiAudience = 'https://issuer.example.test';

export const rbacKind = (kind) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: true,
});
const auditPolicy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] },
    { level: 'Metadata', verbs: ['get'], resources: [{ group: '', resources: ['secrets'] }] },
  ],
};

/** A real API server with the chart installed in `ops`, and the emulator. Components run here, and no pods do. */
export class Installation {
  #stops = [];
  #processes = [];

  async start(users, values) {
    this.scratch = mkdtempSync(join(tmpdir(), 'ebbtide-production-'));
    this.#stops.push(() => rmSync(this.scratch, { recursive: true }));
    const flags = [
      `--audit-policy-file=${this.#save('audit', auditPolicy)}`,
      `--api-audiences=${apiAudience}`,
    ];
    const kept = (running) => (this.#stops.push(() => running.stop()), running);
    [this.server, this.emulator] = await Promise.all([
      startApiServer({ users, flags }).then(kept),
      startEmulator().then(kept),
    ]);
    this.client = this.server.client;
    const release = ['ebbtide', inCheckout('config/chart'), '--namespace=ops', '--create-namespace'];
    const given = this.#save('values', { image: { repository: 'ebbtide' }, projectId: project, ...values });
    await capture([
      'helm',
      'install',
      `--kubeconfig=${this.server.kubeconfig()}`,
      ...release,
      `--values=${given}`,
    ]);
  }

  async stop() {
    await this.stopProcesses();
    for (const stop of this.#stops.toReversed()) await stop();
  }

  stopProcesses = () => Promise.all(this.#processes.splice(0).map((each) => each.kill('SIGKILL')));

  kubectl = (...args) =>
    capture([
      'kubectl',
      `--kubeconfig=${this.server.kubeconfig()}`,
      `--cache-dir=${this.scratch}/cache`,
      ...args,
    ]);

  namespace = (name) =>
    this.client.create(Namespace, {
      metadata: { name, labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
    });

  clientFor(user) {
    const client = createKubeClient(loadKubeConfig(this.server.kubeconfig(user)), user);
    this.#stops.push(() => client.close());
    return client;
  }

  bind = (user, namespace, name, kind = 'ClusterRole') =>
    this.client.create(rbacKind('RoleBinding'), {
      metadata: { namespace, name: `${user}-${name}` },
      roleRef: { kind, name },
      subjects: [{ kind: 'User', name: user }],
    });

  holder = async (component) =>
    (await this.client.get(Lease, { namespace: 'ops', name: `ebbtide-${component}` }))?.spec.holderIdentity;

  /** Runs the `controller` or the `scaler` with a token of its ServiceAccount, and the variables that the chart sets. */
  async run(component, name, { args = [], env = {} } = {}) {
    const token = (await this.kubectl('create', 'token', `ebbtide-${component}`, '--namespace=ops')).trim();
    const config = JSON.parse(readFileSync(this.server.kubeconfig(), 'utf8'));
    config.users[0].user = { token };
    const { spec } = await this.client.get(Deployment, { namespace: 'ops', name: `ebbtide-${component}` });
    const charted = spec.template.spec.containers[0].env.map(({ name, value }) => [name, value]);
    const [adminPort, port] = await freePorts(2);
    const flags = ['--namespace=ops', '--host=127.0.0.1', `--admin-port=${adminPort}`];
    if (component === 'scaler') flags.push(`--port=${port}`);
    const child = spawn(process.execPath, [script, component, ...flags, ...args], {
      env: {
        ...Object.fromEntries(charted),
        HOME: this.scratch,
        KUBECONFIG: this.#save(`${name}.kubeconfig`, config),
        POD_NAME: name,
        PUBSUB_EMULATOR_HOST: this.emulator.host,
        METADATA_SERVER_DETECTION: 'none',
        AWS_EC2_METADATA_DISABLED: 'true',
        GCE_METADATA_HOST: '127.0.0.1:1',
        ...env,
      },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const killNow = () => child.kill('SIGKILL');
    process.once('exit', killNow);
    const exited = once(child, 'close').finally(() => process.off('exit', killNow));
    const credential = `JTI=${JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString()).jti}`;
    const running = {
      name,
      address: `127.0.0.1:${port}`,
      output: '',
      signal: (signal) => child.kill(signal),
      /** Resolves to the exit code. */
      kill: async (signal) => (child.kill(signal), (await exited)[0]),
      leads: () =>
        eventually(async () => expect((await this.holder(component))?.split('@')[0]).to.equal(name), {
          timeoutMs: 60_000,
        }),
      /** Its writes and its reads of Secrets, refused ones included, but for its Lease. */
      requests: () =>
        readFileSync(this.server.auditLog, 'utf8')
          .split('\n')
          .slice(0, -1)
          .map((line) => JSON.parse(line))
          .filter(({ user }) =>
            user.extra?.['authentication.kubernetes.io/credential-id']?.includes(credential),
          )
          .map(({ verb, objectRef }) => ({ verb, ...objectRef }))
          .filter(({ resource }) => resource !== 'leases'),
    };
    child.stdout.on('data', (chunk) => (running.output += chunk));
    this.#processes.push(running);
    await untilReady(child, adminPort, () => `${name}, which said:\n${running.output}`);
    return running;
  }

  #save(name, value) {
    const file = join(this.scratch, name);
    writeFileSync(file, JSON.stringify(value));
    return file;
  }
}

/** Waits until the newest generation of an object has a condition with this reason, and returns the condition. */
export function reasonBecomes(client, object, type, reason) {
  const kind = { ...object, plural: `${object.kind.toLowerCase()}s`, namespaced: true };
  return eventually(async () => {
    const { metadata, status } = await client.get(kind, object.metadata);
    const condition = status?.conditions?.find((each) => each.type === type);
    expect(condition?.reason, JSON.stringify(status)).to.equal(reason);
    expect(condition.observedGeneration ?? status.observedGeneration).to.equal(metadata.generation);
    return condition;
  });
}
