import min from 'lodash/min.js';
import { NEVER, shareReplay } from 'rxjs';
import type { TrafficSpec } from '../../../contract/scale-spec.ts';
import type {
  Measure,
  PodOutlook,
  Reading,
  Signal,
  SignalContext,
  SignalSource,
} from '../../engine/signal.ts';
import type { TargetState } from '../../engine/state.ts';
import type { SignalHost } from '../host.ts';
import { putForecasts } from './forecaster.ts';
import { interceptorLoadStream, watchInterceptors } from './interceptors.ts';
import { isSlowWork, Pile, sustainedMs, Trough, type OpenRequests } from './lasting-load.ts';
import { TrafficMetrics } from './metrics.ts';
import { RequestRate } from './request-rate.ts';
import { Traffic, type TrafficOptions } from './traffic.ts';

/** Requests age, and a load proves itself, with no word from the interceptors. */
const lookAgainMs = 25;

export function trafficSource(host: SignalHost): SignalSource<TrafficSpec> {
  const { client, log, interceptors } = host;
  const metrics = new TrafficMetrics(host.registry);
  host.pushMetrics?.(() => metrics.readings());
  const ready$ =
    interceptors &&
    watchInterceptors(client, log, interceptors).pipe(shareReplay({ bufferSize: 1, refCount: true }));
  const options = {
    interceptors$: ready$ ?? NEVER,
    loadStream: interceptorLoadStream,
    sendForecasts: putForecasts,
    metrics,
    log,
  };
  return { ready$, ...sharingTraffic(options) };
}

/** The interceptors are listened to once for all routes, and only while there is one. */
export function sharingTraffic(options: TrafficOptions): SignalSource<TrafficSpec> {
  let traffic: Traffic | undefined;
  return {
    start(spec, _target, context) {
      if (!traffic || traffic.stopped) traffic = new Traffic(options);
      return new TrafficSignal(spec, traffic, context);
    },
  };
}

