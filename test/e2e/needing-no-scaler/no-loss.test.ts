import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import {
  alwaysOn,
  eventually,
  expectDelivered,
  inTime,
  killContainer,
  publishNumbered,
  useScenario,
} from '../support/index.ts';

describe('20,000 messages to a sink that fails one call in five', () => {
  const scenario = useScenario('storm');
  let source, ids;
  const acceptedAtLeast = (count) =>
    eventually(async () => expect((await scenario.sink.acceptedIds()).length).to.be.at.least(count), {
      timeoutMs: 120_000,
      intervalMs: 200,
    });
  const runningPod = () =>
    inTime(async () => {
      const pods = await source.adapterPods();
      expect(pods).to.have.length(1);
      expect(pods[0].status.containerStatuses[0].state).to.have.property('running');
      return pods[0];
    });

  before(async () => {
    source = await scenario.applySource('orders', alwaysOn);
    await source.ready();
    // Slow enough for every fault to find work in flight.
    await scenario.sink.behave({ failureRate: 0.2, delayMs: 1500 });
    ids = await publishNumbered(scenario.topic, 20_000);
  });

  it('are not repeated by a SIGTERM or a rollout', async () => {
    await acceptedAtLeast(1000);
    await scenario.kubectl('delete', 'pod', (await runningPod()).metadata.name);
    await acceptedAtLeast(3000);
    await scenario.applySource('orders', alwaysOn, {
      spec: { ceOverrides: { extensions: { tide: 'low' } } },
    });
    await inTime(async () => expect(JSON.stringify((await runningPod()).spec)).to.include('K_CE_EXTENSIONS'));

    const accepted = await scenario.sink.acceptedIds();
    expect(accepted.length).to.be.below(ids.length);
    expect(new Set(accepted).size).to.equal(accepted.length);
  });

  it('all arrive after a SIGKILL and 30 s without the sink', async () => {
    await killContainer(await runningPod());
    await scenario.sink.behave({ away: true });
    expect(new Set(await scenario.sink.acceptedIds()).size).to.be.below(ids.length);
    await sleep(30_000);
    await scenario.sink.behave({ failureRate: 0.2 });

    await expectDelivered(scenario.sink, ids, 200_000);
  });
});
