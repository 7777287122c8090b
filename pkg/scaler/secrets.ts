import pLimit from 'p-limit';
import type { KubeClient } from '../kube/client.ts';
import { isForbidden } from '../kube/errors.ts';
import { Secret } from '../kube/kinds.ts';
import type { ObjectName, StringMap } from '../kube/objects.ts';

/** Resolves to the Secret's entries, in base64. Its errors are fit for a status. */
export type ReadSecret = (secret: ObjectName, signal: AbortSignal) => Promise<StringMap>;

/** A new leader starts every sentinel at once, and each read in flight takes a connection to the API server. */
export const concurrentSecretReads = 8;

export function secretReader(client: KubeClient): ReadSecret {
  const inTurn = pLimit(concurrentSecretReads);
  return async ({ namespace, name }, signal) => {
    const secret = await inTurn(() => {
      signal.throwIfAborted();
      return client.get(Secret, { namespace, name }, { signal });
    }).catch((cause: unknown) => {
      const cure = isForbidden(cause) ? 'let the scaler get Secrets' : 'check the API server';
      throw new Error(`Secret ${name} cannot be read; ${cure}`, { cause });
    });
    if (!secret) throw new Error(`Secret ${name} does not exist; create it`);
    return secret.data ?? {};
  };
}
