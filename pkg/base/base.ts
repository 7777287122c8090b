import {
  ReconcileError,
  type Reconcilable,
  type ReconcileContext,
} from '../framework/controller/reconciler.ts';
import { isOwnedBy, type Kind, type KubeObject, type Manifest } from '../framework/kube/objects.ts';
import type { ConditionState, Problem } from '../framework/apis/conditions.ts';
import { longestTimerMs } from '../framework/runtime/formats.ts';
import { isExternal } from '../contract/keda.ts';
import { awakeUntil, control, isPaused } from '../contract/pause.ts';
import { replayedAnnotation } from '../contract/replay.ts';
import { failingReason, type TargetReport } from '../contract/reports.ts';
import { reconcileReceiveAdapter } from './adapter/receive-adapter.ts';
import { markAndThrow, markFailedApply } from './conditions.ts';
import { ScaledObject, TriggerAuthentication } from './keda/kinds.ts';
import { scalerReady, type Wording } from './keda/scaler-ready.ts';
import type { ScalerWatch } from './reports/scaler-watch.ts';
import type { FoundWorkload, ScaleTarget } from './workload/finder.ts';
import { wakeFromZero } from './workload/wake.ts';

/** The context of a kind that has the condition `ScalerReady`. */
export type ScalingContext = Omit<ReconcileContext<Reconcilable, 'ScalerReady'>, 'status'>;

/** A source, what is scaled for it, and how. */
export interface ScalingPlan {
  readonly source: KubeObject;
  readonly adapter: ScaleTarget;
  /** With a problem, the ScaledObject that is there goes on as it is. */
  readonly desired: Manifest<ScaledObject> | { readonly problem: Problem };
  /** The triggers' TriggerAuthentication. With no spec, the one of that name is removed. */
  readonly authentication?: {
    readonly metadata: Manifest<TriggerAuthentication>['metadata'];
    readonly spec: TriggerAuthentication['spec'] | undefined;
  };
}

const forSources: Wording = {
  subject: 'this source',
  whilePaused: 'messages do not wake the adapter',
  withoutKeda: 'events flow',
  wokenReason: 'AdapterWoken',
};

/** What every kind's reconciler delegates to. It keeps no state, and each step marks its own condition. */
export class Base {
  readonly reconcileAdapter: typeof reconcileReceiveAdapter = reconcileReceiveAdapter;
  readonly #scaler: ScalerWatch | undefined;
  readonly #wording: Wording;

  /** `scaler` is absent where only KEDA's own triggers scale. */
  constructor(scaler?: ScalerWatch, wording: Partial<Wording> = {}) {
    this.#scaler = scaler;
    this.#wording = { ...forSources, ...wording };
  }

