import { BehaviorSubject, firstValueFrom, from, takeUntil } from 'rxjs';
import { LeaderElection, type Leadership } from '../controller/leader-election.ts';
import type { KubeClient } from '../kube/client.ts';
import { confinedTo } from '../kube/confined.ts';
import { routeKindsWithout } from '../routes/served-kinds.ts';
import type { Logger } from '../runtime/log.ts';
import { createRegistry, metricsInParts } from '../runtime/metrics.ts';
import { probeRoute, serveAdmin } from '../runtime/probes.ts';
import type { ReadingSource } from '../runtime/readings.ts';
import { aborted } from '../runtime/shutdown.ts';
import type { Tracer } from '../runtime/tracing.ts';
import { SentinelConnections, type PubSubLocation } from '../brokers/pubsub/sentinel-connections.ts';
import type { TenantPolicy } from '../tenancy/policy.ts';
import { activityRoute } from './activity-route.ts';
import { activityPath } from './activity.ts';
import { advertisedAddress } from './address.ts';
import type { Answers } from './answers.ts';
import { Catalogs } from './catalogs.ts';
import { Forwarder } from './forwarder.ts';
import { HttpCatalog } from './http/http-catalog.ts';
import type { AdminService } from './http/interceptor-pods.ts';
import { interceptorLoadStream } from './http/interceptor-stream.ts';
import { TrafficMetrics } from './http/traffic-metrics.ts';
import { Traffic } from './http/traffic.ts';
import { httpLoadStream } from './load-stream.ts';
import { ScalerMetrics } from './metrics.ts';
import { Owner } from './owner.ts';
import { pullSubscriptionCatalog } from './pull-subscription-catalog.ts';
import { triggerCatalog } from './queue/trigger-catalog.ts';
import { createRunner, type AnySpec } from './runner.ts';
import { secretReader } from './secrets.ts';
import { serveScaler } from './server.ts';
import { wakeRecorder } from './wake-events.ts';
import { reportWake } from './wake-trace.ts';

export interface ScalerOptions {
  readonly client: KubeClient;
  readonly log: Logger;
  readonly tracer?: Tracer | undefined;
  readonly pushMetrics?: (read: ReadingSource) => void;
  /** Every interface when absent. */
  readonly host?: string | undefined;
  readonly port: number;
  readonly adminPort: number;
  /** A second port for /metrics. */
  readonly metricsPort?: number | undefined;
  /** Where other replicas reach this one: a host, or `host:port`. */
  readonly advertiseAddress?: string | undefined;
  /** Of the Lease, or of the dedicated object. */
  readonly namespace: string;
  /** The same after a container's restart, so that the Lease is taken back at once. */
  readonly podName: string;
  readonly pubsub: PubSubLocation;
  readonly interceptors: AdminService;
  /** The name of the one HTTPScaledObject to serve. */
  readonly dedicated?: string | undefined;
  readonly tenants?: TenantPolicy | undefined;
  readonly disableKinds?: readonly string[] | undefined;
}

const leaseName = 'ebbtide-scaler';

