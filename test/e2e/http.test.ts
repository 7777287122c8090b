import { expect } from 'chai';
import { applyHttpApp, appWorkload, connectProxy, expectHello, httpScaledObject } from './support/http.ts';
import { interceptorRoute, sharedProxy, useHttpScenario } from './support/http.ts';
import { componentPods, controllerUser, ebbtideNamespace, expectNotReady } from './support/index.ts';
import {
  installKeda,
  inTime,
  kubectl,
  pods,
  recordWrites,
  removeKeda,
  restartComponent,
} from './support/index.ts';

// The apps go through each step side by side, because most of a step is waiting for KEDA.
describe('HTTP apps behind the shared interceptor', () => {
  const scenario = useHttpScenario('http');
  const cooldownSeconds = 20;
  const sizes = {};
  let proxy, writes, scaled, routed, seldom, broken, readyAtFirst;
  const loads = [];
  let visits;

  const both = (step) => Promise.all([scaled, routed].map(step));
  const failures = () => loads.flatMap((load) => load.failures);
  const names = (list) => list.map(({ metadata }) => metadata.name);

  /** Short requests, a cooldown apart. A poll would hardly ever find one open. */
  function visitOncePerCooldown(app) {
    const answers = [];
    const visit = () => answers.push(proxy.request(app).catch((error) => ({ body: error.message })));
    const timer = setInterval(visit, cooldownSeconds * 1000);
    visit();
    return { answers, stop: () => clearInterval(timer) };
  }

  before(async () => {
    proxy = connectProxy(sharedProxy);
    writes = recordWrites(scenario.namespace);
    const [a, b, c, d] = ['scaled', 'routed', 'seldom', 'broken'].map(scenario.id);
    const scalingMetric = {
      concurrency: { targetValue: 50 },
      requestRate: { targetValue: 5, window: '10s' },
    };
    const annotations = { 'ebbtide.dev/polling-interval': '15' };
    const slowly = { metadata: { annotations }, spec: { scaledownPeriod: cooldownSeconds } };
    // Late enough for a thousand connections to be made while it wakes, even on a busy machine.
    const readinessProbe = { tcpSocket: { port: 8080 }, periodSeconds: 1, initialDelaySeconds: 3 };
    [scaled, routed, seldom, broken] = await Promise.all([
      applyHttpApp(appWorkload(a, { readinessProbe }), httpScaledObject(a)),
      applyHttpApp(appWorkload(b), ...interceptorRoute(b, { scalingMetric })),
      applyHttpApp(appWorkload(c), httpScaledObject(c, slowly)),
      applyHttpApp(appWorkload(d, { image: 'localhost/no-such-image:1' }), httpScaledObject(d)),
    ]);
    for (const app of [scaled, routed, seldom]) sizes[app.name] = await scenario.sizesOf(app);
  });

  after(async () => {
    visits?.stop();
    await Promise.all([...loads.map((load) => load.stop()), proxy.close()]);
  });

  it('are Ready while they sleep', async () => {
    await Promise.all([scaled, routed, seldom, broken].map((app) => app.ready()));
    readyAtFirst = await both((app) => app.condition('Ready'));
    expect(await pods(scenario.namespace)).to.eql([]);
  });

  it('wake on a request to an InterceptorRoute, and answer it', async () => {
    visits = visitOncePerCooldown(seldom);
    const answer = await proxy.request(routed);
    expectHello(answer, routed);
    expect(answer.coldStart).to.equal('true');
    loads.push(proxy.load(routed));
  });

  it('answer all of 1,000 requests that are held during the wake of an HTTPScaledObject', async () => {
    const answers = await Promise.all(Array.from({ length: 1000 }, () => proxy.request(scaled)));
    for (const answer of answers) expectHello(answer, scaled);
    expect(answers.filter(({ coldStart }) => coldStart === 'true')).to.have.length(1000);
    loads.push(proxy.load(scaled));
  });

  it('fail a held request early, and say why, when the pod cannot start', async () => {
    expect(await proxy.request(broken)).to.include({ status: 503 });
    await expectNotReady(broken, 'ImagePullFailed', 'no-such-image');
  });

  it('scale out under load, by concurrency and by rate', async () => {
    await inTime(() => expect(loads.map((load) => load.pods.size)).to.eql([2, 2]));
    expect(failures()).to.eql([]);
  });

  it('fail no request while the app is rolled out', async () => {
    await scenario.kubectl('rollout', 'restart', 'deployment/scaled');
    await scenario.kubectl('rollout', 'status', 'deployment/scaled', '--timeout=90s');
    await inTime(async () => expect(await pods(scenario.namespace, 'app=scaled')).to.have.length(2));
    expect(loads[1].pods.size).to.equal(4);
    expect(failures()).to.eql([]);
  });

  it('fail no request while the interceptors are rolled out', async () => {
    const old = names(await componentPods('interceptor'));
    expect(old).not.to.be.empty;
    await kubectl('rollout', 'restart', 'deployment/ebbtide-interceptor', `--namespace=${ebbtideNamespace}`);
    await inTime(async () => expect(old).not.to.include.oneOf(names(await pods(ebbtideNamespace))));
    expect(failures()).to.eql([]);
  });

  it('are not scaled down by a restart of the scaler', async () => {
    await restartComponent('scaler');
    // The new scaler has answered KEDA, and the HPA has had its turn since.
    const restartedAt = Date.now();
    await inTime(async () => {
      const { status } = JSON.parse(await scenario.kubectl('get', 'scaledobject/routed', '--output=json'));
      expect(Date.parse(status.lastActiveTime)).to.be.above(restartedAt + 15_000);
    });
    for (const name of ['scaled', 'routed']) expect(sizes[name]().slice(1), name).to.eql([1, 2]);
    expect(failures()).to.eql([]);
  });

  it('sleep again, having stayed Ready and left the scaling to KEDA', async () => {
    await Promise.all(loads.map((load) => load.stop()));
    await both((app) => app.asleep());
    expect(await both((app) => app.condition('Ready'))).to.eql(readyAtFirst);
    const written = writes.by(controllerUser).map(({ resource }) => resource);
    expect(written).to.include('scaledobjects').and.not.include('deployments/scale');
  });

  it('stay awake all that time on one request per cooldown', async () => {
    await inTime(() => expect(visits.answers).to.have.length.above(3));
    visits.stop();
    for (const answer of await Promise.all(visits.answers)) expectHello(answer, seldom);
    expect(sizes.seldom()).to.eql([0, 1]);
  });

  describe('when KEDA is removed while one sleeps', () => {
    after(installKeda);

    it('still answer, and say that KEDA is missing', async () => {
      expect(await scaled.replicas()).to.equal(0);
      await removeKeda();
      expectHello(await proxy.request(scaled), scaled);
      await expectNotReady(scaled, 'KedaNotInstalled');
    });
  });
});