  /** For an object that another scaler serves, or none. */
  withScaler(scaler: ScalerWatch | undefined): Base {
    return new Base(scaler, this.#wording);
  }

  reportOn(owner: KubeObject): TargetReport | undefined {
    return this.#scaler?.reportOn(owner);
  }

  /** What `owner`'s pods say of themselves. That every delivery fails stands through a sleep, until one does not. */
  adapterProblem(
    owner: KubeObject,
    before: (ConditionState & { readonly lastTransitionTime?: string }) | undefined,
  ): Problem | undefined {
    const { adapterProblem, deliveryProblem, deliversAgain } = this.reportOn(owner) ?? {};
    const replayedAt = Date.parse(owner.metadata.annotations?.[replayedAnnotation] ?? '');
    const isMended = deliversAgain || replayedAt > Date.parse(before?.lastTransitionTime ?? '');
    const stands = before?.reason === failingReason && !isMended;
    const earlier = stands ? { reason: failingReason, message: before.message ?? '' } : undefined;
    return adapterProblem ?? deliveryProblem ?? earlier;
  }

  /** The discovery guard. Without KEDA nothing else would ever wake `workload`, so this does, and returns false. */
  async requireKeda(workload: FoundWorkload | undefined, ctx: ScalingContext): Promise<boolean> {
    // Tracked: installing or removing KEDA reconciles this object again.
    if (await ctx.tracker.served(ScaledObject)) return true;
    const { withoutKeda, subject } = this.#wording;
    const message = `${ScaledObject.apiVersion} is not served; ${withoutKeda}, but install KEDA to scale ${subject}`;
    ctx.conditions.markFalse('ScalerReady', 'KedaNotInstalled', message);
    await this.#keepAwake(workload, 'KEDA is not installed', ctx);
    return false;
  }

  /** The three steps below, for a workload with one ScaledObject that is ours. Call `requireKeda` first. */
  async reconcileScaling(
    { source, adapter, desired, authentication }: ScalingPlan,
    ctx: ScalingContext,
  ): Promise<ScaledObject | undefined> {
    const found = await ctx.tracker.get(ScaledObject, ('problem' in desired ? adapter : desired).metadata);
    const current = found && isOwnedBy(found, source) ? found : undefined;
    if (this.reportOn(source)?.wakeUnanswered) await this.rescueWake(adapter, [current, source], ctx);
    if ('problem' in desired) {
      ctx.conditions.markFalse('ScalerReady', desired.problem.reason, desired.problem.message);
      return current;
    }
    // Made before the ScaledObject refers to it, and removed after.
    if (authentication?.spec)
      await applyAuthentication({ ...authentication, spec: authentication.spec }, ctx);
    const scaledObject = await this.applyScaledObject(heldAwake(desired, source, ctx), current, ctx);
    this.markScaler(source, scaledObject, ctx);
    if (authentication && !authentication.spec)
      await ctx.remove(TriggerAuthentication, authentication.metadata);
    return scaledObject;
  }

  /**
   * Makes the wake that KEDA has left unanswered, unless one of `pausable` is paused; the last has the last word.
   * Call it before the apply, which may be the very thing that KEDA's absence breaks.
   */
  async rescueWake(
    workload: FoundWorkload | undefined,
    pausable: readonly (KubeObject | undefined)[],
    ctx: ScalingContext,
  ): Promise<void> {
    const annotations = Object.assign({}, ...pausable.map((object) => object?.metadata.annotations));
    if (!isPaused(annotations)) await this.#keepAwake(workload, 'KEDA left a wake unanswered', ctx);
  }

  /** A refusal is shown on `ScalerReady` and thrown. */
  applyScaledObject(
    desired: Manifest<ScaledObject>,
    current: ScaledObject | undefined,
    ctx: ScalingContext,
  ): Promise<ScaledObject> {
    // KEDA's finalizer must never hold up the owner's deletion.
    return ctx.apply(ScaledObject, desired, { blockOwnerDeletion: false }).catch((error: unknown) => {
      if (error instanceof ReconcileError && error.reason === 'ChildTerminating' && current) return current;
      return markFailedApply(ctx, 'ScalerReady', 'ScaledObjectRefused', error);
    });
  }

  /** Marks `ScalerReady` with KEDA's and our scaler's word on a ScaledObject, whoever wrote it. */
  markScaler(owner: KubeObject, scaledObject: ScaledObject, ctx: ScalingContext): void {
    const earlier = ctx.conditions.get('ScalerReady');
    // What was True for want of a ScaledObject says nothing of this one.
    const before = earlier?.reason === 'NotScaled' ? undefined : earlier;
    const scaler = this.#scaler;
    const heard = { view: scaler?.view, report: this.reportOn(owner), neglected: scaler?.isNeglected(owner) };
    const state = scalerReady({ scaledObject, before, wording: this.#wording, ...heard }, ctx);
    ctx.conditions.mark('ScalerReady', state);
  }

  #keepAwake(workload: FoundWorkload | undefined, why: string, ctx: ScalingContext): Promise<void> {
    return wakeFromZero(workload, { reason: this.#wording.wokenReason, why }, ctx);
  }
}

/** Where KEDA does not ask our scaler, only KEDA itself can honour `ebbtide wake`. */
function heldAwake(
  desired: Manifest<ScaledObject>,
  source: KubeObject,
  ctx: ScalingContext,
): Manifest<ScaledObject> {
  const leftMs = (awakeUntil(source.metadata.annotations) ?? 0) - Date.now();
  if (leftMs <= 0 || desired.spec.triggers.some(isExternal)) return desired;
  ctx.requeueAfter(Math.min(leftMs, longestTimerMs));
  const annotations = { ...desired.metadata.annotations, [`${control}force-activation`]: 'true' };
  return { ...desired, metadata: { ...desired.metadata, annotations } };
}

export async function applyAuthentication(
  desired: Manifest<TriggerAuthentication>,
  ctx: ScalingContext,
): Promise<void> {
  await ctx.apply(TriggerAuthentication, desired, { blockOwnerDeletion: false }).catch((error: unknown) => {
    if (error instanceof ReconcileError) markAndThrow(ctx, 'ScalerReady', error);
    throw error;
  });
}

/**
 * The discovery guard. When KEDA is absent it scales a sleeping adapter to one, marks `ScalerReady` and returns
 * false. Give `kind` for an adapter that is not a Deployment.
 */
export function requireKeda(adapter: ScaleTarget, ctx: ScalingContext, kind?: Kind): Promise<boolean> {
  return new Base().requireKeda({ ...adapter, resource: kind }, ctx);
}

/** Converges the ScaledObject and marks `ScalerReady` with KEDA's verdict on it. Call `requireKeda` first. */
export function reconcileScaledObject(
  plan: ScalingPlan,
  ctx: ScalingContext,
): Promise<ScaledObject | undefined> {
  return new Base().reconcileScaling(plan, ctx);
}
