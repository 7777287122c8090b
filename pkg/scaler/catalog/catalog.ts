import uniqBy from 'lodash/uniqBy.js';
import {
  combineLatest,
  of,
  ReplaySubject,
  startWith,
  Subject,
  type Observable,
  type Subscription,
} from 'rxjs';
import { namedIn, type Ref } from '../../contract/keda.ts';
import { awakeUntil } from '../../contract/pause.ts';
import {
  demandMetric,
  type HoldSpec,
  type KindScaling,
  type MetricSpec,
  type ScaledFacts,
} from '../../contract/scale-spec.ts';
import { workloadText } from '../../contract/workloads.ts';
import type { KubeClient } from '../../framework/kube/client.ts';
import { Deployment } from '../../framework/kube/kinds.ts';
import { keyOf, parseKey, type KubeObject, type ObjectName } from '../../framework/kube/objects.ts';
import type { Logger } from '../../framework/runtime/log.ts';
import { defaultWorkload, type Raisable, type TargetState } from '../engine/state.ts';
import { Adapters } from './adapters.ts';
import { Bindings, type Binding } from './bindings.ts';
import { Cache, type Cached } from './cache.ts';
import {
  mayBeInFirstCooldown,
  readScaledObject,
  StoredScaledObject,
  type ScaledObjectFacts,
} from './scaled-objects.ts';

export interface CatalogOptions {
  readonly kinds: readonly KindScaling[];
  readonly client: KubeClient;
  /** Reads ScaledObjects and their workloads, if that takes more namespaces than `client` has. */
  readonly workloadClient?: KubeClient;
  readonly log: Logger;
  /** The one object of a dedicated scaler, which reads nothing outside that namespace. */
  readonly only?: ObjectName | undefined;
  /** It finds out which workloads may be raised, for which it reads adapters' ScaledObjects too. */
  readonly scalesAhead?: boolean;
}

interface ObjectFacts {
  /** What its kind reads of it. */
  readonly own: unknown;
  readonly awakeUntil: number | undefined;
}

interface WatchedKind {
  readonly scaling: KindScaling;
  readonly objects: Cache<KubeObject, ObjectFacts>;
}

/**
 * The targets, by key: each object joined with its adapter, or with the ScaledObjects that name it and their
 * workloads. Every replica of the scaler keeps one, so that any of them can take over.
 */
export class Catalog {
  readonly #options: CatalogOptions;
  readonly #kinds = new Map<string, WatchedKind>();
  readonly #adapters: Adapters | undefined;
  readonly #scaledObjects: Cache<StoredScaledObject, ScaledObjectFacts> | undefined;
  /** Without them only scaling ahead is lost, unless a kind has no adapter. */
  readonly #needsScaledObjects: boolean;
  readonly #bindings: Bindings;
  /** By UID, the ScaledObjects that name a target by an alias, with each `namespace/alias`. */
  readonly #byAlias = new Map<string, { object: Cached<ScaledObjectFacts>; aliases: Set<string> }>();
  readonly #changes = new Subject<string>();
  readonly #synced = new ReplaySubject<true>(1);
  /** The key of each target that may have changed, come or gone. */
  readonly changes$: Observable<string> = this.#changes.asObservable();
  readonly synced$: Observable<true> = this.#synced.asObservable();
  /** Until then there are no targets. */
  synced = false;

  constructor(options: CatalogOptions) {
    this.#options = options;
    const { kinds, client, workloadClient = client, log, only } = options;
    const scope = {
      client,
      log,
      namespace: only?.namespace,
      fieldSelector: only && `metadata.name=${only.name}`,
    };
    for (const scaling of kinds) {
      const read = (object: KubeObject): ObjectFacts | undefined => readObject(scaling, object);
      const indexBy = ({ own }: ObjectFacts): readonly string[] => scaling.aliases?.(own) ?? [];
      const objects = new Cache({ ...scope, kind: scaling.kind, objects: scaling.objects, read, indexBy });
      this.#kinds.set(scaling.kind.kind, { scaling, objects });
    }

    const served = kinds.filter(({ objects }) => objects?.length !== 0);
    const withAdapters = served.filter(({ adapter }) => adapter);
    if (withAdapters.length > 0) this.#adapters = new Adapters(withAdapters, client, log);
    const workloadScope = { client: workloadClient, log, namespace: only?.namespace };
    this.#needsScaledObjects = withAdapters.length < served.length;
    const metadataKeys = metadataKeysOf(served.filter(({ adapter }) => !adapter || options.scalesAhead));
    if (metadataKeys.length > 0) {
      const read = (object: StoredScaledObject): ScaledObjectFacts | undefined =>
        readScaledObject(object, metadataKeys);
      const indexBy = ({ workload }: ScaledObjectFacts): string[] => [workloadText(workload)];
      this.#scaledObjects = new Cache({ ...workloadScope, kind: StoredScaledObject, read, indexBy });
    }
    this.#bindings = new Bindings(workloadScope, (key) => this.#announce(key));
  }

