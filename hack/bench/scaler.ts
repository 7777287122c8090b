// node hack/bench/scaler.ts [--sources N] [--routes N] [--rounds N]
// Measures the built scaler while all of those sleep, and a wake among them against a wake alone.
//
// The scaler is restarted once everything sleeps, and nothing polls it. The emulator is kept to one core: with a
// thousand streams it takes most of one, and would delay every wake.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { from, lastValueFrom, filter, mergeMap, Subject, takeUntil } from 'rxjs';
import '../../test/support/environment.ts';
import { HTTPScaledObject } from '../../pkg/generated/http-scaled-object.ts';
import { PullSubscription } from '../../pkg/generated/pull-subscription.ts';
import { ScaledObject } from '../../pkg/base/keda/kinds.ts';
import { dialPeer } from '../../pkg/framework/runtime/grpc-client.ts';
import { freePorts } from '../../pkg/framework/testing/ports.ts';
import { putPod } from '../../test/integration/dataplane/interceptor/cluster.ts';
import { runScript } from '../commands.ts';
import { waitFor } from '../wait.ts';
import { createApps, createSources } from './cluster-objects.ts';
import { playKeda, watchReady } from './cluster-watch.ts';
import { home, startCluster } from './cluster.ts';
import { keepToOneCore } from './cores.ts';
import { count } from './plan.ts';
import { untilQuiet, type Process } from './process.ts';
import { Report } from './report.ts';
import { pushes, wakeApp, wakeSource, type Bench } from './scaler-wakes.ts';
import { median } from './statistics.ts';

interface Population {
  readonly sources: number;
  readonly routes: number;
}

/** A sample for each round. */
interface Run {
  readonly percentOfCore: number[];
  readonly firstPeakMiB: number[];
  readonly peakMiB: number[];
  readonly sourceMs: number[];
  readonly appMs: number[];
}

const idleSeconds = 10;
const rows: Record<keyof Run, string> = {
  percentOfCore: 'CPU while all sleep (% of a core)',
  firstPeakMiB: 'Peak memory as they are created (MiB)',
  peakMiB: 'Peak memory after a restart (MiB)',
  sourceMs: 'Publish to the push (ms)',
  appMs: 'Request to the push (ms)',
};

async function untilStreamsAreOpen(metricsPort: number, streams: number): Promise<void> {
  async function areOpen(): Promise<boolean> {
    const page = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
    return page.includes(`\nebbtide_scaler_keda_streams ${streams}\n`);
  }
  await waitFor(`${streams} streams to be open`, areOpen, { intervalMs: 5000 });
}

async function measure({ sources, routes }: Population, rounds: number): Promise<Run> {
  await using cluster = await startCluster();
  const { client } = cluster;
  const [proxyPort = 0, adminPort = 0, metricsPort = 0] = await freePorts(3);
  cluster.start('interceptor', [], {
    KEDA_HTTP_PROXY_PORT: proxyPort,
    KEDA_HTTP_ADMIN_PORT: adminPort,
    OTEL_PROM_EXPORTER_ENABLED: 'false',
  });
  await putPod(client, { namespace: home, service: 'keda-add-ons-http-interceptor-admin', port: adminPort });
  const startScaler = (): Process =>
    cluster.start('scaler', [`--interceptor-port=${adminPort}`, `--admin-port=${metricsPort}`]);
  const first = startScaler();
  cluster.start('controller');
  using _keda = playKeda(client);

  console.log(`putting ${routes} routes and ${sources} sources to sleep`);
  {
    using apps = watchReady(client, HTTPScaledObject);
    using subscribers = watchReady(client, PullSubscription);
    await createApps(client, routes);
    await apps.reach(routes);
    await createSources(cluster, sources);
    await subscribers.reach(sources);
  }

  // Its thread for each stream would delay every wake, which Pub/Sub itself does not.
  await keepToOneCore(cluster.emulator.pid);
  const firstPeakMiB = [first.peakMiB()];
  await first.stop('SIGTERM');
  const scaler = startScaler();
  await untilStreamsAreOpen(metricsPort, 0);
  await untilQuiet(scaler, 0.25);

  const bench: Bench = { cluster, proxyPort, scaler: dialPeer(cluster.scalerAddress) };
  const done = new Subject<void>();
  const { items } = await client.list(ScaledObject);
  const disturbance = lastValueFrom(
    from(items).pipe(
      mergeMap((scaledObject) => pushes(bench.scaler, scaledObject)),
      filter(Boolean),
      takeUntil(done),
    ),
    { defaultValue: false },
  ).catch((error: unknown) => error);
  const run: Run = { percentOfCore: [], firstPeakMiB, peakMiB: [], sourceMs: [], appMs: [] };
  try {
    await untilStreamsAreOpen(metricsPort, items.length);
    await untilQuiet(scaler, 0.25);
    for (let round = 1; round <= rounds; round++) {
      console.log(`round ${round}/${rounds} at rest`);
      const before = scaler.cpuSeconds();
      await sleep(idleSeconds * 1000);
      run.percentOfCore.push((100 * (scaler.cpuSeconds() - before)) / idleSeconds);
    }
    // The first of each runs cold code, and is not counted.
    await Promise.all([wakeSource(bench), wakeApp(bench)]);
    for (let round = 1; round <= rounds; round++) {
      console.log(`round ${round}/${rounds} of wakes`);
      run.sourceMs.push(await wakeSource(bench));
      run.appMs.push(await wakeApp(bench));
    }
    run.peakMiB.push(scaler.peakMiB());
  } finally {
    done.next();
    bench.scaler.close();
  }
  const cause = await disturbance;
  if (cause) throw new Error('A sleeping target was woken, or its stream ended', { cause });
  return run;
}

await runScript(async () => {
  const { values } = parseArgs({
    options: {
      sources: { type: 'string', default: '1000' },
      routes: { type: 'string', default: '5000' },
      rounds: { type: 'string', default: '11' },
    },
  });
  const population = { sources: count(values, 'sources'), routes: count(values, 'routes') };
  const rounds = count(values, 'rounds');
  const report = new Report(`${rounds} rounds, each with ${idleSeconds} s at rest`);
  const alone = await measure({ sources: 0, routes: 0 }, rounds);
  const crowded = await measure(population, rounds);

  for (const [figure, what] of Object.entries(rows) as [keyof Run, string][]) {
    report.figure(what, 'Alone', alone[figure]);
    report.figure(
      what,
      `Among ${population.sources} sources and ${population.routes} routes`,
      crowded[figure],
    );
  }
  const slower = (figure: keyof Run): number => median(crowded[figure]) / median(alone[figure]);
  const meanCpu = crowded.percentOfCore.reduce((sum, sample) => sum + sample) / rounds;
  report.target('Mean share of a core while all sleep', meanCpu, 'most', 5, '%');
  report.target('Peak memory', Math.max(...crowded.firstPeakMiB, ...crowded.peakMiB), 'most', 300, ' MiB');
  report.target('Publish to the push, to alone', slower('sourceMs'), 'most', 2);
  report.target('Request to the push, to alone', slower('appMs'), 'most', 2);
  return report.finish();
});
