// node hack/bench/adapter.ts [--messages N] [--rounds N] [--starts N]
// Measures the built adapter beside a bare script and, if KNATIVE_GCP_ADAPTER names its binary, knative-gcp's.
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { parseArgs } from 'node:util';
import '../../test/support/environment.ts';
import { startEmulator } from '../../test/support/emulator.ts';
import { runScript } from '../commands.ts';
import { inCheckout } from '../paths.ts';
import { measure, type Contender, type Measurement } from './adapter-run.ts';
import { count, inTurn, peerBinary } from './plan.ts';
import { Report, type Measured } from './report.ts';
import { rerunSealed } from './sealed.ts';
import { median } from './statistics.ts';

export interface AdapterBenchmarkOptions {
  /** Messages of 1 KiB in each backlog. */
  readonly messages: number;
  /** Backlogs for each contender. */
  readonly rounds: number;
  /** Starts on a single message for each contender. */
  readonly starts: number;
  /** knative-gcp's receive adapter. It listens on every interface, so pass it only inside a network namespace. */
  readonly peer?: string | undefined;
}

/** A sample for each round or start. */
export interface AdapterFigures {
  readonly perCpuSecond: number[];
  readonly perSecond: number[];
  readonly peakMiB: number[];
  readonly startMs: number[];
}

type Emulator = Awaited<ReturnType<typeof startEmulator>>;

const ebbtide: Contender = {
  name: 'Ebbtide',
  command: [inCheckout('dist/bin/ebbtide.js'), 'adapter'],
  env: { LISTEN_HOST: '127.0.0.1', HTTP_PORT: '0', METRICS_PORT: '0' },
};

const bare: Contender = {
  name: 'Bare script',
  command: [process.execPath, inCheckout('hack/bench/adapter-bare.mjs')],
};

const peerName = 'knative-gcp';

function knativeGcp(path: string): Contender {
  const metrics = {
    Domain: 'bench',
    Component: 'source',
    ConfigMap: { 'metrics.backend-destination': 'prometheus' },
  };
  return {
    name: peerName,
    command: [path],
    env: {
      NAMESPACE: 'bench',
      NAME: 'bench',
      K_CE_EXTENSIONS: Buffer.from('{}').toString('base64'),
      K_LOGGING_CONFIG: '{}',
      K_TRACING_CONFIG: '{"backend":"none"}',
      K_METRICS_CONFIG: JSON.stringify(metrics),
      METRICS_PROMETHEUS_HOST: '127.0.0.1',
    },
  };
}

/** The figures of each contender, by name. */
export async function benchmarkAdapter(
  options: AdapterBenchmarkOptions,
): Promise<Map<string, AdapterFigures>> {
  if (!existsSync(ebbtide.command[0]))
    throw new Error('There is no dist/bin/ebbtide.js; run "npm run build" first');
  const contenders = [ebbtide, ...(options.peer ? [knativeGcp(options.peer)] : []), bare];
  const emulator = await startEmulator();
  try {
    // Warms the emulator and the page cache for all alike.
    await takeTurns(emulator, contenders, 1, Math.min(options.messages, 2000));
    const starts = await takeTurns(emulator, contenders, options.starts, 1);
    const backlogs = await takeTurns(emulator, contenders, options.rounds, options.messages);
    return new Map(
      contenders.map((contender) => {
        const runs = backlogs.get(contender) ?? [];
        const figures = {
          perCpuSecond: runs.map(({ cpuSeconds }) => options.messages / cpuSeconds),
          perSecond: runs.map(({ deliveringMs }) => (options.messages * 1000) / deliveringMs),
          peakMiB: runs.map(({ peakMiB }) => peakMiB),
          startMs: (starts.get(contender) ?? []).map(({ firstDeliveryMs }) => firstDeliveryMs),
        };
        return [contender.name, figures];
      }),
    );
  } finally {
    await emulator.stop();
  }
}

async function takeTurns(
  emulator: Emulator,
  contenders: readonly Contender[],
  rounds: number,
  messages: number,
): Promise<Map<Contender, Measurement[]>> {
  const results = new Map(contenders.map((contender): [Contender, Measurement[]] => [contender, []]));
  for (let round = 0; round < rounds; round++) {
    console.log(`round ${round + 1}/${rounds} with a backlog of ${messages}`);
    for (const contender of inTurn(contenders, round)) {
      results.get(contender)?.push(await onNewBacklog(emulator, contender, messages));
    }
  }
  return results;
}

async function onNewBacklog(
  emulator: Emulator,
  contender: Contender,
  messages: number,
): Promise<Measurement> {
  const id = `bench-${randomBytes(4).toString('hex')}`;
  const topic = `projects/bench/topics/${id}`;
  const subscription = `projects/bench/subscriptions/${id}`;
  await emulator.createTopic(topic);
  await emulator.createSubscription(subscription, topic, { ackDeadlineSeconds: 30 });
  for (let left = messages; left > 0; left -= 1000) {
    await emulator.publish(
      topic,
      Array.from({ length: Math.min(left, 1000) }, () => ({ data: randomBytes(1024) })),
    );
  }
  const backlog = { emulatorHost: emulator.host, project: 'bench', topic: id, subscription: id, messages };
  const measurement = await measure(contender, backlog);
  await emulator.subscriber.deleteSubscription({ subscription });
  await emulator.publisher.deleteTopic({ topic });
  return measurement;
}

function conclude(report: Report, results: Map<string, AdapterFigures>): number {
  for (const [name, figures] of results) {
    report.figure('Messages per CPU-second', name, figures.perCpuSecond);
    report.figure('Messages per second', name, figures.perSecond);
    report.figure('Peak memory (MiB)', name, figures.peakMiB);
    report.figure('Start to first delivery (ms)', name, figures.startMs);
  }
  const ratio = (figure: keyof AdapterFigures, other: string): Measured => {
    const [ours, theirs] = [results.get(ebbtide.name), results.get(other)];
    return ours && theirs
      ? median(ours[figure]) / median(theirs[figure])
      : { missing: 'KNATIVE_GCP_ADAPTER' };
  };
  report.target("Messages per CPU-second, to knative-gcp's", ratio('perCpuSecond', peerName), 'least', 1.5);
  report.target("Peak memory, to knative-gcp's", ratio('peakMiB', peerName), 'most', 1.25);
  report.target("Start to first delivery, to the bare script's", ratio('startMs', bare.name), 'most', 0.5);
  return report.finish();
}

async function main(): Promise<number> {
  const { values } = parseArgs({
    options: {
      messages: { type: 'string', default: '40000' },
      rounds: { type: 'string', default: '3' },
      starts: { type: 'string', default: '41' },
      sealed: { type: 'boolean', default: false },
    },
  });
  const peer = peerBinary('KNATIVE_GCP_ADAPTER');
  const options = {
    messages: count(values, 'messages'),
    rounds: count(values, 'rounds'),
    starts: count(values, 'starts'),
    peer,
  };
  if (peer && !values.sealed) return rerunSealed();

  const report = new Report(
    `${options.rounds} backlogs of ${options.messages} messages and ${options.starts} starts each`,
  );
  return conclude(report, await benchmarkAdapter(options));
}

if (import.meta.main) await runScript(main);
