import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { KubeClient } from '../kube/client.ts';
import { loadKubeConfig } from '../kube/config.ts';
import { createKubeClient } from '../kube/http-client.ts';
import { Namespace } from '../kube/kinds.ts';
import { sleep } from '../runtime/backoff.ts';
import { messageOf } from '../runtime/log.ts';
import { Daemon } from './daemon.ts';
import { freePorts } from './ports.ts';

export interface ApiServerOptions {
  /** Users besides `admin`. They have no rights until a test binds some. */
  readonly users?: readonly string[];
  /** More flags for kube-apiserver. */
  readonly flags?: readonly string[];
}

/** A real etcd and kube-apiserver on loopback. No controllers run: no pods, and no garbage collection. */
export interface ApiServer {
  /** The administrator's client. */
  readonly client: KubeClient;
  /** The path of a kubeconfig for `user`. */
  kubeconfig(user?: string): string;
  /** The path of the audit log, which has a line of JSON for every write request. */
  readonly auditLog: string;
  /** Kills kube-apiserver, runs `meanwhile`, and starts it again over the same data. */
  restart(meanwhile?: () => Promise<void>): Promise<void>;
  stop(): Promise<void>;
}

const startTimeoutMs = 120_000;
const auditPolicy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] }],
};

/** Starts an API server with nothing in it. Needs `etcd` and `kube-apiserver` on the PATH, and no root. */
export async function startApiServer({ users = [], flags = [] }: ApiServerOptions = {}): Promise<ApiServer> {
  const dir = await mkdtemp(join(tmpdir(), 'api-server-'));
  const [etcdPort, peerPort, port] = await freePorts(3);
  const etcdUrl = `http://127.0.0.1:${etcdPort}`;
  const kubeconfig = (user = 'admin'): string => join(dir, `${user}.kubeconfig`);
  await writeCredentials(dir, `https://127.0.0.1:${port}`, ['admin', ...users]);
  await writeFile(join(dir, 'audit.json'), JSON.stringify(auditPolicy));

  const etcd = new Daemon('etcd', dir, [
    '--data-dir=etcd',
    `--listen-client-urls=${etcdUrl}`,
    `--advertise-client-urls=${etcdUrl}`,
    `--listen-peer-urls=http://127.0.0.1:${peerPort}`,
  ]);
  const launch = (): Daemon =>
    new Daemon('kube-apiserver', dir, [
      `--etcd-servers=${etcdUrl}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      `--secure-port=${port}`,
      '--cert-dir=.',
      '--token-auth-file=tokens.csv',
      '--authorization-mode=RBAC',
      '--service-account-key-file=signing.key',
      '--service-account-signing-key-file=signing.key',
      '--service-account-issuer=https://kubernetes.default.svc',
      '--service-cluster-ip-range=10.96.0.0/16',
      // Nothing would create the default ServiceAccount that this plugin asks of every pod.
      '--disable-admission-plugins=ServiceAccount',
      '--audit-policy-file=audit.json',
      '--audit-log-path=audit.log',
      ...flags,
    ]);
  let server = launch();
  const client = createKubeClient(loadKubeConfig(kubeconfig()), 'test');
  const stop = async (): Promise<void> => {
    client.close();
    await Promise.all([server.kill(), etcd.kill()]);
    await rm(dir, { recursive: true, force: true });
  };
  const restart = async (meanwhile?: () => Promise<void>): Promise<void> => {
    await server.kill();
    await meanwhile?.();
    server = launch();
    await untilServing(client, [etcd, server]);
  };

  try {
    await untilServing(client, [etcd, server]);
  } catch (error) {
    await stop();
    throw error;
  }
  return { client, kubeconfig, auditLog: join(dir, 'audit.log'), restart, stop };
}

async function writeCredentials(dir: string, server: string, users: readonly string[]): Promise<void> {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  await writeFile(join(dir, 'signing.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  const rows: string[] = [];
  for (const user of users) {
    const token = randomBytes(16).toString('hex');
    rows.push(`${token},${user},${user}${user === 'admin' ? ',system:masters' : ''}\n`);
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'test',
      contexts: [{ name: 'test', context: { cluster: 'test', user } }],
      clusters: [{ name: 'test', cluster: { server, 'certificate-authority': join(dir, 'apiserver.crt') } }],
      users: [{ name: user, user: { token } }],
    };
    await writeFile(join(dir, `${user}.kubeconfig`), JSON.stringify(config));
  }
  await writeFile(join(dir, 'tokens.csv'), rows.join(''));
}

/** The default namespace and the bootstrap roles come from the server's own start-up hooks. */
async function untilServing(client: KubeClient, daemons: readonly Daemon[]): Promise<void> {
  const Binding = {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    plural: 'clusterrolebindings',
    namespaced: false,
  };
  let cause = 'its start-up hooks did not finish';
  for (const deadline = Date.now() + startTimeoutMs; Date.now() < deadline; await sleep(100)) {
    for (const daemon of daemons) daemon.assertRunning();
    try {
      const found = [
        await client.get(Namespace, { name: 'default' }),
        await client.get(Binding, { name: 'system:discovery' }),
      ];
      if (found.every(Boolean)) return;
    } catch (error) {
      cause = messageOf(error);
    }
  }
  throw new Error(`kube-apiserver did not start: ${cause}`);
}
