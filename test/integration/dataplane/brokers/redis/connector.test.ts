import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { inCheckout } from '../../../../../hack/paths.ts';
import { broker } from '../../../../../pkg/dataplane/brokers/redis/index.ts';
import { inProcess } from '../../../../support/brokers/in-process.ts';
import { scratchFolder } from '../../../../support/brokers/index.ts';
import { freePorts } from '../../../../../pkg/framework/testing/ports.ts';
import { startRedis } from '../../../../support/brokers/redis.ts';
import { selfSignedCertificate } from '../../../../support/certificates.ts';
import { eventually } from '../../../../support/eventually.ts';
import { memoryLimit } from '../../../../support/memory-limit.ts';
import { backlogConformance } from '../backlog.ts';
import { conformance } from '../conformance.ts';
import { connectorWorld, numbered, texts } from '../world.ts';
import { workerTests } from './worker.ts';

const mebibyte = 2 ** 20;
const patience = { timeoutMs: 60_000 };
const inOrder = (items) => items.map((item) => String(item.body ?? item));

describe('redis connector', () => {
  const { cert, key } = selfSignedCertificate();
  let tlsPort;
  const world = connectorWorld(async () => {
    [tlsPort] = await freePorts(1);
    const pem = join(scratchFolder(), 'both.pem');
    writeFileSync(pem, cert + key);
    const files = ['cert', 'key', 'ca-cert'].flatMap((name) => [`--tls-${name}-file`, pem]);
    return startRedis(['--tls-port', String(tlsPort), ...files]);
  });
  const redis = (...command) => world.broker().send(...command);
  const listed = async ({ env }) => inOrder(await redis('LRANGE', env.TOPIC, '0', '-1'));
  const sideKeys = ({ env }) => redis('KEYS', `*${env.TOPIC}:*`);
  const { receive, look } = inProcess(broker);
  conformance(world);
  backlogConformance(world, { targetKey: 'LIST_LENGTH', target: 5, countsHeld: false });
  describe('for a worker', () => workerTests(world));

  /** A user who may do what `rules` say, with the keys that the manual names. */
  async function userOf({ env: { TOPIC } }, ...rules) {
    await redis('ACL', 'SETUSER', TOPIC, 'reset', 'on', '>pw', `~${TOPIC}`, `~${TOPIC}:ebbtide:*`, ...rules);
    return { USERNAME: TOPIC, PASSWORD: 'pw', RESPONSE_TOPIC: '', ERROR_TOPIC: '' };
  }

  it('puts back at a stop what it held through an outage, in order', async () => {
    const queues = await world.queues();
    const sink = await world.sink();
    await sink.stop();
    await queues.publish(numbered(15));
    const connector = await world.connector(queues, sink, { CONCURRENT: '12' });
    await connector.problem('FunctionUnreachable');
    expect(await connector.stop()).to.equal(0);
    expect(await listed(queues)).to.eql(inOrder(numbered(15)));
    expect(await sideKeys(queues)).to.be.empty;
  });

  it("puts back at a stop those that wait for a retry, and leaves another replica's alone", async () => {
    const queues = await world.queues();
    const env = { ...queues.env, LEASE_DURATION: '1m' };
    await queues.publish(numbered(1));
    const staying = receive(env);
    await staying.received(1);
    await queues.publish(numbered(3, 1));
    const leaving = receive(env, (message) => message.release(600_000 - 1000 * Number(message.text)));
    await leaving.received(3);
    await leaving.close();
    expect(await listed(queues)).to.eql(['1', '2', '3']);
    expect(inOrder(await redis('HVALS', `${env.TOPIC}:ebbtide:bodies`))).to.eql(['0']);
  });

  it('looks for a good message behind a bad one whose call was open when the outage was declared', async () => {
    const queues = await world.queues();
    await queues.publish(['bad', 'slow', 'good'].map((body) => ({ body })));
    const outage = Promise.withResolvers();
    const sink = await world.sink(async ({ body }) => {
      if (String(body) === 'slow') await outage.promise;
      return String(body) === 'good' ? 200 : 503;
    });
    const { logs } = await world.connector(queues, sink);
    await eventually(() => expect(logs.map(({ reason }) => reason)).to.include('FunctionUnreachable'));
    outage.resolve();
    await eventually(() => expect(inOrder(sink.requests)).to.include('good'), { timeoutMs: 20_000 });
  });

  it('gives fresh messages their turn among retries that are always due', async () => {
    const queues = await world.queues();
    await queues.publish(['bad', 'worse', 'good'].map((body) => ({ body })));
    const consumer = receive(queues.env, (message) => setTimeout(() => message.release(1), 100));
    await consumer.received(6);
    expect(consumer.texts().slice(0, 6)).to.include('good');
  });

  it('waits out a long delay in full', async () => {
    const queues = await world.queues();
    await queues.publish(numbered(1));
    const [message] = await receive(queues.env).received(1);
    const due = Date.now() + 3_600_000;
    message.release(3_600_000.25);
    const score = () => redis('ZSCORE', `${queues.env.TOPIC}:ebbtide:leases`, message.id);
    await eventually(async () => expect(Number(await score())).to.be.at.least(due));
  });

  it('carries on from what release fbcf760 stored, as a user with only the rights that it needed', async () => {
    const queues = await world.queues();
    const key = (name) => `${queues.env.TOPIC}:ebbtide:${name}`;
    // Handed back at a stop, held at a kill, and waiting for a retry.
    for (const [id, body, lease, deliveries] of [
      ['1798560851873423-000-8d13eba1', 'handed back', '0', '1'],
      ['1798560851873423-001-8d13eba1', 'held', '1798560857614', '1'],
      ['1798560851873423-002-8d13eba1', 'failed', '1798560855364', '2'],
    ]) {
      await redis('HSET', key('bodies'), id, body);
      await redis('ZADD', key('leases'), lease, id);
      await redis('HSET', key('deliveries'), id, deliveries);
    }
    await queues.publish(numbered(1));
    const commands =
      'eval time ltrim lindex llen blmove zadd zrem zcard zrangebyscore hget hset hdel hincrby';
    const login = await userOf(queues, ...commands.split(' ').map((name) => `+${name}`));
    const sink = await world.sink();
    await world.connector(queues, sink, login);
    const calls = await sink.received(4);
    expect(inOrder(calls)).to.eql(['handed back', 'failed', 'held', '0']);
    expect(calls[1].headers).to.include({
      'ebbtide-message-id': '1798560851873423-002-8d13eba1',
      'ebbtide-attempt': '3',
    });
    await eventually(async () => expect(await sideKeys(queues)).to.be.empty);
  });

  it('works for a user who may run neither TIME nor BLMOVE', async () => {
    const queues = await world.queues();
    const env = { ...queues.env, ...(await userOf(queues, '+@all', '-time', '-blmove')), CONCURRENT: '2' };
    const { listening, result } = look(env);
    await listening;
    await queues.publish(numbered(50));
    expect(await result).to.exist;
    const consumer = receive(env, (message) =>
      message.deliveries > 1 ? message.acknowledge() : message.release(1),
    );
    await eventually(async () => expect(await queues.unsettled()).to.equal(0));
    expect(texts(consumer.texts())).to.eql(texts([...numbered(50), ...numbered(50)]));
  });

  it('names the command or the keys that a user lacks, and copies no message meanwhile', async () => {
    const commands = ['eval', 'ltrim', 'lindex', 'zrangebyscore', 'zadd', 'zrem', 'hset', 'hdel', 'hincrby'];
    const problemUnder = async (...rules) => {
      const queues = await world.queues();
      await queues.publish(numbered(1));
      const login = await userOf(
        queues,
        '+@all',
        ...rules.map((rule) => rule.replace('*', queues.env.TOPIC)),
      );
      const { message } = await receive({ ...queues.env, ...login }).problem();
      expect([await listed(queues), await sideKeys(queues)], message).to.eql([['0'], []]);
      return message;
    };
    expect(await Promise.all(commands.map((name) => problemUnder(`-${name}`)))).to.eql(
      commands.map(
        (name) => `Redis denies the command ${name.toUpperCase()}; add +${name} to the user's ACL`,
      ),
    );
    expect(await problemUnder('resetkeys', '~*')).to.include('<topic>:ebbtide:*');
  });

  it('leaves a message of 150 MB on the list, names it, and delivers those around it', async function () {
    this.timeout(120_000);
    const memory = memoryLimit(this);
    const queues = await world.queues();
    const sink = await world.sink();
    const connector = await world.connector(queues, sink, { RESPONSE_TOPIC: '' }, memory);
    await connector.pulling();
    await redis(
      'EVAL',
      "redis.call('RPUSH', KEYS[1], string.rep(string.rep('x', 1e3), 150e3), 0, 1)",
      '1',
      queues.env.TOPIC,
    );
    expect((await connector.problem('MessageTooLarge')).message).to.include('head of the list');
    await sink.received(2, patience);
    await queues.publish(numbered(2, 2));
    expect(inOrder(await sink.received(4, patience))).to.eql(inOrder(numbered(4)));
    expect(await redis('LLEN', queues.env.TOPIC)).to.equal(1);
    expect(memory.kills()).to.equal(0);

    await redis('DEL', queues.env.TOPIC);
    await eventually(() => expect(connector.reports.at(-1).problem).to.be.undefined);
  });

  it('returns to the list a message in flight that is too large for it', async () => {
    const queues = await world.queues();
    const { TOPIC: list } = queues.env;
    await redis('HSET', `${list}:ebbtide:bodies`, '1', Buffer.alloc(17 * mebibyte));
    await redis('ZADD', `${list}:ebbtide:leases`, '0', '1');
    await queues.publish(numbered(1));
    const sink = await world.sink();
    await (await world.connector(queues, sink)).problem('MessageTooLarge');
    expect(inOrder(await sink.received(1))).to.eql(['0']);
    await eventually(async () => expect(await sideKeys(queues)).to.be.empty);
    expect(await redis('LLEN', list)).to.equal(1);
    await redis('DEL', list);
  });

  it('delivers many messages of 10 MB within its memory', async function () {
    this.timeout(120_000);
    const memory = memoryLimit(this);
    const queues = await world.queues();
    const sink = await world.sink(() => sleep(100, 200), { keepBodies: false });
    const body = Buffer.alloc(10e6);
    for (let count = 0; count < 30; count++) await queues.publish([{ body }]);
    await world.connector(queues, sink, { CONCURRENT: '30', RESPONSE_TOPIC: '' }, memory);
    await sink.received(30, patience);
    expect(memory.kills()).to.equal(0);
  });

  it("keeps the list's order across a restart, and leaves no key behind", async () => {
    const queues = await world.queues();
    const sink = await world.sink();
    const messages = numbered(3000);
    await queues.publish(messages);
    const first = await world.connector(queues, sink, { RESPONSE_TOPIC: '' });
    await sink.received(200);
    await first.stop();
    await world.connector(queues, sink, { RESPONSE_TOPIC: '' });
    expect(inOrder(await sink.received(messages.length))).to.eql(inOrder(messages));
    await eventually(async () => expect(await redis('KEYS', `${queues.env.TOPIC}:*`)).to.be.empty);
  });

  it('has a documented script that puts what was in flight back in the list, in order', async () => {
    const queues = await world.queues();
    const { TOPIC: list } = queues.env;
    const sink = await world.sink(() => new Promise(() => {}));
    await queues.publish(numbered(15));
    const connector = await world.connector(queues, sink, { CONCURRENT: '12' });
    await sink.received(12);
    await connector.stop('SIGKILL');

    const [, script] = /EVAL '([^']+)'/.exec(readFileSync(inCheckout('docs/brokers/redis.md'), 'utf8'));
    const keys = ['bodies', 'leases', 'deliveries'].map((name) => `${list}:ebbtide:${name}`);
    expect(await redis('EVAL', script, '4', list, ...keys)).to.equal(12);
    expect(inOrder(await redis('LRANGE', list, '0', '-1'))).to.eql(inOrder(numbered(15)));
    expect(await redis('EXISTS', ...keys)).to.equal(0);
  });

  it('leaves the backlog of a slow function in the list, where KEDA counts it', async () => {
    const queues = await world.queues();
    const sink = await world.sink(() => new Promise(() => {}));
    await queues.publish(numbered(10));
    await world.connector(queues, sink, { CONCURRENT: '3' });
    await sink.received(3);
    expect(await redis('LLEN', queues.env.TOPIC)).to.equal(7);
  });

  it('drains a Redis that is out of memory', async () => {
    const queues = await world.queues();
    const sink = await world.sink();
    await queues.publish(numbered(3));
    await redis('CONFIG', 'SET', 'maxmemory', '1');
    try {
      await world.connector(queues, sink, { RESPONSE_TOPIC: '' });
      await sink.received(3);
    } finally {
      await redis('CONFIG', 'SET', 'maxmemory', '0');
    }
  });

  it("reads user, password, database and TLS as KEDA's trigger does", async () => {
    const queues = await world.queues();
    const sink = await world.sink();
    await redis('ACL', 'SETUSER', 'shop', 'on', '>s3cret', `~${queues.env.TOPIC}*`, '+@all');
    await queues.publish(numbered(1));
    await redis('MOVE', queues.env.TOPIC, '3');
    const address = { ADDRESS: '', HOST: 'localhost', PORT: String(tlsPort), DATABASE_INDEX: '3' };
    const tls = { TLS: 'enable', CA: cert, CERT: cert, KEY: key };
    const env = { ...address, ...tls, USERNAME: 'shop', PASSWORD_FROM_ENV: 'REDIS_PW', REDIS_PW: 's3cret' };

    const [untrusting, mistaken] = await Promise.all([
      world.connector(queues, sink, { ...env, CA: '' }),
      world.connector(queues, sink, { ...env, REDIS_PW: 'not-the-s3cret' }),
    ]);
    await untrusting.problem('TlsFailed');
    await mistaken.problem('AuthenticationFailed');
    expect(JSON.stringify([mistaken.logs, mistaken.reports])).to.not.include('s3cret');
    await world.connector(queues, sink, env);
    await sink.received(1);
  });

  describe('sentinel', () => {
    it('sees a publish, and neither takes nor moves anything', async () => {
      const queues = await world.queues();
      const { listening, result } = look(queues.env);
      await listening;
      await queues.publish(numbered(3));
      expect(await (await result).release()).to.equal(0);
      expect(inOrder(await redis('LRANGE', queues.env.TOPIC, '0', '-1'))).to.eql(['0', '1', '2']);
    });

    for (const secure of [false, true]) {
      it(`hangs up on a large message instead of reading it${secure ? ', over TLS' : ''}`, async () => {
        const queues = await world.queues();
        const tls = { ADDRESS: `localhost:${tlsPort}`, TLS: 'enable', CA: cert, CERT: cert, KEY: key };
        const { listening, result } = look({ ...queues.env, ...(secure && tls) });
        await listening;
        await redis('CONFIG', 'RESETSTAT');
        await queues.publish([{ body: Buffer.alloc(32 * mebibyte) }]);
        expect(await result).to.exist;
        const [, sent] = /total_net_output_bytes:(\d+)/.exec(String(await redis('INFO', 'stats')));
        expect(Number(sent)).to.be.below(16 * mebibyte);
        expect(await redis('LLEN', queues.env.TOPIC)).to.equal(1);
        await redis('DEL', queues.env.TOPIC);
      });
    }

    it('sees the message that a killed connector held, which then comes as a second attempt', async () => {
      const queues = await world.queues();
      const sink = await world.sink(() => new Promise(() => {}));
      await queues.publish(numbered(1));
      const connector = await world.connector(queues, sink, { LEASE_DURATION: '1s' });
      await sink.received(1);
      await connector.stop('SIGKILL');
      expect(await redis('LLEN', queues.env.TOPIC)).to.equal(0);
      expect(await look(queues.env).result).to.exist;
      await world.connector(queues, sink);
      expect((await sink.received(2))[1].headers['ebbtide-attempt']).to.equal('2');
    });

    it('ends with nothing when told to, and hangs up', async () => {
      const { listening, result, abort } = look({ ...(await world.queues()).env, DATABASE_INDEX: '7' });
      await listening;
      expect(String(await redis('CLIENT', 'LIST'))).to.include(' db=7 ');
      abort();
      expect(await result).to.be.undefined;
      await eventually(async () => expect(String(await redis('CLIENT', 'LIST'))).to.not.include(' db=7 '));
    });

    it('can be stopped while it is still dialling', async () => {
      const { result, abort } = look((await world.queues()).env);
      abort();
      expect(await result).to.be.undefined;
    });

    it('names the cause when it cannot look', async () => {
      const { env } = await world.queues();
      await redis('SET', env.TOPIC, 'text');
      expect((await look(env).result.catch((error) => error)).message).to.include('other than a list');
    });

    it('polls a Redis that is too old for BLMOVE', async () => {
      const old = await startRedis(['--rename-command', 'BLMOVE', '']);
      try {
        const queues = await old.queues('orders');
        const { listening, result } = look(queues.env);
        await listening;
        await queues.publish(numbered(1));
        expect(await result).to.exist;
      } finally {
        await old.stop();
      }
    });
  });
});
