// Each fault resolves once it has struck, and what it stopped is back. It throws if it found nothing to strike.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod } from '../../pkg/framework/kube/kinds.ts';
import { managedSelector, ownerUidLabel } from '../../pkg/contract/adapter.ts';
import { capture } from '../commands.ts';
import type { SandboxBrokers, SandboxQueue } from '../sandbox/brokers.ts';
import { ebbtideNamespace } from '../sandbox/chart.ts';
import { killContainer, processOf } from '../sandbox/containerd.ts';
import { etcdUrl } from '../sandbox/control-plane.ts';
import { crashDaemon } from '../sandbox/daemons.ts';
import { kedaOperator } from '../sandbox/keda-bundle.ts';
import { kubectl } from '../sandbox/kubectl.ts';
import { assertInSandbox, network, pubSubFrontPort } from '../sandbox/layout.ts';
import { mostReplicas, workloadNames } from '../sandbox/workloads.ts';
import { waitFor } from '../wait.ts';
import { forgottenTrigger } from './brokers.ts';
import type { Ledger } from './ledger.ts';
import type { PodWatch } from './pods.ts';

export interface Arena {
  readonly namespace: string;
  readonly pods: PodWatch;
  readonly brokers: SandboxBrokers;
  /** By the name of their trigger. */
  readonly queues: Readonly<Record<string, SandboxQueue>>;
  readonly setSinkAway: (away: boolean) => Promise<void>;
  /** Resolves once `stop` has aborted and every request has ended. */
  readonly burst: (stop: AbortSignal) => Promise<void>;
  readonly ledger: Ledger;
  readonly pick: number;
}

export type Fault = (arena: Arena) => Promise<unknown>;

const apiServerPort = 6443;
/** Longer than Pub/Sub's ack deadline, and than all the deliveries of a message if each ran into its broker's timeout. */
const outageMs = 35_000;
const patiently = { timeoutMs: 180_000, intervalMs: 1000 };

/** Another fault may be in the way, or the victim asleep. */
function persistently(attempt: Fault): Fault {
  return (arena) => waitFor('a victim', () => attempt(arena).then(() => true), patiently);
}

function oneOf<T>(candidates: readonly T[], { pick }: Arena): T {
  const chosen = candidates[pick % candidates.length];
  if (!chosen) throw new Error('there is none');
  return chosen;
}

const kill = (candidates: (arena: Arena) => Pod[]): Fault =>
  persistently(async (arena) => killContainer(oneOf(candidates(arena), arena)));

const runs = (subcommand: string): ((pod: Pod) => boolean) => {
  return ({ spec }) => spec?.containers[0]?.args?.[0] === subcommand;
};

const ownPods = (subcommand: string): ((arena: Arena) => Pod[]) => {
  return ({ pods, namespace }) =>
    pods.running(namespace, (pod) => Boolean(pod.metadata.labels?.[ownerUidLabel]) && runs(subcommand)(pod));
};

const killInterceptor = persistently(async (arena) => {
  const pod = oneOf(arena.pods.running(ebbtideNamespace, runs('interceptor')), arena);
  const outage = { from: performance.now(), to: Number.POSITIVE_INFINITY };
  await killContainer(pod);
  arena.ledger.interceptorOutages.push(outage);
  const serves = async (): Promise<boolean> =>
    (await fetch(`http://${pod.status?.podIP}:9090/readyz`, { signal: AbortSignal.timeout(2000) })).ok;
  await sleep(200);
  await waitFor('the interceptor to serve again', serves, { intervalMs: 100 });
  outage.to = performance.now();
});

/** Resets the TCP connections that match an `ss` filter, on the node or in the pod of a process. */
async function cut(filter: string, pid?: number): Promise<void> {
  assertInSandbox();
  const namespace = `--net=/proc/${pid ?? 'self'}/ns/net`;
  const ss = ['ss', '--kill', '--tcp', '--no-header', 'state', 'established', filter];
  if (!(await capture(['nsenter', namespace, ...ss])).trim()) throw new Error('no connection was cut');
}

async function compactEtcd(): Promise<void> {
  const etcdctl = ['etcdctl', `--endpoints=${etcdUrl}`] as const;
  const [status] = JSON.parse(await capture([...etcdctl, 'endpoint', 'status', '--write-out=json']));
  await capture([...etcdctl, 'compact', '--physical', String(status.Status.header.revision)]);
  // A watch finds its history gone only when it has to resume.
  await cut(`sport = :${new URL(etcdUrl).port}`);
}

async function restartApiServer(): Promise<void> {
  await crashDaemon('api-server', async () => {
    await sleep(1000);
    await waitFor('the API server', () => kubectl('get', '--raw', '/readyz'), { intervalMs: 1000 });
  });
}

