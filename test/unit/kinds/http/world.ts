import merge from 'lodash/merge.js';
import { NEVER, of } from 'rxjs';
import { HTTPScaledObject } from '../../../../pkg/generated/http-scaled-object.ts';
import { InterceptorRoute } from '../../../../pkg/generated/interceptor-route.ts';
import { Deployment, Pod, Service } from '../../../../pkg/framework/kube/kinds.ts';
import { ScalerWatch } from '../../../../pkg/base/reports/scaler-watch.ts';
import { RouteSteps } from '../../../../pkg/kinds/http/route-steps.ts';
import { routeControllers } from '../../../../pkg/kinds/http/controllers.ts';
import { DedicatedPlane, sharedPlane } from '../../../../pkg/kinds/http/data-plane/planes.ts';
import { RouteDirectory } from '../../../../pkg/kinds/http/routing/directory.ts';
import { trimPod } from '../../../../pkg/base/workload/pods.ts';
import { withRouteLabels } from '../../../../pkg/kinds/http/keda/lookup.ts';
import { makeAppScaledObject } from '../../../../pkg/kinds/http/keda/scaled-object.ts';
import { WorkloadFinder } from '../../../../pkg/base/workload/finder.ts';
import { ScaledObject } from '../../../../pkg/base/keda/kinds.ts';
import { readRoute } from '../../../../pkg/contract/routes/read.ts';
import { RouteTable } from '../../../../pkg/contract/routes/table.ts';
import { TenantPolicy } from '../../../../pkg/tenancy/policy.ts';
import { converged, patched, stored } from '../../../../pkg/framework/testing/index.ts';

export const scalerAddress = 'scaler:9090';
export const settings = { image: 'ebbtide' };
const metadata = { namespace: 'shop', name: 'web' };

/** The three controllers. A row's `report` is the scaler's on its first object, and `resources` is discovery's answer. */
export function controllersFor(row) {
  const { objects, report, tenants, resources = [], synced = true } = row;
  const routes = new RouteTable();
  for (const object of objects.filter(({ apiVersion }) => apiVersion.startsWith('http.keda.sh'))) {
    const { route } = readRoute(object);
    if (route) routes.set(route.kind, route.key, route);
  }
  const [{ kind, metadata: subject }] = objects;
  const targets = new Map(report ? [[subject.uid, { kind, ...subject, kedaHeard: true, ...report }]] : []);
  const reports = {
    view: () => ({ reachable: true, targets, kedaSilent: false }),
    changes$: of('all'),
  } as never;
  const scaler = new ScalerWatch(reports, kind);
  scaler.triggers$.subscribe();
  const source = { routes, synced, changes$: NEVER };
  return routeControllers({
    source,
    scopes: [],
    steps: new RouteSteps(
      new RouteDirectory(source),
      new WorkloadFinder({ resources: async () => resources }),
      new TenantPolicy(tenants),
    ),
    shared: sharedPlane(scaler, scalerAddress),
    dedicated: new DedicatedPlane({
      adapter: settings,
      clusterDomain: 'cluster.local',
      connectScaler: () => reports,
    }),
    routeScaler: scaler,
  });
}

/** All True, but for `states` such as `{ Ready: 'False Shadowed' }`. */
export function conditions(states = {}) {
  const types = {
    Ready: '',
    Routed: '',
    ScalerReady: '',
    ServiceResolved: '',
    TargetAvailable: '',
    ...states,
  };
  return Object.entries(types)
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .map(([type, state]) => {
      const [status, reason] = (state || 'True Reconciled').split(' ');
      return {
        type,
        status,
        reason,
        message: type === 'Routed' && status === 'True' ? 'it has every host and path that it claims' : '',
        lastTransitionTime: '2020-01-01T00:00:00Z',
        observedGeneration: 1,
      };
    });
}

export const app = (...overrides) =>
  stored(
    HTTPScaledObject,
    merge(
      {
        metadata: { ...metadata, finalizers: ['httpscaledobject.http.keda.sh'] },
        spec: { scaleTargetRef: { name: 'web', service: 'web', port: 80 } },
        status: {
          claims: [],
          targetService: 'web:80',
          targetWorkload: 'apps/v1/Deployment/web',
          conditions: conditions(),
        },
      },
      ...overrides,
    ),
  );

export const route = (...overrides) =>
  stored(
    InterceptorRoute,
    merge(
      {
        metadata: { ...metadata },
        spec: {
          target: { service: 'web', port: 80 },
          rules: [{}],
          scalingMetric: { concurrency: { targetValue: 5 } },
        },
        status: { claims: [], targetWorkload: 'apps/v1/Deployment/web', conditions: conditions() },
      },
      ...overrides,
    ),
  );

export const service = (spec = {}) =>
  stored(Service, { metadata, spec: { selector: { app: 'web' }, ports: [{ port: 80 }], ...spec } });

export const deployment = (replicas = 0, status = {}, labels?) =>
  stored(Deployment, {
    metadata,
    spec: { replicas, ...(labels && { template: { metadata: { labels } } }) },
    status,
  } as never);

export const pod = (name, status) =>
  trimPod(stored(Pod, { metadata: { ...metadata, name, labels: { app: 'web' } }, status }));

const accepted = { status: { conditions: [{ type: 'Ready', status: 'True' }] } };

/** The child of `owner` as the cache holds it, once KEDA has accepted it. */
export function scaledObject(owner = app(), address = scalerAddress) {
  const desired = makeAppScaledObject(owner, readRoute(owner).route as never, address);
  return withRouteLabels(
    patched(converged(ScaledObject, desired, owner, { blockOwnerDeletion: false }), accepted),
  );
}

export const handWritten = (trigger, overrides = {}) =>
  withRouteLabels(
    stored(
      ScaledObject,
      merge(
        {
          metadata: { ...metadata, name: 'by-hand' },
          spec: { scaleTargetRef: { name: 'web' }, triggers: [{ type: 'external-push', metadata: trigger }] },
        },
        accepted,
        overrides,
      ),
    ),
  );

/** Another sleeping workload, with a ScaledObject of the same name. */
export const alsoOn = (trigger, name, annotations = {}) => [
  handWritten(trigger, { metadata: { name, annotations }, spec: { scaleTargetRef: { name } } }),
  stored(Deployment, { metadata: { ...metadata, name }, spec: { replicas: 0 } } as never),
];

/** These kinds keep the generation on each condition. */
export const rows = (list) =>
  list.map((row) =>
    (row.wantConditions ?? row.wantStatus)
      ? { ...row, wantStatus: { observedGeneration: undefined, ...row.wantStatus } }
      : row,
  );

/** A row's expectations when `type` turns False, and Ready with it. `events` come before the warning. */
export const fails = (type, reason, message = /./, events: string[] = []) => ({
  wantConditions: { [type]: new RegExp(`^False ${reason}: .*${message.source}`), Ready: `False ${reason}` },
  wantEvents: [...events, `Warning ${reason}`],
});

export const woken = {
  target: 'Deployment shop/web',
  subresource: 'scale',
  patch: { spec: { replicas: 1 } },
};