/** Runs one replica until `signal` aborts, then gives back the messages that it holds and its Lease. */
export async function runScaler(options: ScalerOptions, signal: AbortSignal): Promise<void> {
  const { client, log, host, namespace, interceptors, metricsPort, disableKinds = [] } = options;
  const dedicated = options.dedicated === undefined ? undefined : { namespace, name: options.dedicated };
  const registry = createRegistry();
  const metrics = new ScalerMetrics(registry);
  const trafficMetrics = new TrafficMetrics(registry);
  options.pushMetrics?.(() => trafficMetrics.readings());
  const connections = new SentinelConnections(options.pubsub);
  const routes = new HttpCatalog({
    // The interceptors' own ScaledObject is in their namespace, which may not be among those served.
    client: confinedTo(client, client.namespaces?.concat(interceptors.namespace)),
    log,
    interceptors,
    dedicated,
    disableKinds,
  });
  const access = {
    client,
    readSecret: secretReader(client),
    connections,
    log,
    tenants: options.tenants,
    emulator: Boolean(options.pubsub.emulatorHost),
  };
  const serves = (kind: string): boolean => !dedicated && !disableKinds.includes(kind);
  const catalog = new Catalogs<AnySpec>([
    ...(serves('PullSubscription') ? [pullSubscriptionCatalog(access)] : []),
    ...(serves('MessageQueueTrigger') ? [triggerCatalog(access)] : []),
    ...(routeKindsWithout(disableKinds).length > 0 ? [routes] : []),
  ]);
  const answers$ = new BehaviorSubject<Answers | undefined>(undefined);
  const ready$ = new BehaviorSubject(false);
  const cleanups: (() => unknown)[] = [() => connections.close()];

  /** A dedicated scaler has no term, and no right to write Events. */
  const createOwner = (term?: AbortSignal): Answers => {
    const record = term && wakeRecorder(client, log, term);
    const { interceptors$ } = routes;
    const traffic = new Traffic({
      interceptors$,
      loadStream: interceptorLoadStream,
      metrics: trafficMetrics,
      log,
    });
    return new Owner({
      catalog,
      runner: createRunner(httpLoadStream, traffic, log),
      metrics,
      log,
      onWake: (target, wake) => {
        reportWake(target, wake, log, options.tracer);
        record?.(target, wake);
      },
    });
  };

  try {
    const server = await serveScaler({
      listen: { host, port: options.port },
      catalog,
      answers$,
      ready$,
      log,
    });
    cleanups.push(() => server.close());
    const address = advertisedAddress(options.advertiseAddress, host, server.port);
    const adminRoutes = {
      '/livez': probeRoute(),
      '/readyz': probeRoute(() => ready$.value),
      '/metrics': metricsInParts(registry, () => metrics.exposition()),
    };
    const activity = { [activityPath]: activityRoute(() => answers$.value) };
    const admin = await serveAdmin({ host, port: options.adminPort }, { ...adminRoutes, ...activity });
    cleanups.push(() => admin.close());
    if (metricsPort !== undefined && metricsPort !== admin.port) {
      const exporter = await serveAdmin({ host, port: metricsPort }, adminRoutes);
      cleanups.push(() => exporter.close());
    }
    log.info({ address, port: server.port, adminPort: admin.port }, 'listening');

    const watching = catalog.watch();
    cleanups.push(() => watching.unsubscribe());
    // A replica that cannot read the cluster must not keep the Lease from one that can.
    await firstValueFrom(catalog.synced$.pipe(takeUntil(from(aborted(signal)))), { defaultValue: false });
    ready$.next(!signal.aborted);
    if (ready$.value) log.info('started');
    const stopping = aborted(signal).then(() => ready$.next(false));

    if (dedicated) {
      // Only sentinels need a single owner, so there is no Lease.
      const owner = createOwner();
      cleanups.push(() => owner.stop());
      answers$.next(owner);
      await stopping;
    } else {
      const identity = `${options.podName}@${address}`;
      const election = new LeaderElection({ client, log, namespace, name: leaseName, identity });
      await answerInTurn(election, createOwner, answers$, signal);
    }
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
}

/** Answers as the owner while this replica leads, and through the leader otherwise. */
async function answerInTurn(
  election: LeaderElection,
  createOwner: (term: AbortSignal) => Answers,
  answers$: BehaviorSubject<Answers | undefined>,
  signal: AbortSignal,
): Promise<void> {
  const answersFor = ({ term, holder }: Leadership): Answers | undefined => {
    if (term) return createOwner(term);
    const ownerAddress = holder?.split('@')[1];
    return ownerAddress ? new Forwarder(ownerAddress) : undefined;
  };
  let retired: Promise<unknown> = Promise.resolve();
  const following = election.leadership$.subscribe((leadership) => {
    const previous = answers$.value;
    answers$.next(undefined);
    retired = Promise.all([retired, previous?.stop()]);
    answers$.next(answersFor(leadership));
  });
  await election.run(signal);
  following.unsubscribe();
  await retired;
}
