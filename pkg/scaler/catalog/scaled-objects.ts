// What the catalog keeps of a ScaledObject.
import isEmpty from 'lodash/isEmpty.js';
import pick from 'lodash/pick.js';
import { isExternal, kedaDefaults } from '../../contract/keda.ts';
import { isPaused } from '../../contract/pause.ts';
import type { Workload } from '../../contract/routes/route.ts';
import { workloadOf, workloadText } from '../../contract/workloads.ts';
import type { KubeClient } from '../../framework/kube/client.ts';
import { isForbidden, isNotFound } from '../../framework/kube/errors.ts';
import {
  groupOf,
  type Kind,
  type KubeObject,
  type ObjectName,
  type StringMap,
} from '../../framework/kube/objects.ts';
import type { WorkloadState } from '../engine/state.ts';

export interface ScaledObjectFacts {
  readonly workload: Workload;
  readonly state: Pick<
    WorkloadState,
    'pollingIntervalMs' | 'paused' | 'firstCooldownEndsAt' | 'activeByKeda'
  >;
  /** See `maxAhead`. */
  readonly maxAhead: number | undefined;
  readonly triggers: readonly { readonly metadata: StringMap; readonly averaged: boolean }[];
}

/** As anyone may have written it. */
export interface StoredScaledObject extends KubeObject {
  readonly status?: {
    readonly lastActiveTime?: string;
    readonly hpaName?: string;
    readonly scaleTargetGVKR?: { readonly group?: string; readonly kind?: string };
    readonly conditions?: readonly {
      readonly type: string;
      readonly status?: string;
      readonly reason?: string;
    }[];
  };
  readonly spec?: {
    readonly scaleTargetRef?: Partial<Workload>;
    readonly pollingInterval?: number;
    readonly cooldownPeriod?: number;
    readonly initialCooldownPeriod?: number;
    readonly maxReplicaCount?: number;
    readonly advanced?: {
      readonly scalingModifiers?: { readonly formula?: string };
      readonly horizontalPodAutoscalerConfig?: { readonly behavior?: { readonly scaleUp?: object } };
    };
    readonly triggers?: readonly { type?: string; metricType?: string; metadata?: StringMap }[];
  };
}

export const StoredScaledObject: Kind<StoredScaledObject> = {
  apiVersion: 'keda.sh/v1alpha1',
  kind: 'ScaledObject',
  plural: 'scaledobjects',
  namespaced: true,
};

/** Less than KEDA waits for an answer. */
const askMs = 2000;

/** Undefined unless one of its triggers has one of `metadataKeys`. */
export function readScaledObject(
  object: StoredScaledObject,
  metadataKeys: readonly string[],
): ScaledObjectFacts | undefined {
  const { pollingInterval, advanced, triggers = [] } = object.spec ?? {};
  const ours = triggers
    .filter((trigger) => isExternal(trigger) && metadataKeys.some((key) => key in (trigger.metadata ?? {})))
    .map(({ metadata = {}, metricType }) => ({
      metadata: pick(metadata, metadataKeys) as StringMap,
      averaged: metricType !== 'Value' && !advanced?.scalingModifiers?.formula,
    }));
  const workload = targetOf(object);
  if (ours.length === 0 || !workload) return undefined;
  const active = object.status?.conditions?.some(
    ({ type, status }) => type === 'Active' && status === 'True',
  );
  return {
    workload,
    state: {
      pollingIntervalMs: 1000 * (pollingInterval || kedaDefaults.pollingSeconds),
      paused: isPaused(object.metadata.annotations),
      firstCooldownEndsAt: firstCooldownEnd(object),
      ...(active && ours.length < triggers.length && { activeByKeda: true }),
    },
    maxAhead: maxAhead(object, workload),
    triggers: ours,
  };
}

/**
 * The most replicas that the scaler may give `workload` on this ScaledObject's word. Undefined where its author has a
 * say in how it grows, and until KEDA has made an HPA for it: anyone can name any workload, and KEDA may refuse.
 */
export function maxAhead(object: StoredScaledObject, workload: Workload): number | undefined {
  const { metadata, spec, status } = object;
  const named = targetOf(object);
  if (!named || workloadText(named) !== workloadText(workload) || isPaused(metadata.annotations))
    return undefined;

  const { scalingModifiers, horizontalPodAutoscalerConfig: hpa } = spec?.advanced ?? {};
  if (!isEmpty(scalingModifiers) || hpa?.behavior?.scaleUp) return undefined;

  const { group = '', kind } = status?.scaleTargetGVKR ?? {};
  const checkFailed = status?.conditions?.some(({ reason }) => reason === 'ScaledObjectCheckFailed');
  const scaled = status?.hpaName && kind === workload.kind && group === groupOf(workload.apiVersion);
  return scaled && !checkFailed ? (spec?.maxReplicaCount ?? kedaDefaults.maxReplicas) : undefined;
}

/** Asks the API server. By a list, as the scaler may have no right to `get`. */
export async function mayBeInFirstCooldown(
  client: KubeClient,
  { namespace, name }: ObjectName,
): Promise<boolean> {
  try {
    const scope = { namespace, fieldSelector: `metadata.name=${name}`, signal: AbortSignal.timeout(askMs) };
    const { items } = await client.list(StoredScaledObject, scope);
    return items.some((object) => Date.now() < (firstCooldownEnd(object) ?? 0));
  } catch (error) {
    // After a refusal the cache will not get it either.
    return !isForbidden(error) && !isNotFound(error);
  }
}

function targetOf({ metadata, spec }: StoredScaledObject): Workload | undefined {
  const target = spec?.scaleTargetRef;
  if (!target?.name || metadata.deletionTimestamp) return undefined;
  return workloadOf({ metadata, spec: { scaleTargetRef: { ...target, name: target.name } } });
}

function firstCooldownEnd({ metadata, spec, status }: StoredScaledObject): number | undefined {
  if (status?.lastActiveTime || spec?.initialCooldownPeriod !== undefined) return undefined;
  const createdAt = Date.parse(metadata.creationTimestamp ?? '');
  return createdAt ? createdAt + 1000 * (spec?.cooldownPeriod ?? kedaDefaults.cooldownSeconds) : undefined;
}
