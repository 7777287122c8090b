import { headers as natsHeaders, nanos } from '@nats-io/transport-node';
import { expect } from 'chai';
import { broker } from '../../../../../pkg/dataplane/brokers/nats-jetstream/index.ts';
import { Unpublishable } from '../../../../../pkg/dataplane/brokers/queue.ts';
import { sighted } from '../../../../../pkg/contract/sentinel.ts';
import {
  acknowledge,
  inProcess,
  outgoing,
  rejection,
  texts,
  workerLooks,
} from '../../../../support/brokers/in-process.ts';
import { startJetStream } from '../../../../support/brokers/nats-jetstream.ts';
import { eventually } from '../../../../support/eventually.ts';
import { backlogConformance } from '../backlog.ts';
import { conformance } from '../conformance.ts';
import { workerConformance } from '../worker.ts';
import { connectorWorld } from '../world.ts';

describe('nats-jetstream connector', () => {
  const world = connectorWorld(() => startJetStream());
  const { connect, receive, look } = inProcess(broker);
  const durableOf = ({ env }) => world.broker().manager.consumers.info(env.STREAM, env.CONSUMER);
  conformance(world);
  backlogConformance(world, { targetKey: 'LAG_THRESHOLD', target: 10, countsHeld: true });

  describe('for a worker', () => {
    const workerLook = workerLooks();
    async function queue() {
      const { env, publish } = await world.queues();
      const { NATS_SERVER_MONITORING_ENDPOINT: natsServerMonitoringEndpoint, STREAM: stream } = env;
      return {
        settings: { natsServerMonitoringEndpoint, account: env.ACCOUNT, stream, consumer: env.CONSUMER },
        publish,
        waiting: async () => (await durableOf({ env })).num_pending,
        drain: () => world.broker().manager.streams.purge(stream),
      };
    }
    workerConformance(workerLook, 'nats-jetstream', queue, {
      activationKey: 'activationLagThreshold',
      backlog: { target: 10 },
    });

    it('says that the consumer is missing', async () => {
      const { result } = await workerLook('nats-jetstream', {
        ...(await queue()).settings,
        consumer: 'other',
      });
      expect((await rejection(result)).message).to.include('NATS has no such consumer');
    });
  });

  it('finds the stream by subject and creates a durable that starts at its first message', async () => {
    const queues = await world.queues();
    await queues.publish(texts('a', 'b', 'c'));
    const env = { ...queues.env, STREAM: '', CONSUMER: 'fresh', ACKWAIT: '45s' };
    const consumer = receive(env, acknowledge);
    await consumer.received(3);
    await consumer.close();
    expect(consumer.texts()).to.eql(['a', 'b', 'c']);
    const info = await world.broker().manager.consumers.info(queues.env.STREAM, 'fresh');
    expect(info.config).to.include({ filter_subject: env.TOPIC, ack_wait: nanos(45_000) });
    expect(info.ack_floor.stream_seq).to.equal(3);
  });

  it('applies a changed ackwait to an existing durable', async () => {
    const queues = await world.queues();
    await receive({ ...queues.env, ACKWAIT: '1m' }).pulling();
    expect((await durableOf(queues)).config.ack_wait).to.equal(nanos(60_000));
  });

  it('takes no more than it may work on', async () => {
    const queues = await world.queues();
    await queues.publish(texts(...'abcdefgh'.split('')));
    await receive({ ...queues.env, CONCURRENT: '3' }).received(3);
    expect(await durableOf(queues)).to.include({ num_ack_pending: 3, num_pending: 5 });
  });

  it('repeats only what it hands back at a stop, and has the next connector get that at once', async () => {
    const queues = await world.queues();
    await queues.publish(texts('handed back', 'done'));
    const env = { ...queues.env, CONCURRENT: '3', ACKWAIT: '10m' };
    const first = receive(env);
    const [open, done] = await first.received(2);
    done.acknowledge();
    await eventually(async () =>
      expect(await durableOf(queues)).to.include({ num_ack_pending: 1, num_waiting: 1 }),
    );
    const closed = first.close();
    open.release(0);
    await closed;

    const next = receive(env, acknowledge);
    await next.received(1);
    await eventually(async () => expect(await queues.unsettled()).to.equal(0));
    expect(next.texts()).to.eql(['handed back']);
  });

  it('acknowledges on a new connection what an old one brought', async () => {
    const queues = await world.queues();
    await queues.publish(texts('a'));
    const consumer = receive({ ...queues.env, ACKWAIT: '1m' });
    const [message] = await consumer.received(1);
    await world.broker().disrupt();
    message.acknowledge();
    await eventually(async () => expect(await queues.unsettled()).to.equal(0));
    expect(consumer.texts()).to.eql(['a']);
  });

  it('refuses a durable that would lose messages or read another subject', async () => {
    const { env } = await world.queues();
    await world.broker().manager.consumers.add(env.STREAM, { durable_name: 'lossy', ack_policy: 'none' });
    const [lossy, elsewhere] = [receive({ ...env, CONSUMER: 'lossy' }), receive({ ...env, TOPIC: 'other' })];
    expect((await lossy.problem()).message).to.contain('ack policy');
    expect((await elsewhere.problem()).message).to.contain('filters on a subject');
  });

  it('says so when the durable refuses its pulls', async () => {
    const { env } = await world.queues();
    const config = { durable_name: 'narrow', ack_policy: 'explicit', max_expires: nanos(100) };
    await world.broker().manager.consumers.add(env.STREAM, config);
    expect((await receive({ ...env, CONSUMER: 'narrow' }).problem()).message).to.contain(
      'refuses or ignores pulls',
    );
  });

  it('reports a missing stream, and starts once it exists', async () => {
    const { env } = await world.queues();
    const consumer = receive({ ...env, TOPIC: 'late.in', STREAM: 'late' });
    expect((await consumer.problem()).reason).to.equal('QueueNotFound');
    await world.broker().manager.streams.add({ name: 'late', subjects: ['late.in'] });
    await consumer.pulling();
  });

  it('tells a publish that can never work from one that may', async () => {
    const { env } = await world.queues();
    await world.broker().manager.streams.add({ name: 'small', subjects: ['small'], max_msg_size: 10 });
    const { publish } = connect(env);
    expect(await rejection(publish(outgoing(env.RESPONSE_TOPIC, Buffer.alloc(2 ** 21))))).to.be.instanceOf(
      Unpublishable,
    );
    expect(await rejection(publish(outgoing('small', Buffer.alloc(100))))).to.be.instanceOf(Unpublishable);
    const uncaptured = await rejection(publish(outgoing('nowhere', 'a')));
    expect(uncaptured).not.to.be.instanceOf(Unpublishable);
    expect(uncaptured.message).to.contain('no stream captures');
  });

  it('puts the subject and every header in the error record', async () => {
    const queues = await world.queues();
    const sink = await world.sink(() => 400);
    const headers = natsHeaders();
    for (const value of ['north', 'south']) headers.append('shop', value);
    headers.set('Host', 'not for HTTP');
    await world.broker().manager.jetstream().publish(queues.env.TOPIC, 'a', { headers });
    await world.connector(queues, sink);
    await eventually(async () => expect(await queues.errors()).to.have.lengthOf(1));
    expect(JSON.parse((await queues.errors())[0]).FunctionHTTPRequest.MessageProperties).to.eql({
      subject: queues.env.TOPIC,
      headers: { shop: ['north', 'south'], Host: ['not for HTTP'] },
    });
  });

  it('lets fresh messages pass one that waits out a long delay, even a fractional one', async () => {
    const queues = await world.queues();
    await queues.publish(texts('bad', 'worse', 'good'));
    const consumer = receive(queues.env, (message) => message.release(3_600_000 + 1 / 3));
    await consumer.received(3);
    expect(consumer.texts()).to.eql(['bad', 'worse', 'good']);
  });

  for (const [field, variable] of [
    ['respTopic', 'RESPONSE_TOPIC'],
    ['errorTopic', 'ERROR_TOPIC'],
  ]) {
    it(`refuses a durable with no filter on a stream that holds ${field}, until it has one`, async () => {
      const name = field.toLowerCase();
      const queues = await world
        .broker()
        .queues(name, { subjects: [`${name}.*`] }, { filter_subject: undefined });
      const sink = await world.sink();
      await queues.publish(texts('a'));
      const connector = await world.connector(queues, sink, { [variable]: `${name}.out` });
      expect((await connector.problem('ReplyLoop')).message).to.include(field);
      expect(sink.requests).to.be.empty;
      await world.broker().manager.consumers.delete(name, name);
      await sink.received(1, { timeoutMs: 30_000 });
    });
  }

  it('calls the function with no reply that comes back by way of another stream', async () => {
    const stream = { sources: [{ name: 'roundabout-replies' }] };
    const queues = await world.broker().queues('roundabout', {}, { filter_subject: undefined });
    await world.broker().manager.streams.update('roundabout', stream);
    const sink = await world.sink();
    await queues.publish(texts('a'));
    const connector = await world.connector(queues, sink);
    expect((await connector.problem('ReplyLoop')).message).to.include('roundabout/2');
    expect(sink.requests).to.have.lengthOf(1);
  });

  describe('sentinel', () => {
    it('sees a publish and takes nothing', async () => {
      const queues = await world.queues();
      const { listening, result } = look(queues.env);
      await listening;
      await queues.publish(texts('a'));
      expect(await result).to.equal(sighted);
      const info = await durableOf(queues);
      expect([info.num_pending, info.delivered.consumer_seq]).to.eql([1, 0]);
    });

    it('sees a message that reaches the stream unheard', async () => {
      const queues = await world.queues();
      const { listening, result } = look({ ...queues.env, TOPIC: 'unheard' });
      await listening;
      await queues.publish(texts('a'));
      expect(await result).to.equal(sighted);
    });

    it('counts what a dead connector left in flight', async () => {
      const queues = await world.queues();
      await queues.publish(texts('a'));
      const consumer = receive({ ...queues.env, ACKWAIT: '1m' });
      await consumer.received(1);
      await consumer.close();
      expect(await durableOf(queues)).to.include({ num_pending: 0, num_ack_pending: 1 });
      expect(await look(queues.env).result).to.equal(sighted);
    });

    it('wakes a connector to create the durable, and does not create it itself', async () => {
      const { env } = await world.queues();
      expect(await look({ ...env, CONSUMER: 'absent' }).result).to.equal(sighted);
      expect((await world.broker().manager.streams.info(env.STREAM)).state.consumer_count).to.equal(1);
    });

    it('leaves no connection when told to stop', async () => {
      const { env } = await world.queues();
      const connections = async () => {
        const answer = await fetch(`http://${env.NATS_SERVER_MONITORING_ENDPOINT}/connz`);
        return (await answer.json()).connections.filter(({ name }) => name === 'ebbtide');
      };
      const { listening, result, abort } = look(env);
      await listening;
      expect(await connections()).not.to.be.empty;
      abort();
      expect(await result).to.equal(undefined);
      await eventually(async () => expect(await connections()).to.be.empty);
    });

    it('says when the stream is missing', async () => {
      const { env } = await world.queues();
      expect((await rejection(look({ ...env, STREAM: 'absent' }).result)).message).to.contain(
        'does not exist',
      );
    });
  });
});
