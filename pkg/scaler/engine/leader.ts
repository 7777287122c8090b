import { defer, interval, map, merge, Observable, startWith, Subject } from 'rxjs';
import type { Subscriber, Subscription } from 'rxjs';
import type { Activity, WakeRecord } from '../../contract/activity.ts';
import type { Metric, Ref } from '../../contract/keda.ts';
import { heartbeatMs, type ReportUpdate } from '../../contract/report-protocol.ts';
import { keyOf } from '../../framework/kube/objects.ts';
import type { Logger } from '../../framework/runtime/log.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { ScalerMetrics } from '../history/metrics.ts';
import type { TargetUsage } from '../history/usage/recorder.ts';
import { SetMap } from '../set-map.ts';
import type { WriteScale } from './raiser.ts';
import type { SignalSources } from './signal.ts';
import { activeAsItIs } from './standstill.ts';
import { workloadFor, type TargetIdentity, type TargetState } from './state.ts';
import { Target } from './target.ts';

/** The leader's knowledge, in this process or behind a forwarder. A rejection means that it has none. */
export interface Answers {
  readonly local: boolean;
  isActive(ref: Ref): Promise<boolean>;
  /** An empty `metricName` asks for all of them. */
  metrics(ref: Ref, metricName: string): Promise<readonly Metric[]>;
  /** Emits each time that KEDA should be told to wake the target, which need not exist yet. It never ends. */
  wakes(ref: Ref): Observable<unknown>;
  readonly reports$: Observable<ReportUpdate>;
  /** Only the leader has it. */
  activity?(wanted: (target: TargetIdentity) => boolean): Activity[];
  stop(): Promise<void>;
}

export interface LeaderOptions {
  readonly catalog: Catalog;
  readonly sources: SignalSources;
  readonly writeScale?: WriteScale | undefined;
  readonly metrics: ScalerMetrics;
  readonly log: Logger;
  /** Absent where no record of sleep is kept. */
  readonly usageOf?: ((target: TargetIdentity) => TargetUsage) | undefined;
  /** A wake is over. */
  readonly onWake?: ((target: TargetIdentity, wake: WakeRecord) => void) | undefined;
}

export const kedaSilentAfterMs = 60_000;

/** The Lease holder's part, for one term: it runs every target, whether or not KEDA asks about it. */
export class Leader implements Answers {
  readonly local = true;
  readonly reports$: Observable<ReportUpdate>;
  readonly #options: LeaderOptions;
  readonly #targets = new Map<string, Target>();
  readonly #usages = new WeakMap<Target, TargetUsage | undefined>();
  readonly #streams = new SetMap<{ readonly subscriber: Subscriber<void>; readonly ref: Ref }>();
  readonly #updates = new Subject<Partial<ReportUpdate>>();
  readonly #stopping = new Set<Promise<void>>();
  readonly #following: Subscription;
  #kedaCalledAt = performance.now();

