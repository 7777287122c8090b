import { expect } from 'chai';
import { PullSubscription } from '../../../pkg/generated/pull-subscription.ts';
import {
  componentMetric,
  componentPods,
  conditionOf,
  expectDelivered,
  inTime,
  killContainer,
  publishNumbered,
  replicasOf,
  successive,
  useScenario,
} from '../support/index.ts';

describe('1,000 messages across four sleeps and wakes', () => {
  const scenario = useScenario('wakes');
  let source, sources, adapters;
  const counted = async () => {
    const count = (name) =>
      componentMetric('scaler', `ebbtide_scaler_${name}_total`, { namespace: scenario.namespace });
    return { wakes: await count('wakes'), releases: await count('sentinel_releases') };
  };

  before(async () => {
    const annotations = { 'autoscaling.knative.dev/maxScale': '1' };
    source = await scenario.applySource('orders', { metadata: { annotations } });
    await source.ready();
    sources = await scenario.history(PullSubscription);
    await source.asleep();
    adapters = await scenario.adapterHistory(source);
  });

  it('arrive once each on a quiet wake, which releases them once', async () => {
    const ids = await publishNumbered(scenario.topic, 250);
    await expectDelivered(scenario.sink, ids);
    await source.asleep();

    expect(await scenario.sink.acceptedIds()).to.have.members(ids);
    expect(await counted()).to.eql({ wakes: 1, releases: 1 });
  });

  it('arrive when the adapter is killed in the middle of its calls', async () => {
    await scenario.sink.behave({ delayMs: 60_000 });
    const ids = await publishNumbered(scenario.topic, 250);
    await inTime(async () => expect((await scenario.sink.received()).length).to.be.above(250));
    await inTime(async () => killContainer((await source.adapterPods())[0]));
    await scenario.sink.behave({});

    await expectDelivered(scenario.sink, ids);
    const { wakes, releases } = await counted();
    expect(releases).to.be.within(2, wakes);
  });

  it('arrive when the scaler is killed as it wakes the adapter', async () => {
    await source.asleep();
    const [scaler] = await componentPods('scaler');
    const ids = await publishNumbered(scenario.topic, 250);
    await killContainer(scaler);
    await expectDelivered(scenario.sink, ids);
  });

  it('arrive on the next wake, which the new scaler releases once', async () => {
    await source.asleep();
    const before = await counted();
    await expectDelivered(scenario.sink, await publishNumbered(scenario.topic, 250));

    expect(await counted()).to.eql({ wakes: before.wakes + 1, releases: before.releases + 1 });
  });

  it('leave the source Ready throughout', async () => {
    expect(new Set(await scenario.sink.acceptedIds()).size).to.equal(1000);
    expect(successive(adapters, replicasOf).filter(Boolean)).to.have.lengthOf.at.least(4);
    expect(successive(sources, (stored) => conditionOf(stored, 'Ready').status)).to.eql(['True']);
  });
});
