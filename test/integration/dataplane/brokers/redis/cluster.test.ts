import { expect } from 'chai';
import { broker } from '../../../../../pkg/dataplane/brokers/redis/index.ts';
import { Settings } from '../../../../../pkg/dataplane/brokers/settings.ts';
import { confinedSentinel } from '../../../../../pkg/scaler/signals/sentinel/combinators.ts';
import { acknowledge, inProcess, rejection, workerLooks } from '../../../../support/brokers/in-process.ts';
import { freePorts } from '../../../../../pkg/framework/testing/ports.ts';
import { startRedisCluster } from '../../../../support/brokers/redis-cluster.ts';
import { eventually } from '../../../../support/eventually.ts';
import { connectorWorld, numbered, texts } from '../world.ts';

describe('redis connector on a cluster', () => {
  const world = connectorWorld(startRedisCluster);
  const { receive, look, publisher } = inProcess(broker);
  const workerLook = workerLooks();
  const cluster = () => world.broker();
  const everyNode = (...command) => Promise.all(cluster().nodes.map((node) => node.send(...command)));
  const sideKeys = async () => texts((await everyNode('KEYS', '*:ebbtide:*')).flat());

  it('delivers, and publishes replies and error records to lists on other nodes', async () => {
    const queues = await cluster().queues('orders');
    const { TOPIC, RESPONSE_TOPIC, ERROR_TOPIC } = queues.env;
    const owners = await Promise.all([TOPIC, RESPONSE_TOPIC, ERROR_TOPIC].map(cluster().ownerOf));
    expect(new Set(owners).size).to.be.above(1);
    const sink = await world.sink(({ body }) => ({ status: String(body) === '1' ? 400 : 200, body }));
    await queues.publish(numbered(3));
    await world.connector(queues, sink);
    await eventually(async () => expect(texts(await queues.replies())).to.eql(['0', '2']));
    await eventually(async () => expect(await queues.errors()).to.have.lengthOf(1));
    await eventually(async () => expect(await sideKeys()).to.be.empty);
  });

  for (const [list, prefix] of [
    ['jobs', '{jobs}:ebbtide:jobs'],
    ['{jobs}', '{jobs}:ebbtide'],
    ['eu:{shop}:jobs', 'eu:{shop}:jobs:ebbtide'],
    ['open{jobs', '{open{jobs}:ebbtide:open{jobs'],
    ['empty{}{jobs}', '{TAG}:ebbtide:empty{}{jobs}'],
  ]) {
    it(`wakes for the list ${list}, keeps what is in flight in its slot, and puts it back`, async () => {
      const queues = await cluster().queues(list);
      const { listening, result } = look(queues.env);
      await listening;
      await queues.publish(numbered(1));
      expect(await result).to.exist;

      const consumer = receive(queues.env);
      const [message] = await consumer.received(1);
      expect((await sideKeys()).map((key) => key.replace(/^\{\d+}/, '{TAG}'))).to.eql(
        ['bodies', 'deliveries', 'leases'].map((name) => `${prefix}:${name}`),
      );
      expect(await look(queues.env).result).to.exist;
      message.release(60_000);
      await consumer.close();
      expect(texts(await cluster().send('LRANGE', list, '0', '-1'))).to.eql(['0']);
      expect(await sideKeys()).to.be.empty;
    });
  }

  it('carries on from what release fbcf760 stored on a server that was imported into the cluster', async () => {
    const queues = await cluster().queues('imported');
    const id = '1798560851873423-000-8d13eba1';
    await cluster().send('HSET', 'imported:ebbtide:bodies', id, 'in flight');
    await cluster().send('ZADD', 'imported:ebbtide:leases', '1798560857614', id);
    await cluster().send('HSET', 'imported:ebbtide:deliveries', id, '2');
    expect(await look(queues.env).result).to.exist;
    const [message] = await receive(queues.env, acknowledge).received(1);
    expect(message).to.include({ id, text: 'in flight', deliveries: 3 });
    await eventually(async () => expect(await sideKeys()).to.be.empty);
  });

  it('with cluster set, passes over a dead address and needs only the keys in the slot', async () => {
    const queues = await cluster().queues('narrow');
    await everyNode(
      'ACL',
      'SETUSER',
      'narrow',
      'on',
      '>pw',
      '~narrow',
      '~{narrow}:ebbtide:*',
      '+@all',
      '-cluster',
    );
    const [dead] = await freePorts(1);
    const addresses = { ADDRESS: '', ADDRESSES: `127.0.0.1:${dead}, ${queues.env.ADDRESS}` };
    const env = { ...queues.env, ...addresses, CLUSTER: 'true', USERNAME: 'narrow', PASSWORD: 'pw' };
    const { listening, result } = look(env);
    await listening;
    await queues.publish(numbered(1));
    expect(await result).to.exist;
    await receive(env, acknowledge).received(1);
  });

  it('follows a slot to another node, while it migrates and afterwards', async () => {
    const queues = await cluster().queues('moving');
    await queues.publish(numbered(2));
    const consumer = receive(queues.env);
    const [first] = await consumer.received(1);

    const from = await cluster().ownerOf('moving');
    const to = cluster().nodes.find((node) => node !== from);
    const slot = String(await from.send('CLUSTER', 'KEYSLOT', 'moving'));
    await to.send('CLUSTER', 'SETSLOT', slot, 'IMPORTING', from.id);
    await from.send('CLUSTER', 'SETSLOT', slot, 'MIGRATING', to.id);
    const keys = await from.send('CLUSTER', 'GETKEYSINSLOT', slot, '10');
    await from.send('MIGRATE', '127.0.0.1', String(to.port), '', '0', '10000', 'KEYS', ...keys);
    await publisher(queues.env)('moving', '2');
    for (const node of [to, from]) await node.send('CLUSTER', 'SETSLOT', slot, 'NODE', to.id);

    first.acknowledge();
    (await consumer.received(2))[1].acknowledge();
    (await consumer.received(3))[2].acknowledge();
    expect(consumer.texts()).to.eql(['0', '1', '2']);
    await eventually(async () => expect(await sideKeys()).to.be.empty);
  });

  it("holds the scaler's sentinel to the addresses that it may dial, whatever the cluster announces", async () => {
    const { env } = await cluster().queues('guarded');
    const owner = await cluster().ownerOf('guarded');
    const asked = cluster().nodes.find(({ port }) => env.ADDRESS.endsWith(`:${port}`));
    await owner.send('CONFIG', 'SET', 'cluster-announce-hostname', '127.0.0.2');
    await asked.send('CONFIG', 'SET', 'cluster-preferred-endpoint-type', 'hostname');
    try {
      await eventually(async () =>
        expect((await rejection(asked.send('LLEN', 'guarded'))).message).to.include('127.0.0.2:'),
      );
      const sentinel = confinedSentinel(
        broker.sentinel(new Settings(env)),
        (address) => address === '127.0.0.1',
      );
      const refusal = await rejection(sentinel.look(new AbortController().signal, () => {}));
      expect(refusal.message).to.include('the scaler may not connect');
    } finally {
      await asked.send('CONFIG', 'SET', 'cluster-preferred-endpoint-type', 'ip');
    }
  });

  for (const [type, key, command, ...message] of [
    ['redis-cluster', 'listName', 'RPUSH', 'a'],
    ['redis-cluster-streams', 'stream', 'XADD', '*', 'a', 'b'],
  ]) {
    it(`wakes a worker on a ${type} trigger whose first node is down and whose second lacks the key`, async () => {
      const { env } = await cluster().queues(type);
      const addresses = `127.0.0.1:${(await freePorts(1))[0]},${env.ADDRESS}`;
      const { listening, result } = await workerLook(type, { addresses, [key]: type });
      await listening;
      await cluster().send(command, type, ...message);
      expect(await result).to.exist;
    });
  }

  // Last, as it leaves a node dead.
  it('carries on with the replica that takes over from a dead primary', async () => {
    const queues = await cluster().queues('failover');
    const primary = await cluster().ownerOf('failover');
    const replica = await cluster().addNode();
    const knowsEveryNode = (table) => cluster().nodes.every(({ id }) => String(table).includes(id));
    await eventually(
      async () => expect((await everyNode('CLUSTER', 'NODES')).every(knowsEveryNode)).to.be.true,
      { timeoutMs: 25_000 },
    );
    await replica.send('CLUSTER', 'REPLICATE', primary.id);
    await queues.publish(numbered(2));
    const consumer = receive(queues.env);
    const [first] = await consumer.received(1);
    await eventually(async () => expect(await replica.send('KEYS', '{failover}:*')).to.have.lengthOf(3));

    cluster().nodes.splice(cluster().nodes.indexOf(primary), 1);
    await primary.stop();
    await replica.send('CLUSTER', 'FAILOVER', 'TAKEOVER');
    first.acknowledge();
    (await consumer.received(2))[1].acknowledge();
    await eventually(async () => expect(await replica.send('KEYS', '*failover*')).to.be.empty);
  });
});
