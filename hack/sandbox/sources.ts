import merge from 'lodash/merge.js';
import { Deployment, type Pod } from '../../pkg/framework/kube/kinds.ts';
import type { KubeObject } from '../../pkg/framework/kube/objects.ts';
import { ownerUidLabel } from '../../pkg/contract/adapter.ts';
import { PullSubscription } from '../../pkg/generated/pull-subscription.ts';
import { inCheckout } from '../paths.ts';
import { waitFor } from '../wait.ts';
import { existing, poller } from './client.ts';
import { apply, pods } from './kubectl.ts';
import { type AnyManifest, readManifests } from './manifests.ts';

export const sampleFile = 'config/samples/pull-subscription.yaml';

interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  readonly lastTransitionTime?: string;
}

export interface StoredSource extends KubeObject {
  readonly status?: { readonly observedGeneration?: number; readonly conditions?: readonly Condition[] };
}

/** A PullSubscription in the sandbox, and its adapter. */
export interface Source {
  readonly name: string;
  readonly namespace: string;
  readonly uid: string;
  read(): Promise<StoredSource>;
  condition(type: string): Promise<Condition | undefined>;
  adapter(): Promise<Deployment | undefined>;
  adapterPods(): Promise<Pod[]>;
  /** Waits until the current generation is Ready. */
  ready(): Promise<void>;
  /** Waits until the adapter is at zero and its last pod is gone. */
  asleep(): Promise<void>;
}

/** The sample source, which KEDA scales, with `overrides` merged in. A null removes a field. */
export function sampleSource(overrides: object): AnyManifest {
  const merged: unknown = merge(readManifests(inCheckout(sampleFile))[0], overrides);
  return JSON.parse(JSON.stringify(merged, (_key, value: unknown) => value ?? undefined)) as AnyManifest;
}

export async function applySource(manifest: AnyManifest): Promise<Source> {
  await apply(manifest);
  const { name, namespace = 'default' } = manifest.metadata;
  const read = (): Promise<StoredSource> => existing(PullSubscription, { namespace, name });
  const { uid } = (await read()).metadata;
  const owned = `${ownerUidLabel}=${uid}`;

  const adapterPods = (): Promise<Pod[]> => pods(namespace, owned);
  const adapter = async (): Promise<Deployment | undefined> =>
    (await poller().list(Deployment, { namespace, labelSelector: owned })).items[0];
  async function isReady(): Promise<boolean> {
    const source = await read();
    const ready = conditionOf(source, 'Ready');
    if (ready && ready.status !== 'True') throw new Error(`${ready.reason}: ${ready.message}`);
    return ready !== undefined && source.status?.observedGeneration === source.metadata.generation;
  }
  const isAsleep = async (): Promise<boolean> =>
    (await adapter())?.spec?.replicas === 0 && (await adapterPods()).length === 0;

  return {
    name,
    namespace,
    uid,
    read,
    condition: async (type) => conditionOf(await read(), type),
    adapter,
    adapterPods,
    async ready() {
      await waitFor(`source ${name} to be Ready`, isReady);
    },
    async asleep() {
      await waitFor(`source ${name} to sleep`, isAsleep);
    },
  };
}

export function conditionOf(source: StoredSource, type: string): Condition | undefined {
  return source.status?.conditions?.find((condition) => condition.type === type);
}
