import { expect } from 'chai';
import {
  controllerUser,
  eventually,
  projectId,
  publish,
  recordWrites,
  replicasOf,
  subscriptionsOf,
  successive,
  useScenario,
} from '../support/index.ts';

describe('the sample PullSubscription', () => {
  const scenario = useScenario('story');
  let source, adapters, writes, readyAtFirst;

  it('becomes Ready, with a subscription on its topic', async () => {
    writes = recordWrites(scenario.namespace);
    source = await scenario.applySource('orders');
    await source.ready();
    readyAtFirst = await source.condition('Ready');

    const names = (await subscriptionsOf(scenario.topic)).map(({ name }) => name);
    expect(names).to.eql([
      `projects/${projectId}/subscriptions/cre-ps_${scenario.namespace}_orders_${source.uid}`,
    ]);
  });

  it('goes to zero while there is nothing to deliver', async () => {
    await source.asleep();
    adapters = await scenario.adapterHistory(source);

    expect(await scenario.sink.received()).to.be.empty;
  });

  it('wakes on a message and delivers it as a CloudEvent', async () => {
    const [id] = await publish(scenario.topic, { data: 'high water', attributes: { harbour: 'bergen' } });

    const event = await eventually(async () => {
      const accepted = await scenario.sink.accepted();
      expect(accepted).to.have.length(1);
      return accepted[0];
    });
    expect(event.data).to.equal('high water');
    expect(event.attributes).to.include({
      specversion: '1.0',
      id,
      type: 'google.cloud.pubsub.topic.v1.messagePublished',
      source: `//pubsub.googleapis.com/projects/${projectId}/topics/${scenario.topic}`,
      harbour: 'bergen',
    });
  });

  it('sleeps again, having delivered once, stayed Ready and left the scaling to KEDA', async () => {
    await source.asleep();

    expect(successive(adapters, replicasOf)).to.eql([0, 1, 0]);
    expect(await scenario.sink.received()).to.have.length(1);
    expect(await source.condition('Ready')).to.eql(readyAtFirst);
    const written = writes.by(controllerUser).map(({ resource }) => resource);
    expect(written).to.include('deployments').and.not.include('deployments/scale');
  });
});
