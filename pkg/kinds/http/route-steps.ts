import deepEqual from 'fast-deep-equal';
import partition from 'lodash/partition.js';
import type { ConditionState } from '../../framework/apis/conditions.ts';
import type {
  ObserveContext,
  Reconcilable,
  ReconcileContext,
} from '../../framework/controller/reconciler.ts';
import { CachePendingError } from '../../framework/tracker/tracker.ts';
import type { HTTPScaledObjectContext } from '../../generated/http-scaled-object.ts';
import type { InterceptorRouteContext } from '../../generated/interceptor-route.ts';
import { readRoute, type RouteObject } from '../../contract/routes/read.ts';
import type { Route, Workload } from '../../contract/routes/route.ts';
import { usersSelector } from '../../contract/service-proxy.ts';
import { workloadOf } from '../../contract/workloads.ts';
import { TenantPolicy } from '../../tenancy/policy.ts';
import { isPaused } from '../../contract/pause.ts';
import { Base } from '../../base/base.ts';
import { failed } from '../../base/conditions.ts';
import { ScaledObject } from '../../base/keda/kinds.ts';
import type { FoundWorkload, WorkloadFinder } from '../../base/workload/finder.ts';
import { closedPortState, serviceHealth } from '../../base/workload/health.ts';
import { isReady, livePods } from '../../base/workload/pods.ts';
import { ScaledObjectLookup } from './keda/lookup.ts';
import { wrongAddress } from './keda/scaler-address.ts';
import type { RouteDirectory } from './routing/directory.ts';
import { resolveBackends, selectorMismatch, type ResolvedBackend } from './services.ts';

/** What Ready depends on for either kind, from the most basic to the least. */
export const routeConditions = ['Routed', 'ServiceResolved', 'TargetAvailable', 'ScalerReady'] as const;

type RouteContext = Omit<ReconcileContext<Reconcilable, (typeof routeConditions)[number]>, 'status'>;

export interface RouteTarget {
  readonly object: RouteObject;
  readonly route: Route;
  readonly backend: ResolvedBackend;
  /** The route's own workload, as it is named and as it was found. */
  readonly named: Workload | undefined;
  readonly workload: FoundWorkload | undefined;
}

const routed = { status: 'True', message: 'it has every host and path that it claims' } as const;

/** What the reconcilers of both kinds do with a route. Each step marks its own condition. */
export class RouteSteps {
  /** It has no scaler, as that depends on the data plane. */
  readonly base = new Base(undefined, {
    subject: 'the target',
    whilePaused: 'requests do not wake the target',
    withoutKeda: 'requests are served',
    wokenReason: 'TargetWoken',
  });
  readonly directory: RouteDirectory;
  readonly scaledObjects: ScaledObjectLookup;
  readonly #workloads: WorkloadFinder;
  readonly #tenants: TenantPolicy;

  constructor(directory: RouteDirectory, workloads: WorkloadFinder, tenants = new TenantPolicy()) {
    this.directory = directory;
    this.scaledObjects = new ScaledObjectLookup(directory);
    this.#workloads = workloads;
    this.#tenants = tenants;
  }

  /** Undefined when the object yields no route at all. Its children then stay as they are. */
  route(object: RouteObject, ctx: HTTPScaledObjectContext | InterceptorRouteContext): Route | undefined {
    if (!this.directory.synced) throw new CachePendingError('the routes are still being listed');
    const { route, problem: invalid } = readRoute(object);
    const problem = invalid ?? (route && this.directory.routes.conflictOf(route));
    ctx.conditions.mark('Routed', problem ? failed(problem.reason, problem.message) : routed);
    ctx.status.claims = route
      ? this.directory.routes.precedence.recordOf(route, Date.now())
      : (ctx.status.claims ?? []);
    if (route) return route;
    for (const type of ['ServiceResolved', 'TargetAvailable', 'ScalerReady'] as const)
      ctx.conditions.markUnknown(type, 'NotRouted', 'not checked until the spec is valid');
    return undefined;
  }

