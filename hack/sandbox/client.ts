import once from 'lodash/once.js';
import pLimit from 'p-limit';
import type { KubeClient } from '../../pkg/framework/kube/client.ts';
import { loadKubeConfig } from '../../pkg/framework/kube/config.ts';
import { createKubeClient } from '../../pkg/framework/kube/http-client.ts';
import { keyOf, type Kind, type KubeObject, type ObjectName } from '../../pkg/framework/kube/objects.ts';
import { assertInSandbox, kubeconfig } from './layout.ts';
import type { AnyManifest } from './manifests.ts';

/** The framework's client, as the sandbox's administrator. */
export function connect(): KubeClient {
  assertInSandbox();
  return createKubeClient(loadKubeConfig(kubeconfig), 'sandbox');
}

/** For polling, where starting kubectl each time would take most of a core. Idle, it keeps no process alive. */
export const poller: () => KubeClient = once(connect);

/** The object as it is now. It throws if there is none. */
export async function existing<T extends KubeObject>(kind: Kind<T>, id: ObjectName): Promise<T> {
  const object = await poller().get(kind, id);
  if (!object) throw new Error(`There is no ${kind.kind} ${keyOf(id)}`);
  return object;
}

/** Of a namespaced object whose plural is regular. */
export function kindOf({ apiVersion, kind }: AnyManifest): Kind {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
}

/** Applies namespaced objects side by side. For many, kubectl is far slower. */
export async function applyMany(client: KubeClient, manifests: readonly AnyManifest[]): Promise<void> {
  await pLimit(16).map(manifests, (manifest) =>
    client.apply(kindOf(manifest), manifest, { manager: 'sandbox' }),
  );
}

export interface Sighting<T> {
  readonly object: T;
  /** From `performance.now()`. */
  readonly at: number;
}

export interface History<T> extends Disposable {
  /** The objects as they were when recording began, then every version since. It throws if the watch broke. */
  seen(): readonly Sighting<T>[];
  stop(): void;
}

/** Records through a watch, so it misses none of the brief states that polling would. */
export async function recordHistory<T extends KubeObject>(
  client: KubeClient,
  kind: Kind<T>,
  scope: { namespace: string; labelSelector?: string; fieldSelector?: string },
): Promise<History<T>> {
  const { items, metadata } = await client.list(kind, scope);
  const sightings = items.map((object) => ({ object, at: performance.now() }));
  const stopping = new AbortController();
  let broken: unknown;

  async function follow(): Promise<never> {
    const options = { ...scope, resourceVersion: metadata.resourceVersion, timeoutSeconds: 3600 };
    for await (const { type, object } of client.watch(kind, { ...options, signal: stopping.signal })) {
      if (type !== 'BOOKMARK') sightings.push({ object, at: performance.now() });
    }
    throw new Error(`The watch of ${kind.plural} ended`);
  }
  follow().catch((error: unknown) => {
    if (!stopping.signal.aborted) broken = error;
  });

  return {
    seen() {
      if (broken) throw broken;
      return sightings;
    },
    stop: () => stopping.abort(),
    [Symbol.dispose]: () => stopping.abort(),
  };
}
