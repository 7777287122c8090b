import { expect } from 'chai';
import { applyHttpApp, appWorkload, connectProxy, expectHello } from './support/http.ts';
import { httpScaledObject, useHttpScenario } from './support/http.ts';
import { componentPods, ebbtideNamespace, get, inTime, kubectl } from './support/index.ts';

/** Call in a `describe` that has stopped the shared interceptors. It stops the shared scaler for its own length. */
export function dedicatedDataPlane() {
  const scaleScaler = (replicas) =>
    kubectl(
      'scale',
      'deployment/ebbtide-scaler',
      `--replicas=${replicas}`,
      `--namespace=${ebbtideNamespace}`,
    );
  const scenario = useHttpScenario('dedicated');
  let app, sizes, proxy, load;

  before(async () => {
    await scaleScaler(0);
    const id = scenario.id('shop');
    const annotations = { 'ebbtide.dev/data-plane': 'dedicated' };
    app = await applyHttpApp(appWorkload(id), httpScaledObject(id, { metadata: { annotations } }));
    sizes = await scenario.sizesOf(app);
  });

  after(() => Promise.all([load?.stop(), proxy?.close(), scaleScaler(1)]));

  it('becomes Ready, and names the Service to send traffic to', async () => {
    await app.ready();
    const [service, port] = (await app.read()).status.proxyService.split(':');
    proxy = connectProxy(`http://${service}.${scenario.namespace}.svc.cluster.local:${port}`);
    expect([await componentPods('scaler'), await componentPods('interceptor')]).to.eql([[], []]);
  });

  it('wakes on a request and answers it', async () => {
    const answer = await proxy.request(app);
    expectHello(answer, app);
    expect(answer.coldStart).to.equal('true');
  });

  it('scales out under load', async () => {
    load = proxy.load(app);
    await inTime(() => expect(load.pods.size).to.equal(2));
    await load.stop();
    expect(load.failures).to.eql([]);
  });

  it('sleeps again', async () => {
    await app.asleep();
    expect(sizes().slice(0, 3)).to.eql([0, 1, 2]);
    expect(await app.condition('Ready')).to.include({ status: 'True' });
  });

  it('takes its data plane with it when it is deleted', async () => {
    await scenario.kubectl('delete', 'httpscaledobject', app.name, '--timeout=30s');
    await inTime(async () => {
      const { items } = await get(
        'deployments,services,roles,scaledobjects',
        `--namespace=${scenario.namespace}`,
      );
      expect(items.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).to.eql([
        'Deployment shop',
        'Service shop',
      ]);
    });
  });
}