  async target(
    subject: Pick<RouteTarget, 'object' | 'route' | 'named'>,
    ctx: RouteContext,
  ): Promise<RouteTarget> {
    const { route, named } = subject;
    const backend = await this.#resolve(route, ctx);
    const { found, problem } = named ? await this.#workloads.find(route.namespace, named, ctx) : {};
    const mismatch =
      backend.state.status === 'True' && found && (await this.#mismatch(subject, backend, found, ctx));
    ctx.conditions.mark('ServiceResolved', mismatch || backend.state);
    const before = ctx.conditions.get('TargetAvailable');
    const state = problem ?? (await serviceHealth(backend.service, { workload: found, before }, ctx));
    ctx.conditions.mark('TargetAvailable', state);
    return { ...subject, backend, workload: found };
  }

  async #mismatch(
    { object, route }: Pick<RouteTarget, 'object' | 'route'>,
    { service }: ResolvedBackend,
    own: FoundWorkload,
    ctx: RouteContext,
  ): Promise<ConditionState | undefined> {
    const mismatch =
      selectorMismatch(object, service, [own]) &&
      selectorMismatch(object, service, [own, ...(await this.#alsoScaled(route, ctx))]);
    if (!service || !mismatch || route.kind !== 'InterceptorRoute') return mismatch;
    // This kind names no workload. Pointed at a Service that runs, it works whatever its ScaledObject still scales.
    const pods = await livePods(route.namespace, usersSelector(service), ctx.tracker);
    return pods.some(isReady) ? { ...mismatch, status: 'True' } : mismatch;
  }

  /** What the interceptors have found, unless the pods themselves fail. */
  markClosedPort(base: Base, { object, backend }: RouteTarget, ctx: RouteContext): void {
    const closed = closedPortState(backend.service, base.reportOn(object)?.closedPort);
    if (closed && ctx.conditions.get('TargetAvailable')?.status === 'True')
      ctx.conditions.mark('TargetAvailable', closed);
  }

  /** One route may wake several workloads, such as an app and its backend. `child` need not name the route yet. */
  async rescueWakes(base: Base, target: RouteTarget, ctx: RouteContext, child?: ScaledObject): Promise<void> {
    const { object, route, named, workload } = target;
    if (!base.reportOn(object)?.wakeUnanswered) return;
    const all = await this.scaledObjects.naming(route, ctx.tracker);
    const [[own = child], others] = partition(all, (each) => deepEqual(workloadOf(each), named));
    // A pause on an HTTPScaledObject may not have reached its ScaledObject yet.
    await base.rescueWake(workload, [own, object], ctx);
    for (const other of others) {
      const { found } = await this.#workloads.find(route.namespace, workloadOf(other), ctx);
      await base.rescueWake(found, [other], ctx);
    }
  }

  /** Having no ScaledObject is no failure: a route may front an app that never sleeps, and is made before its ScaledObject. */
  async followScaledObject(
    base: Base,
    target: RouteTarget,
    { theirs, address }: { readonly theirs: ScaledObject | undefined; readonly address: string },
    ctx: RouteContext,
  ): Promise<void> {
    if (!theirs) {
      const message = `no ScaledObject has a trigger that names this ${target.route.kind}, so requests do not scale the target`;
      return ctx.conditions.markTrue('ScalerReady', 'NotScaled', message);
    }
    await this.rescueWakes(base, target, ctx);
    this.markTheirScaler(base, target, { theirs, address }, ctx);
  }

  markTheirScaler(
    base: Base,
    { object }: RouteTarget,
    { theirs, address }: { readonly theirs: ScaledObject; readonly address: string },
    ctx: RouteContext,
  ): void {
    const heard = { report: base.reportOn(object), before: ctx.conditions.get('ScalerReady') };
    const wrong =
      !isPaused(theirs.metadata.annotations) &&
      wrongAddress({ scaledObject: theirs, address, ...heard }, ctx);
    if (wrong) ctx.conditions.mark('ScalerReady', wrong);
    else base.markScaler(object, theirs, ctx);
  }

  /** On a standby, so that its /routing_table has the ports too. */
  async observe(object: RouteObject, ctx: ObserveContext): Promise<void> {
    const { route } = readRoute(object);
    if (route && typeof route.target.port === 'string') await this.#resolve(route, ctx);
  }

  async #alsoScaled(route: Route, ctx: RouteContext): Promise<FoundWorkload[]> {
    const naming = (await ctx.tracker.served(ScaledObject))
      ? await this.scaledObjects.naming(route, ctx.tracker)
      : [];
    const lookups = naming.map((one) => this.#workloads.find(route.namespace, workloadOf(one), ctx));
    return (await Promise.all(lookups)).flatMap(({ found }) => found ?? []);
  }

  async #resolve(route: Route, { tracker }: ObserveContext): Promise<ResolvedBackend> {
    const backend = await resolveBackends(route, tracker, this.#tenants);
    this.directory.notePort(route, typeof route.target.port === 'string' ? backend.port : undefined);
    return backend;
  }
}
