import { ScaledObject } from '../../../../pkg/base/keda/kinds.ts';
import { tableTest } from '../../../../pkg/framework/testing/index.ts';
import {
  alsoOn,
  conditions,
  controllersFor,
  deployment,
  fails,
  handWritten,
  pod,
  route,
  rows,
  service,
  woken,
} from './world.ts';

const theirs = handWritten({ interceptorRoute: 'web' });
const world = [route(), service(), deployment(), theirs];
const scalingAnother = [route(), service(), deployment(0, {}, { app: 'former' }), theirs];
const follower = (name, annotations = {}) => alsoOn({ interceptorRoute: 'web' }, name, annotations);

describe('the InterceptorRoute reconciler', () => {
  tableTest(
    (row) => controllersFor(row).interceptorRoute,
    rows([
      { name: 'leaves a converged route alone, with no finalizer', objects: world },
      {
        name: 'is Ready with no ScaledObject, and remembers the workload for a while',
        objects: [route(), service(), handWritten({ httpScaledObject: 'web' })],
        wantConditions: { ScalerReady: 'True NotScaled' },
        wantRequeueAfterMs: 60_000,
      },
      {
        name: 'then forgets it',
        objects: [route(), service()],
        persistedFor: { 'not scaled': 60_000 },
        wantConditions: { ScalerReady: 'True NotScaled' },
        wantStatus: { targetWorkload: undefined },
      },
      {
        name: 'waits for KEDA to accept a new ScaledObject',
        objects: [
          route({ status: { conditions: conditions({ ScalerReady: 'True NotScaled' }) } }),
          service(),
          deployment(),
          { ...theirs, status: {} },
        ],
        wantConditions: { ScalerReady: 'Unknown ScaledObjectPending', Ready: 'Unknown ScaledObjectPending' },
        wantRequeueAfterMs: true,
      },
      {
        name: "reports the ScaledObject's missing target",
        objects: [route(), service(), theirs],
        ...fails('TargetAvailable', 'TargetNotFound'),
      },
      {
        name: 'names the workload behind its Service, though another ScaledObject comes first by name',
        objects: [...world, ...follower('api')],
      },
      {
        name: 'is not Ready when requests would wake one app and wait for another',
        objects: scalingAnother,
        ...fails('ServiceResolved', 'SelectorMismatch'),
      },
      {
        name: 'stays Ready, and says so, when that other app is running',
        objects: [...scalingAnother, pod('web-1', { conditions: [{ type: 'Ready', status: 'True' }] })],
        wantConditions: { ServiceResolved: 'True SelectorMismatch' },
      },
      {
        name: 'reports being shadowed',
        objects: [...world, route({ metadata: { name: 'zzz' } })],
        ...fails('Routed', 'Shadowed', /shop\/zzz comes first for any host and path \//),
      },
      {
        name: 'wakes the workload that it remembers when KEDA is gone',
        objects: [route(), service(), deployment()],
        notServed: [ScaledObject],
        wantPatches: [woken],
        ...fails('ScalerReady', 'KedaNotInstalled', /./, ['Warning TargetWoken']),
      },
      {
        name: 'wakes the workload when KEDA leaves a wake unanswered',
        objects: world,
        report: { wakeUnanswered: true },
        wantPatches: [woken],
        ...fails('ScalerReady', 'KedaNotResponding', /./, ['Warning TargetWoken']),
      },
      {
        name: 'wakes the other workloads on the route too, but for a paused one',
        objects: [
          route(),
          service(),
          deployment(),
          theirs,
          ...follower('db'),
          ...follower('resting', { 'autoscaling.keda.sh/paused': 'true' }),
        ],
        report: { wakeUnanswered: true },
        wantPatches: [woken, { ...woken, target: 'Deployment shop/db' }],
        ...fails('ScalerReady', 'KedaNotResponding', /./, ['Warning TargetWoken', 'Warning TargetWoken']),
      },
    ]),
  );
});
