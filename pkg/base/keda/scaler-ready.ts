import type { ConditionState } from '../../framework/apis/conditions.ts';
import { conditionOf } from '../../framework/apis/ducks.ts';
import { keyOf } from '../../framework/kube/objects.ts';
import { isPaused } from '../../contract/pause.ts';
import type { ScalerView, TargetReport } from '../../contract/reports.ts';
import { failed } from '../conditions.ts';
import type { ScaledObject } from './kinds.ts';
import type { Clock } from '../workload/health.ts';
import { kedaDefaults } from '../../contract/keda.ts';

export interface ScalingFacts {
  readonly scaledObject: ScaledObject;
  /** Both are absent when our scaler has no part in this object. */
  readonly view: ScalerView | undefined;
  readonly report: TargetReport | undefined;
  /** KEDA has not been heard since it left a wake unanswered. */
  readonly neglected: boolean | undefined;
  readonly before: ConditionState | undefined;
  readonly wording: Wording;
}

/** The parts of messages that depend on what is scaled. */
export interface Wording {
  readonly subject: string;
  readonly whilePaused: string;
  readonly withoutKeda: string;
  /** Of the Event for a wake that we made. */
  readonly wokenReason: string;
}

/** Long enough for the scaler or KEDA to restart without Ready flapping. */
const graceMs = 60_000;

/** The first thing that is wrong with scaling, from the surest sign to the vaguest. */
export function scalerReady(facts: ScalingFacts, clock: Clock): ConditionState {
  const { scaledObject, view, report, neglected, before, wording } = facts;
  const name = `ScaledObject ${keyOf(scaledObject.metadata)}`;
  if (isPaused(scaledObject.metadata.annotations)) {
    const message = `${name} is paused by an annotation, so ${wording.whilePaused}`;
    return { status: 'True', reason: 'Paused', message };
  }
  if (neglected || (view && before?.reason === 'KedaNotResponding' && !report?.kedaHeard)) {
    return kedaNotResponding(name, wording);
  }
  if (view && !view.reachable) {
    const remainingMs = view.since + graceMs - Date.now();
    if (before?.reason === 'ScalerUnreachable') return before;
    if (remainingMs <= 0) {
      const message = `cannot reach Ebbtide's scaler (${view.cause}), so nothing wakes ${wording.subject}; check its pods`;
      return failed('ScalerUnreachable', message);
    }
    clock.requeueAfter(remainingMs);
  }
  if (report?.scalingProblem) return failed(report.scalingProblem.reason, report.scalingProblem.message);
  return kedasVerdict(facts, name, clock);
}

function kedasVerdict(facts: ScalingFacts, name: string, clock: Clock): ConditionState {
  const { scaledObject, before, wording } = facts;
  const ready = scaledObject.metadata.deletionTimestamp ? undefined : conditionOf(scaledObject, 'Ready');
  if (ready?.status === 'True') return { status: 'True' };
  // One failed poll turns KEDA's Ready False until the next.
  const twoPollsMs = 2000 * (scaledObject.spec.pollingInterval ?? kedaDefaults.pollingSeconds);
  const overdue = clock.persistedFor('ScaledObjectNotReady', Math.max(graceMs, twoPollsMs));
  if (before?.status === 'True' && !overdue) return before;
  if (ready?.reason) {
    const verdict = (!isConfidential(scaledObject) && ready.message) || 'not ready';
    return failed(
      'ScaledObjectNotReady',
      `KEDA says of ${name}: ${verdict} (${ready.reason}); see its Events`,
    );
  }
  if (overdue || before?.reason === 'KedaNotResponding') return kedaNotResponding(name, wording);
  return {
    status: 'Unknown',
    reason: 'ScaledObjectPending',
    message: `KEDA has not yet reported on ${name}`,
  };
}

/** KEDA's errors quote addresses and user names, so they are not repeated where those may come from a Secret. */
export function isConfidential({ spec }: ScaledObject): boolean {
  return spec.triggers.some(
    ({ authenticationRef, metadata }) =>
      authenticationRef || Object.keys(metadata).some((key) => key.endsWith('FromEnv')),
  );
}

function kedaNotResponding(name: string, { withoutKeda }: Wording): ConditionState {
  return failed(
    'KedaNotResponding',
    `KEDA is not acting on ${name}; ${withoutKeda}, but check that its operator is running`,
  );
}