  constructor(options: LeaderOptions) {
    this.#options = options;
    this.reports$ = defer(() =>
      merge(this.#updates, interval(heartbeatMs).pipe(map(() => ({})))).pipe(
        startWith({ changed: [...this.#targets.values()].flatMap(({ keda }) => keda.report ?? []) }),
        map((update) => ({ changed: [], removed: [], kedaSilent: this.#kedaSilent, ...update })),
      ),
    );
    options.metrics.leader.set(1);
    for (const key of options.catalog.keys()) this.#sync(key);
    this.#following = options.catalog.changes$.subscribe((key) => this.#sync(key));
  }

  async isActive(ref: Ref): Promise<boolean> {
    const isTooNew = await this.#options.catalog.isTooNew(ref);
    const target = this.#polled(ref);
    // Told "no" at its first poll, KEDA would stop a running workload at once.
    return target.isActive(ref) || (isTooNew && activeAsItIs(workloadFor(target.state, ref)));
  }

  async metrics(ref: Ref, metricName: string): Promise<readonly Metric[]> {
    return this.#polled(ref).metrics(ref, this.#options.catalog.metricsFor(ref, metricName) ?? []);
  }

  wakes(ref: Ref): Observable<void> {
    const key = this.#options.catalog.keyFor(ref);
    return new Observable((subscriber) => {
      const stream = { subscriber, ref };
      this.#streams.add(key, stream);
      this.#options.metrics.kedaStreams.inc();
      if (this.#called(key, ref)?.isWaking(ref)) subscriber.next();
      return () => {
        this.#streams.delete(key, stream);
        this.#options.metrics.kedaStreams.dec();
      };
    });
  }

  activity(wanted: (target: TargetIdentity) => boolean): Activity[] {
    return [...this.#targets.values()]
      .filter(({ state }) => wanted(state))
      .map((target) => target.activity());
  }

  async stop(): Promise<void> {
    this.#following.unsubscribe();
    this.#options.metrics.leader.set(0);
    this.#options.metrics.targets.set(0);
    for (const target of this.#targets.values()) this.#retire(target);
    this.#targets.clear();
    await Promise.all(this.#stopping);
  }

  get #kedaSilent(): boolean {
    return this.#streams.size === 0 && performance.now() - this.#kedaCalledAt >= kedaSilentAfterMs;
  }

  #called(key: string, ref: Ref): Target | undefined {
    this.#kedaCalledAt = performance.now();
    const target = this.#targets.get(key);
    target?.keda.hear();
    target?.noteCaller(ref);
    return target;
  }

  #polled(ref: Ref): Target {
    const key = this.#options.catalog.keyFor(ref);
    const target = this.#called(key, ref);
    if (!target) throw new Error(`${key} is not a target`);
    return target;
  }

  #sync(key: string): void {
    try {
      const state = this.#options.catalog.get(key);
      const target = this.#targets.get(key);
      if (state && target?.state.uid === state.uid) {
        target.update(state);
      } else {
        if (target) this.#remove(key, target);
        if (state) this.#add(key, state);
      }
      for (const { ref } of this.#streams.get(key)) this.#targets.get(key)?.noteCaller(ref);
      this.#options.metrics.targets.set(this.#targets.size);
    } catch (error) {
      // Thrown from a subscriber, it would end the process and every other target with it.
      const [kind, name] = key.split(' ');
      this.#options.log.error({ err: error, kind, key: name }, 'cannot follow a target');
    }
  }

  #add(key: string, state: TargetState): void {
    const { sources, writeScale, metrics, log, onWake } = this.#options;
    const usage = this.#options.usageOf?.(state);
    const target = new Target(state, {
      sources,
      writeScale,
      log: log.child({ kind: state.kind, key: keyOf(state) }),
      counters: {
        ...metrics.countersFor(state),
        began: (wake) => usage?.noteWake(wake, false),
        finished(wake) {
          usage?.noteWake(wake, true);
          onWake?.(target.state, wake);
        },
      },
      onSample: usage?.sample,
      push: () => this.#push(key),
      onReport: (report) => this.#updates.next({ changed: [report] }),
    });
    this.#targets.set(key, target);
    this.#usages.set(target, usage);
    if (this.#streams.get(key).length > 0) target.keda.hear();
    this.#push(key);
  }

  #push(key: string): void {
    const target = this.#targets.get(key);
    for (const { subscriber, ref } of this.#streams.get(key)) if (target?.isWaking(ref)) subscriber.next();
  }

  #remove(key: string, target: Target): void {
    this.#targets.delete(key);
    this.#retire(target);
    if (target.keda.report) this.#updates.next({ removed: [target.state.uid] });
  }

  #retire(target: Target): void {
    // At once: by the time it has stopped, the series may be those of a successor of the same name.
    this.#options.metrics.forget(target.state);
    this.#usages.get(target)?.stop();
    const stopped = target.stop().then(() => void this.#stopping.delete(stopped));
    this.#stopping.add(stopped);
  }
}
