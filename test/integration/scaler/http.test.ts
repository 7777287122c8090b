import { status } from '@grpc/grpc-js';
import { expect } from 'chai';
import { HTTPScaledObject } from '../../../pkg/generated/http-scaled-object.ts';
import { createLogger } from '../../../pkg/framework/runtime/log.ts';
import { connectScalerReports } from '../../../pkg/base/reports/report-client.ts';
import { startApiServer } from '../../../pkg/framework/testing/api-server.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';
import { ScaledObject } from '../../keda-stand-in/scaled-object.ts';
import { connectScaler } from '../../keda-stand-in/scaler-client.ts';
import { runKedaStandIn } from '../../keda-stand-in/stand-in.ts';
import { eventually } from '../../support/eventually.ts';
import { createApp, startInterceptor } from './http-world.ts';
import { reflectedClient } from './reflected-client.ts';
import { grant, installDefinitions, prepareCluster, startScaler } from './world.ts';

const log = createLogger('test', 'silent');
const becomes = (read, want) => eventually(async () => expect(await read()).to.eql(want));
const refusal = (call) => call.catch((error) => error);
const warningsOf = ({ output }) => output.split('\n').filter((line) => /"(warn|error)"/.test(line));

describe('the scaler for HTTP, on a real API server with real interceptors', function () {
  this.timeout(120_000);
  const cleanups = [];
  // KEDA and the controller talk to the follower, so every answer has been forwarded.
  let world, leader, follower, keda, reports, first, second, metricsPort;

  const valuesOf = async (subject, metric = '') =>
    (await keda.metrics(subject, metric)).map(({ value }) => value);
  const scalerAt = (address) => {
    const scaler = connectScaler(address);
    cleanups.push(() => scaler.close());
    return scaler;
  };
  const reportsOf = ({ address }) => {
    const client = connectScalerReports(address, log);
    const following = client.changes$.subscribe();
    cleanups.push(() => following.unsubscribe());
    return ({ metadata }) => client.view().targets?.get(metadata.uid);
  };
  const polledOnce = ({ metadata }) =>
    becomes(
      async () =>
        (await world.client.get(ScaledObject, metadata)).status.conditions.some(
          ({ type, status }) => type === 'Active' && status === 'False',
        ),
      true,
    );

  before(async () => {
    const api = await startApiServer({ users: ['scaler', 'tenant'] });
    cleanups.push(() => api.stop());
    world = { api, client: api.client, cleanups };
    await prepareCluster(api.client);
    [metricsPort] = await freePorts(1);
    leader = await startScaler(world, 'one', { env: { OTEL_PROM_EXPORTER_PORT: metricsPort } });
  });

  after(async () => {
    for (const cleanup of cleanups.toReversed()) await cleanup();
  });

  it('is healthy over gRPC with no CRD and no interceptor', async () => {
    const call = await reflectedClient(leader.address, 'grpc.health.v1.Health', cleanups);
    for (const service of ['', 'liveness', 'readiness']) {
      expect(await call('Check', { service })).to.eql({ status: 'SERVING' });
    }
    expect((await refusal(call('Check', { service: 'other' }))).code).to.equal(status.NOT_FOUND);
    expect(warningsOf(leader)).to.eql([]);
  });

  it("answers for the interceptors' own load when they serve only ScaledWorkloads", async () => {
    const args = ['--disable-kinds=HTTPScaledObject,InterceptorRoute', '--namespace=shop'];
    const scaler = await startScaler(world, 'alone', { user: 'admin', args });
    const settings = { interceptorTargetPendingRequests: '200' };
    const specs = () => scalerAt(scaler.address).metricSpecs({ namespace: 'shop', name: 'total', settings });
    await becomes(specs, [{ name: 'http-shop_002Ftotal', value: 200 }]);
    expect(await scaler.kill('SIGTERM')).to.equal(0);
  });

  describe('once the CRDs are installed', () => {
    before(async () => {
      await installDefinitions(
        world.client,
        'config/crds/httpscaledobjects.yaml',
        'config/crds/interceptorroutes.yaml',
        'test/keda-stand-in/crd.yaml',
      );
      [follower, first, second] = await Promise.all([
        startScaler(world, 'two'),
        startInterceptor(world, 'first'),
        startInterceptor(world, 'second'),
      ]);
      keda = scalerAt(follower.address);
      reports = reportsOf(follower);
      const stop = new AbortController();
      const standIn = runKedaStandIn({ client: world.client, log, hpaTickMs: 300 }, stop.signal);
      cleanups.push(() => (stop.abort(), standIn));
    });

    it('wakes an HTTPScaledObject by a push, and scales it out on the sum of both interceptors', async () => {
      const app = await createApp(world, 'web');
      const route = await app.httpScaledObject({ scalingMetric: { concurrency: { targetValue: 2 } } });
      await eventually(() =>
        expect(reports(route)).to.include({ kind: 'HTTPScaledObject', kedaHeard: false }),
      );
      await polledOnce(await app.scaledObject({ scalerAddress: follower.address, httpScaledObject: 'web' }));
      expect(await app.replicas()).to.equal(0);

      const one = await second.send(app);
      await becomes(app.replicas, 1);
      const more = await first.send(app, 5);
      await becomes(app.replicas, 3);
      const call = await reflectedClient(follower.address, 'externalscaler.ExternalScaler', cleanups);
      const scaledObjectRef = {
        namespace: 'shop',
        name: 'web',
        scalerMetadata: [{ key: 'httpScaledObject', value: 'web' }],
      };
      const metricName = 'http-shop_002Fweb';
      expect(await call('GetMetricSpec', scaledObjectRef)).to.eql({
        metricSpecs: [{ metricName, targetSize: 2, targetSizeFloat: 2 }],
      });
      expect(await call('GetMetrics', { scaledObjectRef })).to.eql({
        metricValues: [{ metricName, metricValue: 6, metricValueFloat: 6 }],
      });
      expect(reports(route)).to.include({ kedaHeard: true, wakeUnanswered: false });
      for (const requests of [one, more]) requests.end();
    });

    it('gives a running workload a whole cooldown under a new ScaledObject, and wakes no sleeping one', async () => {
      const scale = async (name, replicas, spec) => {
        const app = await createApp(world, name, { replicas });
        const route = await app.interceptorRoute();
        await eventually(() => expect(reports(route)).to.include({ kind: 'InterceptorRoute' }));
        const settings = { scalerAddress: follower.address, interceptorRoute: name };
        await polledOnce(await app.scaledObject(settings, { pollingInterval: 1, ...spec }));
        return app;
      };
      // This one shows that the cooldown ends, and that the scaler has listened for long enough to see idleness.
      await becomes((await scale('brief', 1, { cooldownPeriod: 1 })).replicas, 0);
      const apps = [await scale('live', 1), await scale('dormant', 0)];
      expect(await Promise.all(apps.map((app) => app.replicas()))).to.eql([1, 0]);
    });

    for (const [kind, title] of [
      ['StatefulSet', 'another kind of workload'],
      ['ReplicaSet', 'a workload that the scaler may not read'],
    ]) {
      it(`wakes ${title} on a request that a placeholder answered at once`, async () => {
        const app = await createApp(world, kind.toLowerCase(), { kind });
        const route = await app.interceptorRoute({
          coldStart: { placeholder: { response: { statusCode: 202 } } },
        });
        await eventually(() => expect(reports(route)).to.include({ kind: 'InterceptorRoute' }));
        await polledOnce(
          await app.scaledObject({ scalerAddress: follower.address, interceptorRoute: app.name }),
        );
        expect(await (await first.send(app)).statuses).to.eql([202]);
        await becomes(app.replicas, 1);
      });
    }

    it("serves both of an InterceptorRoute's metrics, by name", async () => {
      const app = await createApp(world, 'both');
      const scalingMetric = { concurrency: { targetValue: 7 }, requestRate: { targetValue: 9 } };
      await app.interceptorRoute({ scalingMetric });
      const subject = app.subject({ interceptorRoute: 'both' });
      expect(await keda.metricSpecs(subject)).to.eql([
        { name: 'http_both_concurrency', value: 7 },
        { name: 'http_both_rate', value: 9 },
      ]);
      await becomes(() => valuesOf(subject), [0, 0]);
      const requests = await first.send(app, 3);
      await becomes(() => valuesOf(subject, 'http_both_concurrency'), [3]);
      expect((await valuesOf(subject, 'http_both_rate'))[0])
        .to.be.above(0)
        .and.at.most(3);
      requests.end();
    });

    it('understands the old metadata keys, in their own namespace only', async () => {
      const app = await createApp(world, 'old');
      await app.httpScaledObject({ targetPendingRequests: 12 });
      expect(await keda.metricSpecs(app.subject({ hosts: 'old.example', pathPrefixes: '' }))).to.eql([
        { name: 'http-shop_002Fold', value: 12 },
      ]);
      const byHost = { namespace: 'shop', name: 'anything', settings: { host: 'old.example' } };
      expect(await keda.metricSpecs(byHost)).to.eql([{ name: 'old.example', value: 12 }]);
      expect((await refusal(keda.isActive({ ...byHost, namespace: 'other' }))).code).to.equal(
        status.NOT_FOUND,
      );
      const unnamed = await refusal(keda.metricSpecs(app.subject({})));
      expect(unnamed.code).to.equal(status.INVALID_ARGUMENT);
      expect(unnamed.details).to.contain('interceptorRoute');
    });

    it("counts a draining interceptor until it ends, in the interceptors' own load too", async () => {
      const app = await createApp(world, 'draining');
      await app.interceptorRoute();
      const total = {
        namespace: 'default',
        name: 'interceptor',
        settings: { interceptorTargetPendingRequests: '200' },
      };
      const [staying, leaving] = [await first.send(app, 2), await second.send(app, 3)];
      // A request that is still on its way would find the port closed.
      await becomes(() => valuesOf(total), [5]);
      const exited = second.kill('SIGTERM');
      await becomes(second.ready, false);
      await second.list({ ready: false, serving: false, terminating: true });
      await becomes(() => valuesOf(app.subject({ interceptorRoute: 'draining' })), [5]);
      await becomes(() => valuesOf(total), [5]);
      expect(await keda.metricSpecs(total)).to.eql([{ name: 'http-default_002Finterceptor', value: 200 }]);
      expect((await refusal(keda.metrics({ ...total, namespace: 'shop' }))).code).to.equal(
        status.INVALID_ARGUMENT,
      );

      leaving.end();
      await exited;
      await becomes(() => valuesOf(total), [2]);
      staying.end();
    });

    it('gives an app a scaler of its own, with rights in its namespace only', async () => {
      const app = await createApp(world, 'own');
      const route = await app.httpScaledObject({}, { 'ebbtide.dev/data-plane': 'dedicated' });
      const resources = ['httpscaledobjects', 'scaledobjects', 'endpointslices', 'deployments'];
      await grant(world.client, 'tenant', 'shop', [
        { apiGroups: ['*'], resources, verbs: ['list', 'watch'] },
      ]);
      const env = { KEDA_HTTP_WATCH_NAMESPACE: 'shop', KEDA_HTTP_WATCH_NAME: 'own' };
      const [own, interceptor] = await Promise.all([
        startScaler(world, 'own', {
          user: 'tenant',
          args: ['--namespace=shop', '--dedicated=own'],
          env: { KEDA_HTTP_SCALER_TARGET_ADMIN_SERVICE: 'own-admin' },
        }),
        startInterceptor(world, 'own', { namespace: 'shop', service: 'own-admin', env }),
      ]);
      const ownReports = reportsOf(own);
      await polledOnce(await app.scaledObject({ scalerAddress: own.address, httpScaledObject: 'own' }));
      const requests = await interceptor.send(app);
      await becomes(app.replicas, 1);
      requests.end();

      await eventually(() => expect(ownReports(route)).to.include({ kedaHeard: true }));
      expect(reports(route)).to.equal(undefined);
      const refusals = await Promise.all([
        refusal(keda.isActive(app.subject({ httpScaledObject: 'own' }))),
        refusal(scalerAt(own.address).isActive(app.subject({ httpScaledObject: 'web' }))),
      ]);
      expect(refusals.map(({ code }) => code)).to.eql([status.NOT_FOUND, status.NOT_FOUND]);
      expect(warningsOf(own)).to.eql([]);
      expect(await own.kill('SIGTERM')).to.equal(0);
    });

    describe('when the load cannot be known', () => {
      let running, sleeping, route;
      const answers = () =>
        Promise.all(
          [running, sleeping].map(async (subject) => [
            await keda.isActive(subject),
            ...(await valuesOf(subject)),
          ]),
        );
      const standstill = [
        [true, 300],
        [false, 0],
      ];

      before(async () => {
        const apps = [await createApp(world, 'running', { replicas: 3 }), await createApp(world, 'sleeping')];
        for (const app of apps) route = await app.httpScaledObject();
        [running, sleeping] = apps.map((app) => app.subject({ httpScaledObject: app.name }));
        await becomes(() => valuesOf(running), [0]);
      });

      it("holds every size while an interceptor is dead, and shows it in the add-on's metrics", async () => {
        await first.kill('SIGKILL');
        await becomes(answers, standstill);
        const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
        expect(metrics)
          .to.contain('scaler_pinger_endpoints 2\n')
          .and.contain('scaler_pinger_unreachable_pods 1\n');
        expect(metrics).to.match(/scaler_pinger_fetch_duration_seconds_count [1-9]/);
        await first.unlist();
        await startInterceptor(world, 'third');
        await becomes(() => valuesOf(running), [0]);
      });

      it('holds every size while the leader is away, and keeps apps awake once it is back', async () => {
        await leader.kill('SIGKILL');
        expect(await answers()).to.eql(standstill);
        leader = await startScaler(world, 'one', { ports: leader.ports });
        await becomes(answers, [
          [true, 0],
          [false, 0],
        ]);
      });

      it('forgets a deleted route, and stops cleanly', async () => {
        await eventually(() => expect(reports(route)).to.be.an('object'));
        await world.client.delete(HTTPScaledObject, route.metadata);
        await becomes(() => reports(route), undefined);
        expect(await leader.kill('SIGTERM')).to.equal(0);
      });
    });
  });
});