  /** Keeps the catalog current until unsubscribed. */
  watch(): Subscription {
    const scaledObjects$ =
      this.#scaledObjects?.watch((object, before) => this.#absorbScaledObject(object, before)) ?? of(true);
    const watching = combineLatest([
      ...this.#kinds
        .values()
        .map(({ scaling, objects }) =>
          objects.watch((object, before) => this.#absorb(scaling, object, before)),
        ),
      this.#adapters?.watch((kind, owner) => this.#announce(targetKey(kind, owner))) ?? of(true),
      this.#needsScaledObjects ? scaledObjects$ : scaledObjects$.pipe(startWith(true)),
    ]).subscribe(() => this.#open());
    watching.add(() => this.#bindings.stop());
    return watching;
  }

  keys(): string[] {
    return [...this.#kinds].flatMap(([kind, { objects }]) =>
      objects.list().map(({ metadata }) => targetKey(kind, metadata)),
    );
  }

  get(key: string): TargetState | undefined {
    const found = this.#find(key);
    if (!found) return undefined;
    const { scaling, object, adapter, until } = found;
    const { signals: own, limits = {} } = scaling.scaleSpec(object);
    const signals = until && !limits.listenOnly ? [...own, { type: 'hold', until } satisfies HoldSpec] : own;
    const { apiVersion, kind } = scaling.kind;
    const state = { apiVersion, kind, ...object.metadata, signals, limits };
    const metricsOf = (trigger: Ref): readonly MetricSpec[] =>
      scaling.metrics?.(object, trigger, '') ?? [demandMetric];
    if (!adapter) return { ...state, workloads: this.#bindings.workloadsOf(key, metricsOf), pods: [] };
    const raisable = this.#raisableAdapter({ namespace: state.namespace, name: adapter.name }, metricsOf);
    const pollingIntervalMs = limits.listenOnly
      ? 0
      : (limits.pollingIntervalMs ?? defaultWorkload.pollingIntervalMs);
    return {
      ...state,
      workloads: [{ ...defaultWorkload, pollingIntervalMs, ...adapter.size, raisable }],
      pods: adapter.pods,
    };
  }

  /** The key that a trigger names, always in the ScaledObject's namespace. It throws if the trigger names none. */
  keyFor(ref: Ref, onAlias?: (alias: string) => void): string {
    const { namespace, metadata } = ref;
    if (!namespace || namespace.includes('/')) throw new Error('the request names no namespace');
    for (const [kind, { scaling, objects }] of this.#kinds) {
      if (!scaling.metadataKeys.some((key) => key in metadata)) continue;
      const withAlias = (alias: string): string[] => {
        onAlias?.(alias);
        return objects.find(namespace, alias).map((object) => object.metadata.name);
      };
      const name = scaling.namedBy ? scaling.namedBy(ref, withAlias) : namedIn(ref, scaling.metadataKeys[0]);
      if (name !== undefined) return targetKey(kind, { namespace, name });
    }
    throw new Error(`the trigger's metadata needs one of: ${metadataKeysOf(this.#options.kinds).join(', ')}`);
  }

  /** A trigger's metrics, or only that of `metricName`. Undefined while the object that sets them is unknown. */
  metricsFor(ref: Ref, metricName: string): readonly MetricSpec[] | undefined {
    const key = this.keyFor(ref);
    const scaling = this.#kinds.get(parseTargetKey(key).kind)?.scaling;
    if (!scaling?.metrics) return [demandMetric];
    const found = this.#find(key);
    return found && scaling.metrics(found.object, ref, metricName);
  }

  /** KEDA may call about a ScaledObject before the cache has it. True if that one may be in its first cooldown. */
  async isTooNew(ref: Ref): Promise<boolean> {
    if (this.#scaledObjects?.get(ref)) return false;
    const found = this.#find(this.keyFor(ref));
    if (!found || found.adapter) return false;
    const { client, workloadClient = client } = this.#options;
    return mayBeInFirstCooldown(workloadClient, ref);
  }

  #find(key: string):
    | {
        scaling: KindScaling;
        object: ScaledFacts<unknown>;
        adapter: ReturnType<Adapters['of']>;
        until: number | undefined;
      }
    | undefined {
    const { kind, name } = parseTargetKey(key);
    const watched = this.#kinds.get(kind);
    const cached = watched?.objects.get(name);
    if (!this.synced || !watched || cached?.facts === undefined) return undefined;
    const { scaling } = watched;
    const adapter = scaling.adapter && this.#adapters?.of(kind, cached);
    if (scaling.adapter && !adapter) return undefined;
    return {
      scaling,
      adapter,
      object: scaledFacts(cached, adapter?.adapter),
      until: cached.facts.awakeUntil,
    };
  }

  #raisableAdapter(
    { namespace, name }: Pick<Raisable, 'namespace' | 'name'>,
    metricsOf: (trigger: Ref) => readonly MetricSpec[],
  ): Raisable | undefined {
    const [found, rival] = this.#scaledObjects?.find(namespace, workloadText({ ...Deployment, name })) ?? [];
    const { maxAhead: maxReplicas, triggers: [trigger] = [] } = found?.facts ?? {};
    if (!found || rival || maxReplicas === undefined || !trigger?.averaged) return undefined;
    const scaledObject = found.metadata.name;
    const metrics = metricsOf({ namespace, name: scaledObject, metadata: trigger.metadata });
    return { kind: Deployment, namespace, name, scaledObject, maxReplicas, metrics };
  }

  #open(): void {
    if (this.synced) return;
    for (const { object } of this.#byAlias.values()) this.#bind(object);
    this.synced = true;
    for (const key of this.keys()) this.#announce(key);
    this.#synced.next(true);
  }

  #announce(key: string): void {
    if (this.synced) this.#changes.next(key);
  }

  #absorb(scaling: KindScaling, object: Cached<ObjectFacts>, before: ObjectFacts | undefined): void {
    const { namespace = '', uid } = object.metadata;
    const key = targetKey(scaling.kind.kind, object.metadata);
    const spec =
      scaling.adapter || object.facts === undefined ? undefined : scaling.scaleSpec(scaledFacts(object));
    const own = spec?.workloads?.map((workload) => ({ key, namespace, workload, state: defaultWorkload }));
    this.#bindings.set(uid, own ?? []);
    // Until then every object is news, so those that go by an alias are bound once, at the end.
    if (this.synced) {
      const aliases = [before, object.facts].flatMap((facts) =>
        facts === undefined ? [] : (scaling.aliases?.(facts.own) ?? []),
      );
      for (const user of this.#byAlias.values())
        if (aliases.some((alias) => user.aliases.has(`${namespace}/${alias}`))) this.#bind(user.object);
    }
    this.#announce(key);
  }

  #absorbScaledObject(object: Cached<ScaledObjectFacts>, before: ScaledObjectFacts | undefined): void {
    this.#bind(object);
    const { namespace } = object.metadata;
    for (const facts of [before, object.facts]) {
      const owner = facts && this.#adapters?.ownerOf({ namespace, name: facts.workload.name });
      if (owner) this.#announce(targetKey(owner.kind, { namespace, name: owner.name }));
    }
  }

  #bind(object: Cached<ScaledObjectFacts>): void {
    const { namespace = '', name, uid } = object.metadata;
    const { facts } = object;
    const aliases = new Set<string>();
    const bindings = facts?.triggers.flatMap(({ metadata, averaged }): Binding[] => {
      try {
        const trigger = { namespace, name, metadata };
        const key = this.keyFor(trigger, (alias) => aliases.add(`${namespace}/${alias}`));
        // An adapter's size is known already, and a binding would have every Deployment watched.
        if (this.#kinds.get(parseTargetKey(key).kind)?.scaling.adapter) return [];
        const { workload, maxAhead: maxReplicas } = facts;
        const ahead = averaged && maxReplicas !== undefined ? { trigger, maxReplicas } : undefined;
        return [{ key, namespace, workload, state: { ...facts.state, scaledObject: name, averaged }, ahead }];
      } catch {
        // KEDA is told what is wrong with the trigger when it calls.
        return [];
      }
    });
    if (aliases.size > 0) this.#byAlias.set(uid, { object, aliases });
    else this.#byAlias.delete(uid);
    const { only } = this.#options;
    const served = bindings?.filter(({ key }) => !only || parseTargetKey(key).name.name === only.name);
    // A ScaledObject is bound to a target once, however many of its triggers name it.
    this.#bindings.set(uid, uniqBy(served, 'key'));
  }
}

function targetKey(kind: string, name: ObjectName): string {
  return `${kind} ${keyOf(name)}`;
}

function parseTargetKey(key: string): { kind: string; name: ObjectName } {
  const [kind = '', path = ''] = key.split(/ (.*)/s);
  return { kind, name: parseKey(path) };
}

function metadataKeysOf(kinds: readonly KindScaling[]): string[] {
  return [...new Set(kinds.flatMap(({ metadataKeys }) => metadataKeys))];
}

function readObject(scaling: KindScaling, object: KubeObject): ObjectFacts | undefined {
  const { deletionTimestamp, annotations } = object.metadata;
  // An adapter goes with its owner, while a route serves until it is gone.
  const own = scaling.adapter && deletionTimestamp ? undefined : scaling.read(object);
  return own === undefined ? undefined : { own, awakeUntil: awakeUntil(annotations) };
}

function scaledFacts({ metadata, facts }: Cached<ObjectFacts>, adapter?: unknown): ScaledFacts<unknown> {
  const { namespace = '', name, uid } = metadata;
  return { metadata: { namespace, name, uid }, facts: facts?.own, adapter };
}
