import { hash } from 'node:crypto';
import type { ServiceAccountKey } from '../../brokers/pubsub/credentials.ts';
import {
  type PullIdentity,
  ownIdentity,
  type SentinelConnections,
} from '../../brokers/pubsub/sentinel-connections.ts';
import { PubSubSentinel } from '../../brokers/pubsub/sentinel.ts';
import { readPubSubSettings } from '../../brokers/pubsub/settings.ts';
import { isBrokerType, loadBroker } from '../../brokers/registry.ts';
import { Settings } from '../../brokers/settings.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Pod } from '../../kube/kinds.ts';
import type { StringMap } from '../../kube/objects.ts';
import { messageOf, type Logger } from '../../runtime/log.ts';
import { TenantPolicy } from '../../tenancy/policy.ts';
import type { ReadSecret } from '../secrets.ts';
import type { Sentinel, Sighting } from '../wake.ts';
import { confinedSentinel } from './confined-sentinel.ts';

export interface TriggerAccess {
  readonly client: KubeClient;
  readonly readSecret: ReadSecret;
  readonly connections: SentinelConnections;
  readonly log: Logger;
  /** Pub/Sub is an emulator, which asks for no identity. */
  readonly emulator: boolean;
  readonly tenants?: TenantPolicy | undefined;
}

type Environment = NonNullable<NonNullable<Pod['spec']>['containers'][number]['env']>;

/** Shorter values, such as `1` or `true`, are in innocent words too. */
const shortestSecret = 5;

/** The broker's own sentinel, made from a connector's variables and the Secrets that they refer to. */
export class TriggerSentinel implements Sentinel {
  readonly #namespace: string | undefined;
  readonly #env: Environment;
  readonly #access: TriggerAccess;
  #inner: Sentinel | undefined;
  #secretValues: string[] = [];

  constructor(namespace: string | undefined, env: Environment, access: TriggerAccess) {
    this.#namespace = namespace;
    this.#env = env;
    this.#access = access;
  }

  async look(signal: AbortSignal, onListening: () => void): Promise<Sighting | undefined> {
    try {
      this.#inner ??= await sentinelFor(
        new Settings(await this.#variables(signal)),
        this.#namespace ?? '',
        this.#access,
      );
      return signal.aborted ? undefined : await this.#inner.look(signal, onListening);
    } catch (error) {
      this.#inner = undefined;
      // The message reaches status and the cause the log, and a client's error may quote its address.
      const cause = error instanceof Error && error.cause ? this.#redact(error.cause) : undefined;
      throw new Error(this.#redact(error), { cause });
    }
  }

  async #variables(signal: AbortSignal): Promise<StringMap> {
    const secrets = new Map<string, StringMap>();
    const variables = new Map<string, string>();
    const secretValues: string[] = [];
    for (const { name, value, valueFrom } of this.#env) {
      if (value) variables.set(name, value.replaceAll('$$', '$'));
      const { name: secret, key = '' } = valueFrom?.secretKeyRef ?? {};
      if (!secret) continue;
      const data =
        secrets.get(secret) ??
        (await this.#access.readSecret({ namespace: this.#namespace, name: secret }, signal));
      secrets.set(secret, data);
      const text = Buffer.from((Object.hasOwn(data, key) && data[key]) || '', 'base64').toString();
      variables.set(name, text);
      secretValues.push(text.trim());
    }
    this.#secretValues = secretValues
      .filter(({ length }) => length >= shortestSecret)
      .sort((a, b) => b.length - a.length);
    return Object.fromEntries(variables);
  }

  #redact(error: unknown): string {
    return this.#secretValues.reduce((text, value) => text.replaceAll(value, '[redacted]'), messageOf(error));
  }
}

async function sentinelFor(settings: Settings, namespace: string, access: TriggerAccess): Promise<Sentinel> {
  const type = settings.required('messageQueueType');
  if (type === 'gcp-pubsub') return pubSubSentinel(settings, access);
  const sentinel = isBrokerType(type) ? (await loadBroker(type)).sentinel?.(settings) : undefined;
  const { tenants = new TenantPolicy() } = access;
  if (sentinel) return confinedSentinel(sentinel, tenants.dialRule(namespace));
  throw new Error(
    'the trigger brings no credentials, and the scaler lends none; put them in its Secret, ' +
      'or set annotation ebbtide.dev/trigger to keda',
  );
}

function pubSubSentinel(settings: Settings, { connections, log, emulator }: TriggerAccess): Sentinel {
  const { subscription, key } = readPubSubSettings(settings);
  if (!key && !emulator) {
    throw new Error(
      "the scaler lends its own identity to no trigger; store a service account key in the trigger's Secret " +
        'as GoogleApplicationCredentials',
    );
  }
  const identity = key ? identityOf(key) : ownIdentity;
  return new PubSubSentinel({ subscription, connections, log, identity: async () => identity });
}

/** The ID covers the private key: knowing an account's name must not get anyone onto its connection. */
function identityOf(credentials: ServiceAccountKey): PullIdentity {
  const { clientEmail, privateKeyId, privateKey } = credentials;
  return {
    id: hash('sha256', JSON.stringify([clientEmail, privateKeyId, privateKey.export({ format: 'jwk' })])),
    credentials,
  };
}
