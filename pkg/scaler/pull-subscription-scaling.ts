import pick from 'lodash/pick.js';
import { z } from 'zod';
import { InvalidKeyError } from '../brokers/pubsub/credentials.ts';
import { subscriptionPath } from '../brokers/pubsub/names.ts';
import { identityOfKey, ownIdentity } from '../brokers/pubsub/sentinel-connections.ts';
import type { PullIdentity, SentinelConnections } from '../brokers/pubsub/sentinel-connections.ts';
import { PubSubSentinel } from '../brokers/pubsub/sentinel.ts';
import type { PullSubscription } from '../generated/pull-subscription.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Deployment } from '../kube/kinds.ts';
import type { ObjectMeta } from '../kube/objects.ts';
import type { Logger } from '../runtime/log.ts';
import type { ScalingSpec } from './catalog.ts';
import { wiringAnnotation, type AdapterWiring } from './contract.ts';
import type { ReadSecret } from './secrets.ts';
import { blindReason, type Sentinel } from './wake.ts';
import { identityOf } from './workloads.ts';

export interface SentinelAccess {
  readonly client: KubeClient;
  readonly readSecret: ReadSecret;
  readonly connections: SentinelConnections;
  readonly log: Logger;
}

const pollingAnnotation = 'keda.autoscaling.knative.dev/pollingInterval';
const defaultPollingSeconds = 15;

const pathSegment = z.string().regex(/^[^/\s]+$/);
const adapterWiring: z.ZodType<AdapterWiring> = z.object({
  project: pathSegment,
  subscription: pathSegment,
  secret: z.object({ name: pathSegment, key: z.string(), digest: z.string() }).optional(),
  scaling: z.object({ subscriptionSize: z.number() }).optional(),
});

export function trimSource(source: PullSubscription): PullSubscription {
  const { metadata, ...type } = identityOf(source);
  const annotations = pick(source.metadata.annotations ?? {}, [pollingAnnotation]);
  const conditions = source.status?.conditions?.filter(({ reason }) => reason === blindReason);
  // Someone else's CRD may let the spec be absent.
  const { topic, sink } = source.spec ?? {};
  return { ...type, metadata: { ...metadata, annotations }, spec: { topic, sink }, status: { conditions } };
}

/** How a trimmed source is scaled; undefined when that is not our job. */
export function scalingOf(
  source: PullSubscription,
  deployment: Deployment,
  access: SentinelAccess,
): ScalingSpec | undefined {
  const wiring = parseWiring(deployment.metadata.annotations?.[wiringAnnotation]);
  if (wiring && !wiring.scaling) return undefined;
  const pollingSeconds = Number(source.metadata.annotations?.[pollingAnnotation]);
  return {
    pollingIntervalMs: 1000 * (pollingSeconds > 0 ? pollingSeconds : defaultPollingSeconds),
    sentinelId: JSON.stringify([wiring?.project, wiring?.subscription, wiring?.secret]),
    createSentinel: () => (wiring ? sentinelFor(source.metadata, wiring, access) : unwired),
    wasBlind: Boolean(source.status?.conditions?.length),
  };
}

function parseWiring(text: string = ''): AdapterWiring | undefined {
  try {
    return adapterWiring.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

const unwired: Sentinel = {
  async look() {
    throw new Error(
      `annotation ${wiringAnnotation} of the adapter's Deployment is not valid; check that the controller is running`,
    );
  },
};

function sentinelFor(source: ObjectMeta, wiring: AdapterWiring, access: SentinelAccess): Sentinel {
  const { project, subscription, secret } = wiring;
  return new PubSubSentinel({
    subscription: subscriptionPath(project, subscription),
    connections: access.connections,
    log: access.log,
    async identity(signal) {
      if (secret) return readKey(access.readSecret, source.namespace, secret, signal);
      if (subscription.endsWith(`_${source.uid}`)) return ownIdentity;
      throw new Error(
        `subscription ${subscription} was not created for this source, and the scaler lends its own identity ` +
          'to no other; give the source a key Secret',
      );
    },
  });
}

async function readKey(
  readSecret: ReadSecret,
  namespace: string | undefined,
  { name, key }: NonNullable<AdapterWiring['secret']>,
  signal: AbortSignal,
): Promise<PullIdentity> {
  const data = await readSecret({ namespace, name }, signal);
  const encoded = Object.hasOwn(data, key) ? data[key] : undefined;
  if (!encoded) throw new Error(`Secret ${name} has no entry ${key}; store a service account key there`);
  try {
    return identityOfKey(Buffer.from(encoded, 'base64').toString());
  } catch (error) {
    if (!(error instanceof InvalidKeyError)) throw error;
    throw new Error(`in Secret ${name}, ${error.message}; store a service account key under ${key}`);
  }
}
