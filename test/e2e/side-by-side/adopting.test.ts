import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { conditionOf } from '../../../pkg/framework/apis/ducks.ts';
import {
  apply,
  componentPods,
  controllerUser,
  ebbtideNamespace,
  get,
  inTime,
  recordWrites,
  remove,
} from '../support/index.ts';
import { call, keepCalling, runningApp, scaledWorkload, useWorkloads } from '../support/workloads.ts';

describe('a ScaledWorkload beside what else looks after its workload', () => {
  const scenario = useWorkloads('adopt');
  const { id, host, namespace } = scenario;
  const names = ['synced', 'guarded', 'scaled'];
  let load;

  before(async () => {
    await apply(...names.flatMap((name) => runningApp(id(name))));
    for (const name of names) await inTime(async () => expect((await call(host(name))).status).to.equal(200));
  });
  after(() => load?.stop());

  it('gives way to a server-side apply every 5 s, failing no request, and says what to put in Git', async () => {
    const [, service] = runningApp(id('synced'));
    const sizes = await scenario.sizesOf('synced');
    load = keepCalling(host('synced'));
    await apply(scaledWorkload(id('synced')));
    await scenario.until('synced');
    const writes = recordWrites(namespace);
    for (let round = 0; round < 7; round++) await Promise.all([apply(service), sleep(5000)]);
    await load.stop();

    const object = await scenario.until('synced', 'Ready', 'SelectorContested');
    expect(conditionOf(object, 'Ready').message).to.include('ebbtide.dev/via: interceptor');
    expect(load.failures).to.eql([]);
    const isOnIt = (write) => write.resource === 'services' && write.code === 200;
    expect(writes.by(controllerUser).filter(isOnIt)).to.have.length.within(1, 2);
    expect(sizes()).to.eql([1]);
  });

  it('sleeps once that line is there', async () => {
    const [, service] = runningApp(id('synced'));
    const selector = { app: 'synced', 'ebbtide.dev/via': 'interceptor' };
    await apply({ ...service, spec: { ...service.spec, selector } });
    await scenario.until('synced');
    await scenario.asleep('synced');
  });

  it('keeps serving a Service that has that line under a policy that limits only its callers', async () => {
    const pods = (app) => ({ podSelector: { matchLabels: { app } } });
    const spec = { ...pods('till'), policyTypes: ['Egress'], egress: [{ to: [pods('synced')] }] };
    const policy = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: id('till'), spec };
    await apply(policy);
    await scenario.until('synced', 'Ready', 'IsolatedByNetworkPolicy');
    await sleep(2000);
    expect((await call(host('synced'))).status).to.equal(200);
    await remove(policy);
    await scenario.until('synced');
  });

  it('moves it to a guarded port when its callers are named, failing no request', async () => {
    const portOf = ({ status }) => status.services[0].ports[0].interceptorPort;
    const old = portOf(await scenario.until('synced'));
    const [{ status: interceptor }] = await componentPods('interceptor');
    expect((await call(interceptor.podIP, { port: old })).status).to.equal(200);
    load = keepCalling(host('synced'));
    await apply(
      scaledWorkload(id('synced'), { services: [{ name: 'synced', callers: [{ podSelector: {} }] }] }),
    );

    await inTime(async () => {
      const outcome = await call(interceptor.podIP, { port: old }).catch((error) => error.code);
      expect(outcome).to.equal('ECONNREFUSED');
    });
    await load.stop();
    expect(load.failures).to.eql([]);
    expect(portOf(await scenario.until('synced'))).to.be.within(28_000, 29_999);
  });

  it('refuses another target, and leaves the line to its author', async () => {
    const [, service] = runningApp(id('synced'));
    const retargeted = scaledWorkload(id('synced'), { scaleTargetRef: { name: 'other' } });
    expect(await apply(retargeted).catch((error) => error.message)).to.include('immutable');

    await scenario.kubectl('delete', 'scaledworkload', 'synced', '--wait=false');
    await inTime(async () => {
      const object = await get('scaledworkload', 'synced', `--namespace=${namespace}`);
      expect(conditionOf(object, 'Ready').message).to.include('remove that line');
    });
    expect((await call(host('synced'))).status).to.equal(200);
    await apply(service);
    await remove(scaledWorkload(id('synced')));
    expect((await call(host('synced'))).status).to.equal(200);
  });

  // The sandbox's network enforces no policy, so this reads what one that does would be told.
  it('leaves a Service alone while a NetworkPolicy isolates its pods, until the callers are named', async () => {
    const caller = { podSelector: { matchLabels: { app: 'till' } } };
    const policy = (...from) => ({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: id('guarded'),
      spec: { podSelector: { matchLabels: { app: 'guarded' } }, ingress: [{ from }] },
    });
    const before = await scenario.service('guarded');
    await apply(policy(caller), scaledWorkload(id('guarded')));
    await scenario.until('guarded', 'Ready', 'IsolatedByNetworkPolicy');
    await apply(scaledWorkload(id('guarded'), { services: [{ name: 'guarded', callers: [caller] }] }));
    const refused = await scenario.until('guarded', 'Ready', 'InterceptorsNotAdmitted');
    expect(await scenario.service('guarded')).to.eql(before);
    expect(await scenario.replicas('guarded')).to.equal(1);

    await apply(policy(caller, JSON.parse(/\{.*\}/.exec(conditionOf(refused, 'Ready').message)[0])));
    const [{ interceptorPort }] = (await scenario.until('guarded')).status.services[0].ports;
    const { items } = await get('networkpolicies', `--namespace=${ebbtideNamespace}`);
    const opens = ({ ports }) =>
      ports.some(({ port, endPort = port }) => port <= interceptorPort && interceptorPort <= endPort);
    const admitted = items
      .flatMap(({ spec }) => spec.ingress ?? [])
      .filter(opens)
      .map(({ from }) => from);
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
    expect(admitted).to.eql([[{ ...caller, namespaceSelector }]]);
  });

  it('reports an HPA with the cure, and then gives the running workload a whole cooldown', async () => {
    const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'scaled' };
    const spec = { scaleTargetRef, maxReplicas: 2 };
    const hpa = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler', metadata: id('old'), spec };
    await apply(hpa, scaledWorkload(id('scaled'), { cooldownPeriod: 600 }));
    const object = await scenario.until('scaled', 'Ready', 'TargetScaledByOther');
    expect(conditionOf(object, 'Ready').message).to.include(`HorizontalPodAutoscaler ${namespace}/old`);
    expect((await scenario.service('scaled')).spec.selector).to.eql({ app: 'scaled' });

    const sizes = await scenario.sizesOf('scaled');
    await remove(hpa);
    await scenario.until('scaled');
    await sleep(6000);
    expect(sizes()).to.eql([1]);
  });

  it('keeps one that nothing would wake awake, until another depends on it', async () => {
    await apply(...runningApp(id('lonely')), scaledWorkload(id('lonely'), { services: undefined }));
    await scenario.until('lonely', 'WakesAtOnce', 'KeptAwake');
    await scenario.until('lonely');
    expect((await get('scaledobject', 'lonely', `--namespace=${namespace}`)).spec.minReplicaCount).to.equal(
      1,
    );

    await apply(scaledWorkload(id('absent'), { dependsOn: ['lonely'] }));
    await scenario.asleep('lonely');
  });

  it('wakes the workload when it is deleted, though another controller owns it', async () => {
    await apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: id('release') });
    const { uid } = (await get('configmap', 'release', `--namespace=${namespace}`)).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'release', uid, controller: true }];
    await apply(
      ...runningApp(id('owned')),
      scaledWorkload({ ...id('owned'), ownerReferences }, { services: undefined }),
      scaledWorkload(id('absent'), { dependsOn: ['owned'] }),
    );
    await scenario.asleep('owned');

    await remove(scaledWorkload(id('owned')));
    expect(await scenario.replicas('owned')).to.equal(1);
  });
});