/** The requests that the interceptors count for one route. */
class TrafficSignal implements Signal<TrafficSpec> {
  readonly #traffic: Traffic;
  readonly #context: SignalContext;
  readonly #rate = new RequestRate();
  readonly #stopListening: () => void;
  #spec: TrafficSpec;
  #replicas = 1;
  #hasReadyPods = false;
  #readySinceSleep = false;
  #lastWorkAt: number | undefined;
  /** Of the requests that were open while a pod was there. An idle route has none. */
  #trough: Trough | undefined;
  #pile: Pile | undefined;
  /** Only the interceptors that have served the route know it, and the next burst may meet the others. */
  #durationMs: number | undefined;
  /** Until when requests were waiting for a first pod. It is Infinity while they are. */
  #coldUntil = -Infinity;
  /** They were waiting for a wake. Pods that were lost may have failed under the load, which the HPA has to see. */
  #coldFromSleep = false;
  /** It stands, even through a sleep, until a call is answered. */
  #closedPort: number | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(spec: TrafficSpec, traffic: Traffic, context: SignalContext) {
    this.#spec = spec;
    this.#traffic = traffic;
    this.#context = context;
    this.#stopListening = traffic.listen(spec.loadKey, {
      onRequests: (arrivals) => this.#hear(arrivals),
      onStep: (step) => context.journal.reach(step),
      onCaller: (caller) => context.journal.attribute('request', caller),
      onFindings: context.onChange,
    });
  }

  update(spec: TrafficSpec, { workloads }: TargetState): void {
    this.#spec = spec;
    this.#replicas = min(workloads.map(({ replicas }) => replicas)) || 1;
    this.#hasReadyPods = workloads.every(({ replicas, readyReplicas }) => replicas && readyReplicas);
    if (this.#hasReadyPods) this.#readySinceSleep = true;
    else if (workloads.some(({ replicas }) => replicas === 0)) this.#readySinceSleep = false;
  }

  read(): Reading {
    const { loadKey, asDemand, targets: { requestRate } = {} } = this.#spec;
    const { knownSince, settled, problem } = this.#traffic;
    const concurrency = this.#concurrency(this.#traffic.requestsOf(loadKey));
    const perSecond = requestRate ? this.#rate.perSecond(requestRate) : 0;
    const rate = (value: number): Measure => ({
      value,
      lasting: value,
      windowMs: requestRate?.windowMs ?? 0,
    });
    const past = perSecond > 0 ? 'recent' : 'none';
    return {
      work: concurrency.value > 0 ? 'open' : past,
      wakesFor: 'request',
      lastWorkAt: this.#lastWorkAt,
      knownSince,
      open: concurrency.value,
      measures: {
        concurrency,
        rate: rate(perSecond),
        wholeRate: rate(Math.ceil(perSecond)),
        ...(asDemand && { demand: this.#inReplicas(concurrency) }),
      },
      unsettled: !settled,
      findings: { scalingProblem: problem, closedPort: this.#closedPort },
    };
  }

  foresee(outlook: PodOutlook | undefined): void {
    const { loadKey, targets } = this.#spec;
    const target = targets?.concurrency?.targetValue;
    clearTimeout(this.#timer);
    this.#traffic.forecaster.set(loadKey, outlook && target ? { target, ...outlook } : undefined);
    if (!outlook || !target || outlook.mostPods <= this.#replicas) return;
    const { value, lasting } = this.#concurrency(this.#traffic.requestsOf(loadKey));
    const undecided = value > target * this.#replicas && lasting < value && this.#coldUntil < Infinity;
    if (undecided) this.#timer = setTimeout(this.#context.onChange, lookAgainMs);
  }

  async stop(): Promise<void> {
    this.foresee(undefined);
    this.#stopListening();
  }

  #hear(arrivals: number): void {
    const { loadKey, targets: { requestRate } = {} } = this.#spec;
    const { open, held, durationMs } = this.#traffic.requestsOf(loadKey);
    const now = performance.now();
    this.#lastWorkAt = now;
    this.#durationMs = durationMs ?? this.#durationMs;
    this.#closedPort =
      this.#traffic.closedPortOf(loadKey) ?? (durationMs === undefined ? this.#closedPort : undefined);
    // A quiet route's first request is reported before it is passed on, so it is held even at a warm app.
    const cold = open > 0 && held === open && !this.#hasReadyPods;
    this.#coldUntil = cold ? Infinity : Math.min(this.#coldUntil, now);
    if (cold) this.#coldFromSleep = !this.#readySinceSleep;
    this.#trough = open === 0 || cold ? undefined : (this.#trough ?? new Trough());
    this.#trough?.note(open);
    this.#pile = cold ? (this.#pile ?? new Pile()) : undefined;
    this.#pile?.note(open);
    if (requestRate && arrivals > 0) this.#rate.add(arrivals, requestRate);
    this.#context.journal.noteWork(arrivals);
    this.#context.onChange();
  }

  #inReplicas({ value, lasting = 0, ...rest }: Measure): Measure {
    const target = this.#spec.targets?.concurrency?.targetValue ?? Infinity;
    return { ...rest, value: value / target, lasting: lasting / target };
  }

  #concurrency(requests: OpenRequests): Measure & { readonly lasting: number } {
    const target = this.#spec.targets?.concurrency?.targetValue ?? Infinity;
    const capacity = target * this.#replicas;
    const coldBurst = (this.#pile?.together ?? 0) > target;
    const justStarted = performance.now() - this.#coldUntil < sustainedMs;
    // One WebSocket that has been open for hours must not make a spike beside it look old.
    const risenMs = this.#trough?.risenForMs ?? Infinity;
    const ageMs = Math.min(requests.ageMs, risenMs);
    const durationMs = this.#durationMs;
    const slow = isSlowWork({ ...requests, ageMs, durationMs, capacity, coldBurst, justStarted });
    return {
      value: requests.open,
      lasting: slow ? requests.open : (this.#trough?.read() ?? 0),
      piledUp: justStarted && this.#coldFromSleep,
    };
  }
}
