import { filter, firstValueFrom, map, share, tap, timeout, type Observable } from 'rxjs';
import { keyOf, type KubeObject, type ObjectName } from '../../framework/kube/objects.ts';
import type { ScalerReports, ScalerView, TargetReport } from '../../contract/reports.ts';

/** The scaler's reports, remembered through its restarts so that a known problem does not blink out. */
export class ScalerWatch {
  /** The sources to reconcile again. */
  readonly triggers$: Observable<ObjectName | 'all'>;
  readonly #reports: ScalerReports;
  readonly #kind: string;
  readonly #lastKnown = new Map<string, TargetReport>();
  readonly #unanswered = new WeakSet<TargetReport>();

  /** Reports are remembered by name, so each watch is for one `kind`. */
  constructor(reports: ScalerReports, kind: string) {
    this.#reports = reports;
    this.#kind = kind;
    this.triggers$ = reports.changes$.pipe(
      filter((change) => change === 'all' || change.kind === kind),
      tap((change) => this.#remember(change)),
      map((change) => (change === 'all' ? change : { namespace: change.namespace, name: change.name })),
      share(),
    );
  }

  get view(): ScalerView {
    return this.#reports.view();
  }

  reportOn({ metadata }: KubeObject): TargetReport | undefined {
    const report = this.#lastKnown.get(keyOf(metadata));
    return report?.uid === metadata.uid ? report : undefined;
  }

  /** KEDA has left a wake unanswered, and has not been heard since. A report says so only until we make that wake. */
  isNeglected(owner: KubeObject): boolean {
    const report = this.reportOn(owner);
    return report !== undefined && this.#unanswered.has(report);
  }

  forget(name: ObjectName): void {
    this.#lastKnown.delete(keyOf(name));
  }

  /** Resolves when the scaler has answered or failed to, or after `ms`. */
  async firstWord(ms: number): Promise<void> {
    await firstValueFrom(this.triggers$.pipe(timeout({ first: ms, with: () => [] })), {
      defaultValue: undefined,
    });
  }

  #remember(change: TargetReport | 'all'): void {
    const { view } = this;
    if (!view.reachable) return;
    if (change === 'all') {
      for (const report of view.targets.values()) if (report.kind === this.#kind) this.#keep(report);
    } else if (view.targets.has(change.uid)) this.#keep(change);
    else if (this.#lastKnown.get(keyOf(change))?.uid === change.uid) this.forget(change);
  }

  #keep(report: TargetReport): void {
    const earlier = this.#lastKnown.get(keyOf(report));
    const stands = earlier?.uid === report.uid && this.#unanswered.has(earlier) && !report.kedaHeard;
    if (report.wakeUnanswered || stands) this.#unanswered.add(report);
    this.#lastKnown.set(keyOf(report), report);
  }
}
