import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { sandboxBrokerTypes, startBrokers } from '../../../hack/sandbox/brokers.ts';
import { createTrigger, ensureAuthenticationKind } from '../../../hack/sandbox/triggers.ts';
import { ConfigMap } from '../../../pkg/framework/kube/kinds.ts';
import { ScaledObject } from '../../../pkg/base/keda/kinds.ts';
import {
  callPubSub,
  inTime,
  isRealKeda,
  killContainer,
  projectId,
  publish,
  startSink,
  useScenario,
} from '../support/index.ts';

const brisk = { pollingInterval: 2, cooldownPeriod: 1 };
/** The HPA's tick, and some. */
const hpaTickMs = 18_000;
const Autoscaler = {
  apiVersion: 'autoscaling/v2',
  kind: 'HorizontalPodAutoscaler',
  plural: 'horizontalpodautoscalers',
  namespaced: true,
};

// Each step takes every broker at once; a failure names the trigger.
describe('MessageQueueTriggers on Redis, RabbitMQ, JetStream, Kafka and Pub/Sub', function () {
  this.timeout(240_000);
  let brokers, triggers, outage;
  // Before the scenario's own, which would wait for connectors that have lost their broker.
  after('remove the triggers', () =>
    scenario.kubectl('delete', 'messagequeuetriggers', '--all', '--timeout=60s'),
  );
  const scenario = useScenario('queues');
  const each = (step) => Promise.all(triggers.map(step));

  async function pubSubQueue() {
    const { topic } = scenario;
    const subscriptionName = `projects/${projectId}/subscriptions/${topic}`;
    await callPubSub('PUT', `subscriptions/${topic}`, { topic: `projects/${projectId}/topics/${topic}` });
    return {
      type: 'gcp-pubsub',
      topic,
      respTopic: '',
      metadata: { subscriptionName },
      publish: (messages) => publish(topic, ...messages.map(({ body }) => String(body))),
      replies: undefined,
    };
  }

  before('start the brokers and the triggers', async () => {
    await ensureAuthenticationKind();
    brokers = await startBrokers();
    const queues = await Promise.all([
      ...sandboxBrokerTypes.map((type) => brokers.queue(type, 'orders')),
      pubSubQueue(),
    ]);
    triggers = await Promise.all(
      queues.map((queue) => createTrigger(scenario, queue.type, queue, { spec: brisk })),
    );
    // It mostly waits, so it runs beside the other tests.
    if (isRealKeda()) (outage = rideOutAnOutage()).catch(() => {});
  });
  after('stop the brokers', () => brokers?.stop());

  it('become Ready and go to zero', () =>
    each(async (trigger) => {
      await trigger.ready();
      await trigger.asleep();
    }));

  it("wake without KEDA's poll, call the function, and go to zero again", () =>
    each(async (trigger) => {
      await trigger.patch({ pollingInterval: 3600 });
      await inTime(async () =>
        expect((await scenario.client.get(ScaledObject, trigger)).spec.pollingInterval).to.equal(3600),
      );
      // KEDA polls once when it takes the change.
      await sleep(2000);
      expect(await trigger.replicas(), trigger.name).to.equal(0);

      await trigger.publish('high water');
      await trigger.delivered('high water');
      await trigger.patch(brisk);
      await trigger.asleep();
      expect(await trigger.calls(), trigger.name).to.have.length(1);
      if (trigger.queue.replies) expect(await trigger.queue.replies(), trigger.name).to.have.length(1);
      expect(await trigger.condition('Ready'), trigger.name).to.include({ status: 'True' });
    }));

  // Without its positions, the next pod would read the topic from its start.
  it('carry on from the positions in their ConfigMap when Kafka has forgotten the group', async () => {
    const trigger = triggers.find(({ name }) => name === 'kafka');
    const { data } = await scenario.client.get(ConfigMap, { ...trigger, name: 'kafka-positions' });
    expect(Object.values(data).map((text) => JSON.parse(text)))
      .to.have.length(1)
      .and.not.eql([{}]);

    await trigger.queue.deleteGroup();
    await trigger.publish('low water');
    await trigger.delivered('low water');
    await inTime(async () => expect(await trigger.queue.unsettled()).to.equal(0));
    await trigger.asleep();
    expect((await trigger.calls()).map((call) => call.data)).to.eql(['high water', 'low water']);
  });

  /** Has each connector hold `body` in a call that never ends, kills it after `before`, and publishes no more. */
  async function killWhileHolding(body, before = async (_trigger) => {}) {
    // The emulator keeps a dead client's lease for its whole term.
    const victims = triggers.filter(({ queue }) => queue.type !== 'gcp-pubsub');
    const all = (step) => Promise.all(victims.map(step));
    await scenario.sink.behave({ delayMs: 600_000 });
    const pods = await all(async (trigger) => {
      await trigger.publish(body);
      return inTime(async () => {
        expect(
          (await trigger.calls()).map(({ data }) => data),
          trigger.name,
        ).to.include(body);
        const live = (await trigger.pods()).filter(({ metadata }) => !metadata.deletionTimestamp);
        expect(
          live.map(({ status }) => status.phase),
          trigger.name,
        ).to.eql(['Running']);
        return live[0];
      });
    });
    await scenario.sink.behave({});
    await all(async (trigger, index) => {
      expect(
        (await trigger.calls()).filter(({ data, status }) => data === body && status),
        trigger.name,
      ).to.eql([]);
      await before(trigger);
      await killContainer(pods[index]);
      await trigger.delivered(body);
      await trigger.asleep();
    });
  }

  it('deliver the last message when the only connector is killed holding it', () =>
    killWhileHolding('spring tide'));

  it('deliver it too when no replica is left to restart', () =>
    killWhileHolding('neap tide', (trigger) => trigger.scale(0)));

  async function rideOutAnOutage() {
    const { client, namespace } = scenario;
    const sink = await startSink(namespace, 'fickle');
    await sink.behave({ away: true });
    const spec = { ...brisk, maxReplicaCount: 2, metadata: { listLength: '1' } };
    const trigger = await createTrigger(
      { client, namespace, sink },
      'outage',
      await brokers.queue('redis', 'outage'),
      { spec },
    );
    await trigger.publish('first');
    await inTime(async () => {
      const autoscaler = await client.get(Autoscaler, { namespace, name: 'keda-hpa-outage' });
      expect(autoscaler.spec.behavior.scaleUp.selectPolicy).to.equal('Disabled');
      expect(await trigger.condition('Ready')).to.include({ status: 'False', reason: 'FunctionUnreachable' });
    });

    const backlog = Array.from({ length: 100 }, (_, index) => String(index));
    await trigger.publish(...backlog);
    await sleep(hpaTickMs);
    expect(await trigger.replicas(), 'replicas while the function is down').to.equal(1);

    await sink.behave({ delayMs: 1000 });
    await inTime(async () => expect(await trigger.replicas(), 'replicas once it is back').to.equal(2));
    await sink.behave({});
    await inTime(async () =>
      expect((await sink.accepted()).map(({ data }) => data)).to.include.members(['first', ...backlog]),
    );
  }

  // Titles are also read outside the sandbox, to count what is skipped there.
  const onStandIn = process.env.EBBTIDE_SANDBOX && !isRealKeda();
  it(`add no replicas while the function is down, and do once it is back${onStandIn ? " (skipped: the stand-in ignores KEDA's own triggers)" : ''}`, function () {
    return outage ?? this.skip();
  });
});
