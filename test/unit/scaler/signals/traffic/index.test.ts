import { expect } from 'chai';
import { Registry } from 'prom-client';
import { BehaviorSubject, Subject } from 'rxjs';
import { dependenciesSource } from '../../../../../pkg/scaler/signals/dependencies/index.ts';
import { TrafficMetrics } from '../../../../../pkg/scaler/signals/traffic/metrics.ts';
import { sharingTraffic } from '../../../../../pkg/scaler/signals/traffic/index.ts';
import { demandMetric } from '../../../../../pkg/contract/scale-spec.ts';
import { unansweredAfterMs } from '../../../../../pkg/scaler/engine/keda-link.ts';
import { ScalerMetrics } from '../../../../../pkg/scaler/history/metrics.ts';
import { Leader } from '../../../../../pkg/scaler/engine/leader.ts';
import { unreachableAfterMs } from '../../../../../pkg/scaler/signals/streams/pod-listener.ts';
import { useFakeClock } from '../../../../support/clock.ts';
import { FakeAdapters, log, pod } from '../../fakes.ts';
import { trafficKinds } from '../../../../support/traffic-kinds.ts';

const concurrency = { targetValue: 10 };
const requestRate = { targetValue: 5, windowMs: 60_000, granularityMs: 1000 };
const wholePollMs = 17_000;
const ref = (name = 'web', route = 'web') => ({
  namespace: 'shop',
  name,
  metadata: { interceptorRoute: route },
});
const follower = (replicas, fields) => ({
  scaledObject: 'web',
  replicas,
  pollingIntervalMs: 15_000,
  paused: false,
  averaged: true,
  ...fields,
});

const kinds = trafficKinds();
const kindNamed = (name) => kinds.find(({ kind }) => kind.kind === name);

