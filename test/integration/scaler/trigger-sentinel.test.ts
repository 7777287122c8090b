import { expect } from 'chai';
import { createLogger } from '../../../pkg/runtime/log.ts';
import { TriggerSentinel } from '../../../pkg/scaler/queue/trigger-sentinel.ts';
import { secretReader } from '../../../pkg/scaler/secrets.ts';
import { startRedis } from '../../support/brokers/redis.ts';

describe("a trigger's sentinel", function () {
  this.timeout(60_000);
  const secrets = new Map();
  const client = { get: async (_kind, { namespace, name }) => secrets.get(`${namespace}/${name}`) };
  const access = {
    readSecret: secretReader(client as never),
    log: createLogger('test', 'silent'),
    emulator: false,
  } as never;
  const looking = new AbortController();
  let redis;

  before(async () => {
    redis = await startRedis();
    await redis.send('ACL', 'SETUSER', 'reader', 'on', '>low-water', '~*', '&*', '+@all');
  });
  after(() => (looking.abort(), redis.stop()));

  const sentinelOf = (values, ...references) =>
    new TriggerSentinel(
      'shop',
      [...Object.entries<string>(values).map(([name, value]) => ({ name, value })), ...references],
      access,
    );
  const password = (name) => ({ name: 'PASSWORD', valueFrom: { secretKeyRef: { name, key: 'password' } } });
  const store = (key, value) => secrets.set(key, { data: { password: btoa(value) } });
  const onRedis = (topic) => ({
    MESSAGE_QUEUE_TYPE: 'redis',
    TOPIC: topic,
    ADDRESS: `127.0.0.1:${redis.port}`,
    USERNAME: 'reader',
  });
  const failureOf = (sentinel) => sentinel.look(looking.signal, () => {}).catch((error) => error);

  it("watches the connector's queue with its Secret, and takes nothing", async () => {
    store('shop/right', 'low-water');
    // In a Deployment a dollar is doubled.
    const sentinel = sentinelOf(onRedis('us$$'), password('right'));
    expect(await sentinel.look(looking.signal, () => void redis.send('RPUSH', 'us$', 'one'))).to.respondTo(
      'release',
    );
    expect(await redis.send('LLEN', 'us$')).to.equal(1);
  });

  it('reads the Secret again after a failure, and only in its own namespace', async () => {
    await redis.send('RPUSH', 'late', 'one');
    const sentinel = sentinelOf(onRedis('late'), password('late'));
    store('bank/late', 'low-water');
    expect((await failureOf(sentinel)).message).to.equal('Secret late does not exist; create it');
    store('shop/late', 'high-water');
    const refusal = await failureOf(sentinel);
    expect(`${refusal.message} ${refusal.cause}`)
      .to.match(/password/i)
      .and.not.include('high-water');
    store('shop/late', 'low-water');
    expect(await sentinel.look(looking.signal, () => {})).to.respondTo('release');
  });

  it("lends Pub/Sub no identity of the scaler's", async () => {
    const sentinel = sentinelOf({
      MESSAGE_QUEUE_TYPE: 'gcp-pubsub',
      SUBSCRIPTION_NAME: 'projects/p/subscriptions/theirs',
    });
    expect((await failureOf(sentinel)).message).to.include('lends its own identity to no trigger');
  });
});
