import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import sumBy from 'lodash/sumBy.js';
import { recordHistory } from '../../../hack/sandbox/client.ts';
import { usageName } from '../../../pkg/contract/usage/record.ts';
import { ConfigMap, Deployment } from '../../../pkg/framework/kube/kinds.ts';
import { runCli } from '../../support/cli.ts';
import { cliIn } from '../support/cli.ts';
import {
  apply,
  componentPods,
  ebbtideNamespace,
  inTime,
  killContainer,
  rolledOut,
} from '../support/index.ts';
import { call, runningApp, scaledWorkload, useWorkloads } from '../support/workloads.ts';

describe('savings', () => {
  const scenario = useWorkloads('savings');
  const ebbtide = cliIn(scenario.namespace);
  const resources = { requests: { cpu: '20m', memory: '64Mi' } };
  const recordOf = (name) =>
    scenario.client.get(ConfigMap, scenario.id(usageName({ kind: 'Deployment', name })));
  let history, report, idleVersion;

  /** From every version of a Deployment that the API server has had. */
  function sleepsOf(name, until) {
    const sightings = history.seen().filter(({ object }) => object.metadata.name === name);
    const asleep = sightings.map(({ object }) => object.spec.replicas === 0);
    const ms = sightings.map(({ at }, i) => (asleep[i] ? (sightings[i + 1]?.at ?? until) - at : 0));
    return { seconds: sumBy(ms) / 1000, wakes: asleep.filter((is, i) => !is && asleep[i - 1]).length };
  }

  async function wakeAfter(ms) {
    await scenario.asleep('shop');
    await sleep(ms);
    expect((await call(scenario.host('shop'), { path: '/cart?token=secret' })).status).to.equal(200);
  }

  before('follow a schedule, and kill the scaler on the way', async () => {
    history = await recordHistory(scenario.client, Deployment, { namespace: scenario.namespace });
    await apply(
      ...['shop', 'idle', 'trial'].flatMap((name) => [
        ...runningApp(scenario.id(name), { resources }),
        scaledWorkload(scenario.id(name), { minReplicaCount: name === 'trial' ? 1 : 0 }),
      ]),
    );
    await scenario.asleep('idle');
    await wakeAfter(2000);
    idleVersion = (await recordOf('idle')).metadata.resourceVersion;
    await scenario.asleep('shop');
    for (const pod of await componentPods('scaler')) await killContainer(pod);
    await sleep(2000);
    await rolledOut(ebbtideNamespace);
    await wakeAfter(1000);
    await wakeAfter(4000);
    await scenario.asleep('shop');
    await sleep(3000);
    report = await ebbtide.json('savings');
  });
  after(() => history?.stop());

  it("are within 2% of the API server's own record of the replicas", () => {
    const until = Date.parse(report.until) - performance.timeOrigin;
    for (const name of ['shop', 'idle']) {
      const { seconds, wakes } = sleepsOf(name, until);
      const row = report.workloads.find((one) => one.name === name);
      console.log(
        `      ${name}: ${row.asleepSeconds.toFixed(2)} s reported, ${seconds.toFixed(2)} s watched`,
      );
      expect(row.asleepSeconds, name).to.be.closeTo(seconds, seconds * 0.02);
      expect(row.cpuHours * 3600, name).to.be.closeTo(seconds * 0.02, seconds * 0.02 * 0.02);
      expect(row.memoryGiBHours * 3600, name).to.be.closeTo(seconds / 16, (seconds / 16) * 0.02);
      expect([row.wakes, wakes, row.waitedSeconds > 0], name).to.eql(
        name === 'shop' ? [3, 3, true] : [0, 0, false],
      );
    }
  });

  it('cost no write for a workload that stays asleep, even across a restart', async () => {
    expect((await recordOf('idle')).metadata.resourceVersion).to.equal(idleVersion);
  });

  it('say who woke a workload, without the query', async () => {
    const { lastWokenBy } = report.workloads.find(({ name }) => name === 'shop');
    expect(lastWokenBy).to.match(/\d+\.\d+\.\d+\.\d+.*GET \/cart/);
    expect(JSON.stringify(await recordOf('shop'))).to.not.include('secret');
    await inTime(
      async () => expect(await ebbtide('explain', 'scaledworkload/shop')).to.include('GET /cart'),
      20_000,
    );
  });

  it('say how long a workload with a minimum of one would have slept', async () => {
    const { asleepSeconds, estimates } = report.workloads.find(({ name }) => name === 'trial');
    expect(asleepSeconds).to.equal(0);
    expect(estimates[0]).to.include({ cooldownSeconds: 3, coldStarts: 0 });
    expect(estimates[0].asleepSeconds).to.be.above(10);
    expect(await ebbtide('savings')).to.include('has a minimum of 1. With none, it would have slept');
  });

  it("subtract Ebbtide's own pods from the whole cluster's", async () => {
    const { total, ebbtide: own, net } = JSON.parse((await runCli(['savings', '--output=json'])).stdout);
    expect(own.cpuHours).to.be.above(0);
    expect(net.cpuHours).to.be.closeTo(total.cpuHours - own.cpuHours, 1e-9);
    expect(net).to.not.have.property('money');
  });
});