describe('an HTTP route in the scaler', () => {
  const tick = useFakeClock(async () => {
    subscriptions.forEach((one) => one.unsubscribe());
    await leader.stop();
    await tick();
    expect(tick.pending(), 'timers left behind').to.equal(0);
  });
  let specs,
    changes$,
    interceptors,
    pods$,
    registry,
    leader,
    subscriptions,
    pushes,
    reports,
    raises,
    forecasts;

  function setRoute(workloads, { name = 'web', metrics = { concurrency }, kind = 'InterceptorRoute' } = {}) {
    const metadata = { namespace: 'shop', name, uid: name };
    const { signals, limits = {} } = kindNamed(kind).scaleSpec({ metadata, facts: { metrics } });
    specs.set(name, { kind, ...metadata, signals, limits, metrics, workloads, pods: [] });
    changes$.next(name);
  }

  function listen(subject) {
    const heard = [];
    subscriptions.push(leader.wakes(subject).subscribe(() => heard.push(performance.now())));
    return heard;
  }

  function say(host, concurrency, requests, fields) {
    interceptors.say(host, { routes: { 'shop/web': { concurrency, requests } }, concurrency, ...fields });
    return tick();
  }

  const active = (subject = ref()) => leader.isActive(subject);
  const values = async (subject = ref()) => (await leader.metrics(subject, '')).map(({ value }) => value);
  const failure = (promise) =>
    promise.then(
      () => 'no error',
      ({ message }) => message,
    );

  /** Two interceptors, and a leader that has only just started. */
  async function start(followers, fields, heard = ['a', 'b']) {
    [specs, changes$, registry, reports] = [new Map(), new Subject(), new Registry(), []];
    interceptors = new FakeAdapters({ routes: {}, concurrency: 0, draining: false });
    for (const host of heard) interceptors.say(host);
    [raises, forecasts] = [[], new Map()];
    pods$ = new BehaviorSubject([pod('a'), pod('b')]);
    const { loadStream } = interceptors;
    const traffic = sharingTraffic({
      interceptors$: pods$,
      loadStream,
      sendForecasts: async ({ host }, body) => void forecasts.set(host, JSON.parse(body)),
      metrics: new TrafficMetrics(registry),
      log,
    });
    const catalog = {
      changes$,
      keys: () => [],
      isTooNew: async ({ name }) => name === 'too-new',
      get: (key) => specs.get(key),
      metricsFor(subject, metricName) {
        const { kind, name, metrics } = specs.get(subject.metadata.interceptorRoute);
        if (!metrics) return [demandMetric];
        return kindNamed(kind).metrics({ metadata: { name }, facts: { metrics } }, subject, metricName);
      },
      keyFor: ({ metadata }) => metadata.interceptorRoute,
    };
    leader = new Leader({
      catalog,
      sources: { traffic, dependencies: dependenciesSource({}) },
      writeScale: async (_workload, replicas) => (raises.push(replicas), 'written'),
      metrics: new ScalerMetrics(registry),
      log,
    });
    subscriptions = [leader.reports$.subscribe(({ changed }) => reports.push(...changed))];
    setRoute(followers, fields);
    pushes = listen(ref());
    await tick();
  }

  async function settled(followers, fields) {
    await start(followers, fields);
    await tick(120_000);
  }

  it('adds up loads that count as demand, each in replicas', async () => {
    await settled([follower(1)]);
    const port = (id, targetValue) => ({
      type: 'traffic',
      id,
      loadKey: id,
      asDemand: true,
      targets: { concurrency: { targetValue } },
    });
    specs.set('web', {
      ...specs.get('web'),
      metrics: undefined,
      signals: [port('http', 10), port('grpc', 2)],
    });
    changes$.next('web');
    const routes = { http: { concurrency: 5, requests: 5 }, grpc: { concurrency: 6, requests: 6 } };
    await say('a', 11, 11, { routes });
    expect(await values()).to.eql([3.5]);
  });

  describe('waking', () => {
    it('pushes the moment any interceptor has a request, until there is a replica', async () => {
      await settled([follower(0)]);
      expect([await active(), pushes.length]).to.eql([false, 0]);
      await say('b', 1, 1);
      expect([await active(), pushes]).to.eql([true, [performance.now()]]);
      await tick(1500);
      setRoute([follower(1)]);
      await say('b', 9, 30);
      await tick(60_000);
      expect(pushes).to.have.length(3);
    });

    it('pushes for a request that was over before it was reported', async () => {
      await settled([follower(0)]);
      await say('a', 0, 1);
      expect(pushes).to.have.length(1);
    });

    it('pushes at once, and again soon, when the workload goes to zero under a request', async () => {
      await settled([follower(1)]);
      await say('a', 1, 1);
      expect(pushes).to.have.length(0);
      setRoute([follower(0)]);
      await tick(30);
      expect(pushes).to.have.length(3);
    });

    it('pushes for a request that an interceptor had before the route was known here', async () => {
      await settled([follower(0)]);
      const early = listen(ref('web', 'new'));
      interceptors.say('a', { routes: { 'shop/new': { concurrency: 0, requests: 1 } } });
      await tick();
      setRoute([follower(0)], { name: 'new' });
      expect([early.length, pushes.length]).to.eql([1, 0]);
    });

    it('tells only the ScaledObjects that are at zero and not paused', async () => {
      await settled([
        follower(1),
        follower(0, { scaledObject: 'db' }),
        follower(0, { scaledObject: 'off', paused: true }),
      ]);
      const [db, off] = [listen(ref('db')), listen(ref('off'))];
      await say('a', 0, 1);
      expect([pushes.length, db.length, off.length]).to.eql([0, 1, 0]);
      await tick(wholePollMs);
      await active();
      expect([await active(), await active(ref('db'))]).to.eql([false, true]);
    });

    it('pushes once per quiet spell when the replicas cannot be read', async () => {
      await settled([follower(undefined)]);
      for (const requests of [1, 2, 3]) await say('a', 0, requests);
      await tick(60_000);
      expect(pushes).to.have.length(1);
      await say('a', 0, 4);
      expect(pushes).to.have.length(2);
    });

    it('reports a wake that KEDA leaves unanswered, however short the request was', async () => {
      await settled([follower(0, { scaledObject: undefined })]);
      await say('a', 0, 1);
      await say('a', 0, 0);
      await tick(unansweredAfterMs - 1);
      expect(reports.at(-1)).to.include({ kind: 'InterceptorRoute', wakeUnanswered: false, kedaHeard: true });
      await tick(1);
      expect(reports.at(-1)).to.include({ wakeUnanswered: true, kedaHeard: false });
      setRoute([follower(1, { scaledObject: undefined })]);
      expect(reports.at(-1)).to.include({ wakeUnanswered: false, kedaHeard: false });
    });
  });

  describe('activity', () => {
    it('lasts a whole poll after the shortest request, whoever asks in between', async () => {
      await settled([follower(1)]);
      expect(await active()).to.equal(false);
      await say('a', 0, 1);
      await active();
      await tick(10_000);
      await say('a', 0, 0);
      await tick(5000);
      expect(await active()).to.equal(true);
      await tick(2000);
      expect(await active()).to.equal(false);
    });

    it('lasts while a request is open, and a whole poll after it', async () => {
      await settled([follower(1)]);
      await say('a', 1, 1);
      await active();
      await tick(600_000);
      expect(await active()).to.equal(true);
      await say('a', 0, 1);
      await active();
      await tick(15_000);
      expect(await active()).to.equal(true);
    });
  });

  describe('load', () => {
    it('is summed over interceptors, and a draining one counts until it is gone', async () => {
      await settled([follower(5)]);
      await say('a', 3, 3);
      await say('b', 4, 4, { draining: true });
      pods$.next([pod('a'), pod('b', { running: false })]);
      expect(await values()).to.eql([7]);
      interceptors.kill('b');
      await tick();
      expect(await values()).to.eql([3]);
    });

    it('has a rate made of each increase, through resets and broken streams', async () => {
      await settled([follower(1)], { metrics: { requestRate } });
      await say('a', 0, 120);
      await say('b', 0, 60);
      await say('b', 0, 30);
      interceptors.kill('a');
      await say('a', 0, 210);
      await tick(1000);
      expect(await values()).to.eql([5]);
    });

    it('rounds the rate of an HTTPScaledObject up, and is active for the whole window', async () => {
      await settled([follower(1)], { kind: 'HTTPScaledObject', metrics: { requestRate } });
      await say('a', 0, 1);
      await active();
      await tick(59_000);
      expect([await values(), await active()]).to.eql([[1], true]);
      await tick(2000);
      expect([await values(), await active()]).to.eql([[0], false]);
    });

    it('does not take the count of a newly heard interceptor for a burst', async () => {
      await settled([follower(1)], { metrics: { requestRate } });
      await say('c', 0, 1_000_000);
      pods$.next([pod('a'), pod('b'), pod('c')]);
      await tick();
      expect([await values(), await active()]).to.eql([[0], true]);
    });

    it('is the total of all routes for the interceptors themselves, which have no report', async () => {
      await settled([follower(1)]);
      setRoute([], { name: 'all', kind: 'Interceptors' });
      interceptors.say('a', { concurrency: 150 });
      await say('b', 70, 70);
      expect(await values(ref('any', 'all'))).to.eql([220]);
      expect(reports.map(({ name }) => name)).not.to.include('all');
    });

    it('costs idle routes no timer and no report after the first', async () => {
      await settled([follower(1)]);
      const timers = tick.pending();
      for (let index = 0; index < 5000; index++) setRoute([follower(0)], { name: `idle-${index}` });
      const reported = reports.length;
      await say('a', 1, 1);
      await tick(120_000);
      expect([tick.pending(), reports.length]).to.eql([timers, reported]);
    });
  });

  describe('ahead of the HPA', () => {
    const metrics = [{ name: 'http_web_concurrency', measure: 'concurrency', target: 10 }];
    const raisable = { kind: {}, scaledObject: 'web', maxReplicas: 6, metrics };
    const sized = (replicas, readyReplicas) => [follower(replicas, { readyReplicas, raisable })];
    const load = (host, concurrency, requests, fields) =>
      say(host, concurrency, requests, { routes: { 'shop/web': { concurrency, requests, ...fields } } });

    async function quickBefore() {
      await settled(sized(1, 1));
      await active();
      await load('b', 0, 1, { durationMs: 2 });
    }

    it('gives a burst at a sleeping app its replicas the moment KEDA has woken it, and says so', async () => {
      await settled(sized(0, 0));
      await load('a', 60, 60, { held: 60 });
      expect([raises, pushes.length]).to.eql([[], 1]);
      setRoute(sized(1, 0));
      expect([raises, await values()]).to.eql([[6], [60]]);
      await tick(10);
      const told = { interceptors: 2, routes: { 'shop/web': { target: 10, pods: 6, mostPods: 6 } } };
      expect(Object.fromEntries(forecasts)).to.eql({ a: told, b: told });

      setRoute(sized(0, 0));
      await tick(10);
      expect(forecasts.get('a').routes).to.eql({});
    });

    for (const [title, perTick, expected] of [
      ['no pod to a trickle that piles up', 5, []],
      ['pods to a burst that is reported in parts', 15, [2, 3, 5, 6]],
    ] as const) {
      it(`gives ${title} at an app that has never answered`, async () => {
        await settled(sized(0, 0));
        await active();
        setRoute(sized(1, 0));
        for (let held = perTick; held <= 60; held += perTick) {
          await load('a', held, held, { held });
          await tick(250);
        }
        expect([raises, await values()]).to.eql([expected, [10 * (expected.at(-1) ?? 1)]]);
      });
    }

    it('needs a third of a second, and no further report, to see that a warm app has turned slow', async () => {
      await quickBefore();
      await load('a', 1, 1, { held: 1 });
      await load('a', 60, 60, { held: 45, ageMs: 0 });
      await tick(275);
      expect(raises).to.eql([]);
      await tick(50);
      expect(raises).to.eql([6]);
    });

    for (const [title, streams] of [
      ['whose end is reported only a tick later', 0],
      ['beside a stream that has been open for an hour', 1],
    ]) {
      it(`gives no pod to a spike of quick requests ${title}`, async () => {
        await quickBefore();
        const ageMs = streams * 3_600_000;
        await load('a', streams, 1, { held: 0, ageMs });
        await tick(5000);
        await load('a', 600, 600, { held: 585, ageMs: ageMs / 15 });
        await tick(250);
        await load('a', streams, 600, { held: 0, ageMs });
        await tick(5000);
        expect(raises).to.eql([]);
      });
    }

    it('shows the HPA all requests that wait for a running app whose pods have all failed', async () => {
      await quickBefore();
      setRoute(sized(1, 0));
      await load('a', 600, 600, { held: 600 });
      await tick(15_000);
      expect([raises, await values()]).to.eql([[], [600]]);
    });

    it('shows the HPA nothing of quick requests that pile up during a start, at any interceptor', async () => {
      await quickBefore();
      setRoute(sized(0, 0));
      await load('a', 600, 600, { held: 600 });
      setRoute(sized(1, 0));
      await tick(20_000);
      const seen = await values();
      setRoute(sized(1, 1));
      for (const open of [600, 400, 200]) {
        await load('a', open, 600, { held: open - 100, ageMs: 100 });
        await tick(250);
        seen.push(...(await values()));
      }
      await load('a', 0, 600);
      await tick(10_000);
      expect([raises, seen]).to.eql([[], [10, 10, 10, 10]]);
    });

    for (const [title, answered, expected] of [
      ['no pod while a first one works off', 60, []],
      ['pods when a first one answers none of', 0, [6]],
    ] as const) {
      it(`gives ${title} the requests that piled up`, async () => {
        await quickBefore();
        setRoute(sized(0, 0));
        await load('a', 600, 600, { held: 600 });
        setRoute(sized(1, 0));
        await tick(1000);
        setRoute(sized(1, 1));
        for (let step = 0; step <= 10; step++) {
          await load('a', 600 - step * answered, 600, { held: 0, ageMs: step * 250 });
          await tick(250);
        }
        expect(raises).to.eql([]);
        await tick(1000);
        expect([...new Set(raises)]).to.eql(expected);
      });
    }

    it('gives quick requests the replicas that they have needed for three seconds', async () => {
      await quickBefore();
      for (let line = 1; line <= 30; line++) {
        expect(raises).to.eql([]);
        await load('a', line % 2 ? 55 : 38, 500 * line, { held: 0, ageMs: 5, durationMs: 2 });
        await tick(100);
      }
      expect(raises).to.eql([4]);
    });
  });

  it('does not have a workload stopped under a ScaledObject that KEDA has seen first', async () => {
    await settled([]);
    expect(await active(ref('of-a-job'))).to.equal(false);
    expect(await failure(active(ref('too-new')))).to.include('not known yet');
    for (const replicas of [0, 1]) {
      setRoute([follower(replicas, { scaledObject: undefined })]);
      expect(await active(ref('too-new'))).to.equal(replicas > 0);
    }
  });

  describe('when the load is unknown', () => {
    it('scales nothing down for a poll, or a whole window, after starting', async () => {
      await start([follower(3)], { metrics: { concurrency, requestRate } });
      setRoute([follower(3)], { name: 'plain' });
      await tick(wholePollMs - 1);
      expect(await active(ref('web', 'plain'))).to.equal(true);
      await tick(1);
      expect([await active(ref('web', 'plain')), await active(), await values()]).to.eql([
        false,
        true,
        [0, 15],
      ]);
      await tick(60_000 - wholePollMs);
      expect([await active(), await values()]).to.eql([false, [0, 0]]);
    });

    it('wakes nothing, and still passes on what the other interceptors hear', async () => {
      await start([follower(0)], {}, ['a']);
      await tick(120_000);
      expect([await active(), await values(), pushes.length]).to.eql([false, [0], 0]);
      await say('a', 1, 1);
      expect(pushes).to.have.length(1);
    });

    it('holds the size while an interceptor is unheard, may still grow, and says so after a minute', async () => {
      await settled([follower(3)]);
      interceptors.kill('b');
      await tick(unreachableAfterMs - 1);
      expect([await active(), await values(), reports.at(-1).scalingProblem]).to.eql([true, [30], undefined]);
      await tick(1);
      expect(reports.at(-1).scalingProblem.reason).to.equal('InterceptorUnreachable');
      expect(await registry.metrics())
        .to.match(/unreachable_pods 1\n/)
        .and.match(/fetch_errors_total [1-9]/);
      await say('a', 45, 45);
      expect(await values()).to.eql([45]);
      await say('b', 0, 0);
      await tick(1000);
      expect(reports.at(-1)).not.to.have.property('scalingProblem');
    });

    it('restarts the cooldown after a long gap, but not after one that the interceptor can account for', async () => {
      await settled([follower(1)]);
      for (const [gapMs, activeAfter] of [
        [1000, false],
        [20_000, true],
      ]) {
        interceptors.kill('b');
        await tick(gapMs);
        await say('b', 0, 0);
        await tick(1000);
        expect(await active(), `after ${gapMs} ms`).to.equal(activeAfter);
      }
    });

    it('is not held by an interceptor that is starting or has drained', async () => {
      await settled([follower(1)]);
      await say('b', 0, 0, { draining: true });
      interceptors.kill('b');
      pods$.next([pod('a'), pod('b'), pod('c', { running: false })]);
      await tick(20_000);
      expect(await active()).to.equal(false);
    });

    it('hears a slow starter as soon as it serves', async () => {
      await settled([follower(0)]);
      pods$.next([pod('a'), pod('c', { running: false })]);
      await tick(60_100);
      await say('c', 1, 1);
      pods$.next([pod('a'), pod('c')]);
      await tick();
      expect(pushes).to.have.length(1);
    });

    it('is held when there is no interceptor at all', async () => {
      await settled([follower(2)]);
      pods$.next([]);
      expect([await active(), await values()]).to.eql([true, [20]]);
    });

    it('answers with an error where no value would hold the size', async () => {
      await start([follower(undefined), follower(2, { scaledObject: 'by-value', averaged: false })], {}, []);
      expect(await failure(active())).to.contain('not known');
      expect(await failure(values())).to.contain('not known');
      expect(await failure(values(ref('by-value')))).to.contain('not known');
    });
  });
});
