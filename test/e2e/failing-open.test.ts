import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { capture } from '../../hack/commands.ts';
import { commandsUnder } from '../support/manual.ts';
import { dedicatedDataPlane } from './http-dedicated.ts';
import {
  apply,
  ebbtideNamespace,
  get,
  installChart,
  inTime,
  kubectl,
  remove,
  rolledOut,
} from './support/index.ts';
import { call, keepCalling, runningApp, scaledWorkload, useWorkloads } from './support/workloads.ts';

describe('a Service under steady load, and one whose workload sleeps', () => {
  let load, original;
  after('put the installation back', async () => {
    await load?.stop();
    await installChart();
  });
  const scenario = useWorkloads('open');
  const { id, host, namespace } = scenario;
  const names = ['busy', 'idle'];
  const home = `--namespace=${ebbtideNamespace}`;
  const noScaling = { interceptor: { maxReplicas: 0 } };

  async function servicesNow() {
    const { items } = await get('services', '--show-managed-fields', `--namespace=${namespace}`);
    return items.map(({ metadata: { resourceVersion: _version, ...metadata }, spec }) => ({
      metadata,
      spec,
    }));
  }

  async function expectNoFailure() {
    const before = load.answered;
    await inTime(() => expect(load.answered).to.be.above(before + 40));
    expect(load.failures.splice(0)).to.eql([]);
  }

  async function expectHandedBack() {
    await inTime(async () => expect(await servicesNow()).to.eql(original));
    const selector = '--selector=endpointslice.kubernetes.io/managed-by=ebbtide.dev';
    expect((await get('endpointslices', selector, `--namespace=${namespace}`)).items).to.eql([]);
    expect((await call(host('idle'))).status).to.equal(200);
  }

  async function switchedAndAsleep() {
    for (const name of names) await scenario.until(name);
    await scenario.asleep('idle');
  }

  before(async () => {
    await apply(...names.flatMap((name) => runningApp(id(name))));
    for (const name of names) await inTime(async () => expect((await call(host(name))).status).to.equal(200));
    original = await servicesNow();
    load = keepCalling((await scenario.service('busy')).spec.clusterIP);
  });

  it('fail no request as their ScaledWorkloads are created, edited and deleted, and end as they began', async () => {
    const sizes = await scenario.sizesOf('busy');
    await apply(...names.map((name) => scaledWorkload(id(name))));
    await switchedAndAsleep();
    await apply(
      scaledWorkload(id('busy'), { services: [{ name: 'busy', ports: [{ port: 80, protocol: 'TCP' }] }] }),
    );
    await scenario.until('busy');
    await expectNoFailure();

    await remove(...names.map((name) => scaledWorkload(id(name))));
    await expectHandedBack();
    await expectNoFailure();
    expect(sizes()).to.eql([1]);
  });

  it('fail none while an upgrade replaces the controller and the interceptors together', async () => {
    await apply(...names.map((name) => scaledWorkload(id(name))));
    await switchedAndAsleep();
    await installChart({ ...noScaling, logLevel: 'warn' });
    await inTime(async () => {
      const { items } = await get('pods', home);
      expect(items.filter(({ metadata }) => metadata.deletionTimestamp)).to.eql([]);
    });
    await expectNoFailure();
    expect(await scenario.replicas('idle')).to.equal(0);
  });

  it('are handed back and woken when the kind is switched off, and so is what they depend on', async () => {
    const leapDay = { timezone: 'UTC', start: '0 0 29 2 *', end: '1 0 29 2 *', desiredReplicas: '1' };
    const scaledObject = async () => (await get('scaledobject', 'needed', `--namespace=${namespace}`)).spec;
    await apply(
      runningApp(id('needed'))[0],
      scaledWorkload(id('needed'), { services: undefined, triggers: [{ type: 'cron', metadata: leapDay }] }),
      scaledWorkload(id('idle'), { dependsOn: ['needed'] }),
    );
    await inTime(async () => expect((await scaledObject()).triggers).to.have.length(2));

    await installChart({ ...noScaling, logLevel: 'warn', scaledWorkloads: { enabled: false } });
    await expectHandedBack();
    await expectNoFailure();
    const { minReplicaCount, triggers } = await scaledObject();
    expect([minReplicaCount, triggers.map(({ type }) => type)]).to.eql([1, ['cron']]);
    expect(await scenario.replicas('needed')).to.equal(1);
  });

  it('are handed back and woken by an uninstall', async () => {
    await installChart(noScaling);
    await switchedAndAsleep();
    await capture(['helm', 'uninstall', 'ebbtide', home, '--wait']);
    await expectHandedBack();
    await expectNoFailure();
    await load.stop();
  });

  describe('with no shared interceptor', () => {
    before(async () => {
      await installChart(noScaling);
      await switchedAndAsleep();
      await kubectl('scale', 'deployment/ebbtide-interceptor', '--replicas=0', home);
    });

    // It needs the same outage, and fills the minute's wait.
    describe('an HTTP app with a data plane of its own', dedicatedDataPlane);

    describe('the Services', () => {
      it('are handed back and woken after a minute', async () => {
        await scenario.until('idle', 'Ready', 'InterceptorsUnavailable');
        await rolledOut(namespace);
        await inTime(expectHandedBack);
      });
    });
  });

  // Last, as the command leaves the selectors with another field manager.
  describe('with Ebbtide out of action', () => {
    it("are freed by the manual's command", async () => {
      await installChart(noScaling);
      await switchedAndAsleep();
      await capture(['bash', '-eo', 'pipefail', '-c', commandsUnder('scaledworkload.md', 'By hand')[0]]);
      await sleep(6000);
      for (const name of names) {
        expect((await scenario.service(name)).spec.selector).to.eql({ app: name });
        await inTime(async () => expect((await call(host(name))).status).to.equal(200));
      }
    });
  });
});