async function takeSinkAway(arena: Arena): Promise<void> {
  const triggers = Object.keys(arena.queues).filter((name) => name !== forgottenTrigger);
  const isAwake = (name: string): boolean =>
    ownPods('connector')(arena).some(({ metadata }) => metadata.labels?.app === name);
  await arena.setSinkAway(true);
  try {
    // No broker's timeout runs until a pod holds its messages.
    await waitFor(
      'the adapter and every connector to wake',
      () => ownPods('adapter')(arena).length > 0 && triggers.every(isAwake),
      patiently,
    );
    await sleep(outageMs);
  } finally {
    await arena.setSinkAway(false);
  }
}

/** The trigger is paused, since load goes on and would wake it. */
async function expireOffsets(arena: Arena): Promise<void> {
  const everyOffset = (holds: (offset: number) => boolean) => async () =>
    (await arena.queues[forgottenTrigger]?.committed?.())?.every(holds);
  const pause = (suffix: string): Promise<unknown> =>
    persistently(({ namespace }) =>
      kubectl(
        'annotate',
        'messagequeuetrigger',
        forgottenTrigger,
        `--namespace=${namespace}`,
        '--overwrite',
        `autoscaling.keda.sh/paused-replicas${suffix}`,
      ),
    )(arena);
  await waitFor(
    'offsets to be committed',
    everyOffset((offset) => offset >= 0),
    patiently,
  );
  await pause('=0');
  try {
    await waitFor(
      'the offsets to expire',
      everyOffset((offset) => offset < 0),
      patiently,
    );
  } finally {
    await pause('-');
  }
}

/** The burst lasts until each app has all its replicas, which it has to get whatever else strikes. */
function duringBurst(strike?: Fault): Fault {
  return async (arena) => {
    const hasGrown = (name: string): boolean =>
      arena.pods.running(arena.namespace, ({ metadata }) => metadata.labels?.app === name).length >=
      mostReplicas;
    const stop = new AbortController();
    const burst = arena.burst(stop.signal);
    try {
      await strike?.(arena);
      await waitFor(
        'the apps to grow',
        () => [workloadNames.app, workloadNames.route, workloadNames.service].every(hasGrown),
        patiently,
      );
    } finally {
      stop.abort();
      await burst;
    }
  };
}

/** Within half a second, so that it may come before, between or after KEDA's write and the scaler's own. */
async function killScaler(arena: Arena): Promise<void> {
  await sleep(arena.pick / 2);
  await kill(({ pods }) => pods.leader('scaler'))(arena);
}

/** Runs kubectl on one of the children that Ebbtide made. It spares those whose group has to stay empty. */
const meddle = (resource: string, command: (child: string) => string[]): Fault =>
  persistently(async (arena) => {
    const scope = `--namespace=${arena.namespace}`;
    const names = await kubectl('get', resource, scope, `--selector=${managedSelector}`, '--output=name');
    const children = names.match(/\S+/g)?.filter((name) => !name.endsWith(forgottenTrigger));
    await kubectl(...command(oneOf(children ?? [], arena)), scope);
  });

export function faultsFor(restarted: readonly string[]): Record<string, Fault> {
  const restarts = restarted.map((type): [string, Fault] => [
    `restart ${type}`,
    ({ brokers }) => brokers.restart(type),
  ]);
  return {
    'kill the leading controller': kill(({ pods }) => pods.leader('controller')),
    'kill the leading scaler during a burst': duringBurst(killScaler),
    'kill an interceptor': killInterceptor,
    'kill an adapter': kill(ownPods('adapter')),
    'kill a connector': kill(ownPods('connector')),
    "kill KEDA's operator": kill(({ pods }) =>
      pods.running(kedaOperator.namespace, ({ metadata }) => metadata.labels?.app === kedaOperator.name),
    ),
    'restart the API server': restartApiServer,
    ...Object.fromEntries(restarts),
    'take the sink away': takeSinkAway,
    "let Kafka's offsets expire": expireOffsets,
    'cut the connections to the API server': persistently(() => cut(`sport = :${apiServerPort}`)),
    'cut the connections to the brokers': persistently(({ brokers }) => {
      const ports = [...brokers.ports(), pubSubFrontPort].map((port) => `sport = :${port}`);
      return cut(`dst ${network.podRange} and ( ${ports.join(' or ')} )`);
    }),
    'cut every connection of the leading scaler': persistently(async (arena) =>
      cut('dport != :0', await processOf(oneOf(arena.pods.leader('scaler'), arena))),
    ),
    'compact etcd': persistently(compactEtcd),
    // Unless these two are undone, nothing is delivered and nothing sleeps.
    'edit a Deployment': meddle('deployments', (child) => ['set', 'image', child, '*=localhost/missing']),
    'edit a ScaledObject': meddle('scaledobjects', (child) => [
      'patch',
      child,
      '--type=merge',
      '--patch={"spec":{"minReplicaCount":1}}',
    ]),
    'scale a Deployment to zero': meddle('deployments', (child) => ['scale', child, '--replicas=0']),
    'delete a Deployment': meddle('deployments', (child) => ['delete', child, '--wait=false']),
    'delete a ScaledObject': meddle('scaledobjects', (child) => ['delete', child, '--wait=false']),
    'send a burst': duringBurst(),
  };
}
