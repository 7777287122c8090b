import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import type { KubeClient } from '../../pkg/kube/client.ts';
import { messageOf } from '../../pkg/runtime/log.ts';
import { startBrokers, type SandboxBrokers } from '../sandbox/brokers.ts';
import { ebbtideNamespace, installChart } from '../sandbox/chart.ts';
import { connect } from '../sandbox/client.ts';
import { sharedProxy } from '../sandbox/http-apps.ts';
import { kedaOperator } from '../sandbox/keda-bundle.ts';
import { apply, dropNamespaces, kubectl, rolledOut } from '../sandbox/kubectl.ts';
import { restrictedNamespace } from '../sandbox/manifests.ts';
import { startSink, type Sink } from '../sandbox/sink.ts';
import { ensureAuthenticationKind } from '../sandbox/triggers.ts';
import { createWorkloads, receiptOf, untilAsleep, type Workloads } from '../sandbox/workloads.ts';
import { waitFor } from '../wait.ts';
import { faultsFor, type Fault } from './faults.ts';
import { Ledger, type Balance } from './ledger.ts';
import { publishInRhythm, requestInRhythm } from './load.ts';
import { planFor } from './plan.ts';
import { PodWatch } from './pods.ts';

export interface ChaosOptions {
  readonly brokerTypes: readonly string[];
  /** Every fault begins within this time. */
  readonly spanMs: number;
  readonly log: (line: string) => void;
}

export interface Outcome extends Balance {
  /** Faults that did not strike, processes that crashed, a lost node, and whatever did not come back by itself. */
  readonly troubles: readonly string[];
  /** From the end of the last fault until everything was delivered, Ready and asleep. */
  readonly recoverySeconds: number;
}

export interface Chaos extends AsyncDisposable {
  run(seed: number): Promise<Outcome>;
}

interface Stage extends ChaosOptions {
  readonly client: KubeClient;
  readonly brokers: SandboxBrokers;
  readonly sink: Sink;
  readonly workloads: Workloads;
  readonly pods: PodWatch;
  readonly faults: Readonly<Record<string, Fault>>;
}

const patienceMs = 240_000;

/** Sets the sandbox up with two replicas of each component and every kind asleep, and puts it back afterwards. */
export async function startChaos(options: ChaosOptions): Promise<Chaos> {
  await using starting = new AsyncDisposableStack();
  const namespace = `chaos-${Date.now().toString(36)}`;
  const sinkNamespace = `${namespace}-sink`;
  const client = starting.adopt(connect(), (opened) => opened.close());
  await Promise.all([apply(restrictedNamespace(sinkNamespace)), ensureAuthenticationKind()]);
  starting.defer(() => installChart());
  const [brokers, sink] = await Promise.all([
    startBrokers(options.brokerTypes),
    startSink(sinkNamespace),
    installChart({ controller: { replicas: 2 }, scaler: { replicas: 2 } }),
  ]);
  starting.defer(() => brokers.stop());
  starting.defer(() => dropNamespaces(namespace, sinkNamespace));
  const queues = await Promise.all(options.brokerTypes.map((type) => brokers.queue(type, namespace)));
  const workloads = await createWorkloads(client, namespace, sink, queues);
  await untilAsleep(client, workloads);

  const pods = starting.use(new PodWatch(client));
  const stage = {
    ...options,
    client,
    brokers,
    sink,
    workloads,
    pods,
    faults: faultsFor(options.brokerTypes),
  };
  const started = starting.move();
  return { run: (seed) => run(stage, seed), [Symbol.asyncDispose]: () => started.disposeAsync() };
}

async function run(stage: Stage, seed: number): Promise<Outcome> {
  const { sink, pods } = stage;
  const ledger = new Ledger();
  const balance = async (): Promise<Balance> => ledger.balance((await sink.accepted()).map(receiptOf));
  const earlierCrashes = pods.crashes.size;
  const nodeReadyBefore = await nodeReadySince();
  await sink.forget();
  // So that a fault often finds a message in flight.
  await sink.behave({ delayMs: 50 });
  const { missed, endedAt } = await strikeUnderLoad(stage, seed, ledger);

  await sink.behave({});
  const unrecovered = await recover(stage, async () => (await balance()).lost.length === 0).then(
    () => [],
    (error: unknown) => [messageOf(error)],
  );
  const recoverySeconds = (performance.now() - endedAt) / 1000;
  const nodeLost = (await nodeReadySince()) === nodeReadyBefore ? [] : ['Kubernetes took the node for lost'];
  return {
    ...(await balance()),
    recoverySeconds,
    troubles: [...missed, ...[...pods.crashes.values()].slice(earlierCrashes), ...unrecovered, ...nodeLost],
  };
}

/** A node that is not Ready empties every Service, and those refusals could pass for a killed interceptor's. */
function nodeReadySince(): Promise<string> {
  const since = '{.items[0].status.conditions[?(@.type=="Ready")].lastTransitionTime}';
  return kubectl('get', 'nodes', '--allow-missing-template-keys=false', `--output=jsonpath=${since}`);
}

/** Faults overlap. Load goes on until the last has ended. */
async function strikeUnderLoad(
  { workloads: { namespace, feeds, hosts }, faults, spanMs, pods, brokers, log }: Stage,
  seed: number,
  ledger: Ledger,
): Promise<{ missed: string[]; endedAt: number }> {
  const { strikes, rhythms } = await planFor(seed, Object.keys(faults), feeds.length + hosts.length, spanMs);
  const proxy = new Pool(sharedProxy, { headersTimeout: patienceMs });
  const stop = new AbortController();
  const label = `${seed}-${Date.now().toString(36)}`;
  const load = Promise.all([
    ...feeds.map((feed, index) => publishInRhythm(feed, label, rhythms[index] ?? [], ledger, stop.signal)),
    ...hosts.map((host, index) =>
      requestInRhythm(proxy, host, rhythms.at(-1 - index) ?? [], ledger, stop.signal),
    ),
  ]);

  const missed: string[] = [];
  await Promise.all(
    strikes.map(async ({ fault, atMs, pick }) => {
      await sleep(atMs);
      const began = new Date();
      await faults[fault]?.({ namespace, pods, brokers, ledger, pick }).catch((error: unknown) =>
        missed.push(`could not ${fault}: ${messageOf(error)}`),
      );
      log(`${began.toISOString()} ${fault} (${((Date.now() - began.getTime()) / 1000).toFixed(1)} s)`);
    }),
  );
  const endedAt = performance.now();
  stop.abort();
  await load;
  await proxy.close();
  return { missed, endedAt };
}

/** Only waits: nothing is helped along. */
async function recover({ client, workloads }: Stage, allArrived: () => Promise<boolean>): Promise<void> {
  await waitFor('every message', allArrived, { timeoutMs: patienceMs, intervalMs: 2000 });
  await untilAsleep(client, workloads);
  await Promise.all([ebbtideNamespace, kedaOperator.namespace].map(rolledOut));
}
