// An API server with no node, for the benchmarks of the control plane.
import { globSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { KubeClient } from '../../pkg/framework/kube/client.ts';
import { CustomResourceDefinition, Namespace } from '../../pkg/framework/kube/kinds.ts';
import { startApiServer } from '../../pkg/framework/testing/api-server.ts';
import { freePorts } from '../../pkg/framework/testing/ports.ts';
import { startEmulator } from '../../test/support/emulator.ts';
import { inCheckout } from '../paths.ts';
import { waitFor } from '../wait.ts';
import { startProcess, type Process } from './process.ts';

export const project = 'bench';
/** Ebbtide's own namespace. */
export const home = 'default';

export interface ApiRequest {
  readonly verb: string;
  readonly resource: string | undefined;
  readonly succeeded: boolean;
  /** When it was answered, in milliseconds since the epoch. */
  readonly at: number;
}

export interface Cluster extends AsyncDisposable {
  readonly client: KubeClient;
  readonly emulator: Awaited<ReturnType<typeof startEmulator>>;
  /** Of the one user whose requests are recorded. */
  readonly subjectKubeconfig: string;
  readonly scalerAddress: string;
  subjectRequests(): ApiRequest[];
  /** Runs the built command until the cluster ends. The controller runs as the subject. */
  start(subcommand: 'controller' | 'scaler' | 'interceptor', flags?: string[], env?: object): Process;
}

const definitions = [
  ...globSync('config/crds/*.yaml', { cwd: inCheckout() }),
  'test/keda-stand-in/crd.yaml',
  'test/keda-stand-in/authentication-crd.yaml',
];

const auditPolicy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', users: ['subject'] }],
};

export async function startCluster(): Promise<Cluster> {
  await using starting = new AsyncDisposableStack();
  const folder = mkdtempSync(join(tmpdir(), 'ebbtide-bench-'));
  starting.defer(() => rmSync(folder, { recursive: true }));
  const policy = join(folder, 'audit.json');
  writeFileSync(policy, JSON.stringify(auditPolicy));
  const api = await startApiServer({
    users: ['subject'],
    flags: [`--audit-policy-file=${policy}`, '--audit-log-maxsize=10000'],
  });
  starting.defer(() => api.stop());
  const emulator = await startEmulator();
  starting.defer(() => emulator.stop());
  await prepare(api.client);
  const [scalerPort] = await freePorts(1);
  const scalerAddress = `127.0.0.1:${scalerPort}`;

  const running = starting.move();
  const listening = ['--host=127.0.0.1', '--admin-port=0', `--namespace=${home}`];
  const usualFlags = {
    controller: [...listening, `--scaler-address=${scalerAddress}`],
    scaler: [...listening, `--port=${scalerPort}`],
    interceptor: [],
  };
  return {
    client: api.client,
    emulator,
    scalerAddress,
    subjectKubeconfig: api.kubeconfig('subject'),
    subjectRequests: () => readRequests(api.auditLog),
    start(subcommand, flags = [], env = {}) {
      const started = startProcess(
        [
          process.execPath,
          inCheckout('dist/bin/ebbtide.js'),
          subcommand,
          ...usualFlags[subcommand],
          ...flags,
        ],
        {
          KUBECONFIG: api.kubeconfig(subcommand === 'controller' ? 'subject' : 'admin'),
          PUBSUB_EMULATOR_HOST: emulator.host,
          PROJECT_ID: project,
          LISTEN_HOST: '127.0.0.1',
          ...env,
        },
      );
      running.defer(() => started.stop());
      return started;
    },
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}

export function createNamespace(client: KubeClient, name: string): Promise<unknown> {
  return client.apply(Namespace, { metadata: { name } }, { manager: 'bench' });
}

async function prepare(client: KubeClient): Promise<void> {
  const apiGroup = 'rbac.authorization.k8s.io';
  const binding = {
    metadata: { name: 'subject' },
    roleRef: { apiGroup, kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'User', name: 'subject' }],
  };
  await client.create(
    {
      apiVersion: `${apiGroup}/v1`,
      kind: 'ClusterRoleBinding',
      plural: 'clusterrolebindings',
      namespaced: false,
    },
    binding,
  );
  for (const file of definitions) {
    const definition = parse(readFileSync(inCheckout(file), 'utf8'), { merge: true });
    await client.create(CustomResourceDefinition, definition);
    const { group, versions, names } = definition.spec;
    const kind = { ...names, apiVersion: `${group}/${versions[0].name}`, namespaced: true };
    await waitFor(`${names.plural} to be served`, () => client.list(kind));
  }
}

function readRequests(auditLog: string): ApiRequest[] {
  return (
    readFileSync(auditLog, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      // A watch is logged when it starts and when it ends.
      .filter(({ verb, stage }) => verb !== 'watch' || stage === 'ResponseStarted')
      .map(({ verb, objectRef, responseStatus, stageTimestamp }) => ({
        verb,
        resource: objectRef?.resource,
        succeeded: responseStatus.code < 300,
        at: Date.parse(stageTimestamp),
      }))
  );
}

/** All but those of a Lease, which is renewed whatever happens. */
export function writesAmong(requests: readonly ApiRequest[]): ApiRequest[] {
  return requests.filter(
    ({ verb, resource }) => !['get', 'list', 'watch'].includes(verb) && resource !== 'leases',
  );
}

/** Waits until the subject has written nothing for three seconds. Its CPU would not tell: resyncs never end. */
export async function untilNoWrites(cluster: Cluster): Promise<void> {
  async function isStill(): Promise<boolean> {
    const now = Date.now();
    return writesAmong(cluster.subjectRequests()).every(({ at }) => now - at > 3000);
  }
  await waitFor('the writes to end', isStill, { intervalMs: 3000, timeoutMs: 300_000 });
}
