import { execFile } from 'node:child_process';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import * as kafka from '@platformatic/kafka';
import { waitFor } from '../../../hack/wait.ts';
import { selfSignedCertificate } from '../certificates.ts';
import {
  installed,
  scratchFolder,
  startServer,
  type Queues,
  type RunningBroker,
  type TestMessage,
} from './index.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';

export const kafkaUser = { username: 'ebbtide', password: 'open-sesame' };
const host = '127.0.0.1';
const sessionSeconds = 5;
// The first compiler tier and one collector thread start faster and leave the CPU to the tests.
const quietJvm = ['-Xmx384m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];

/** An OAUTHBEARER token that the SASL listeners take. */
export function unsignedToken() {
  const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const now = Math.floor(Date.now() / 1000);
  return `${encode({ alg: 'none' })}.${encode({ sub: 'ebbtide', iat: now, exp: now + 600 })}.`;
}

type TestRecord = Omit<TestMessage, 'body' | 'headers'> & {
  readonly body: Buffer | null;
  readonly headers?: Record<string, string | Buffer>;
  readonly partition?: number;
  readonly timestamp?: bigint;
};

/** One KRaft node on loopback. Its plain listener sends clients to `advertisedHost`, on the same port. */
export async function startKafka({ advertisedHost = host, properties = [] as string[] } = {}) {
  const [port = 0, controllerPort = 0, saslPort = 0, tlsPort, bothPort] = await freePorts(5);
  const listeners =
    `PLAINTEXT://${host}:${port},SASL_PLAINTEXT://127.0.0.1:${saslPort},` +
    `SSL://127.0.0.1:${tlsPort},SASL_SSL://127.0.0.1:${bothPort}`;
  const certificate = selfSignedCertificate();
  const folder = scratchFolder();
  const config = writeConfig(folder, listeners, advertisedHost, controllerPort, certificate);
  appendFileSync(config, properties.join('\n'));
  const java = [
    ...quietJvm,
    '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
    '-cp',
    `${installed('kafka')}/*`,
  ];
  const { username, password } = kafkaUser;
  await promisify(execFile)('java', [
    ...java,
    ...'kafka.tools.StorageTool format --cluster-id ZWJidGlkZS10ZXN0LWthZg'.split(' '),
    `--config=${config}`,
    ...[256, 512].flatMap((bits) => [
      '--add-scram',
      `SCRAM-SHA-${bits}=[name=${username},password=${password}]`,
    ]),
  ]);

  let connection: Promise<kafka.Connection> | undefined;
  const hangUp = () => {
    void connection?.then((open) => open.close()).catch(() => {});
    connection = undefined;
  };
  /** One request of Kafka's protocol, repeated while the broker starts or elects leaders. */
  const call = (api: { async: Function }, ...args: unknown[]) =>
    waitFor(
      'Kafka',
      async () => {
        connection ??= (async () => {
          const fresh = new kafka.Connection('test').on('error', () => {});
          await fresh.connect(host, port);
          return fresh;
        })();
        try {
          return await api.async(await connection, ...args);
        } catch (error) {
          if (!(error instanceof kafka.ResponseError)) hangUp();
          throw error;
        }
      },
      { timeoutMs: 60_000, intervalMs: 50 },
    );
  const launch = async () => {
    const server = await startServer('java', [...java, 'kafka.Kafka', config], { port: saslPort });
    // The first group to be asked about makes the broker create its topic of offsets.
    await call(kafka.findCoordinatorV2.api, 0, ['any']);
    return server;
  };
  let server = await launch();

  const createTopic = async (name: string, numPartitions: number, configs: Record<string, string> = {}) => {
    const settings = Object.entries(configs).map(([name, value]) => ({ name, value }));
    const topic = { name, numPartitions, replicationFactor: 1, assignments: [], configs: settings };
    await call(kafka.createTopicsV7.api, [topic], 30_000, false);
    await ends(name, numPartitions);
  };
  const ends = async (name: string, count: number): Promise<number[]> => {
    const partitions = upTo(count).map((partitionIndex) => ({
      partitionIndex,
      currentLeaderEpoch: -1,
      timestamp: -1n,
    }));
    const { topics } = await call(kafka.listOffsetsV4.api, -1, 0, [{ name, partitions }]);
    return byPartition(topics[0].partitions).map(({ offset }) => Number(offset));
  };
  /** Reads partition 0 from its start. */
  const read = async (topic: string) => {
    const records: kafka.KafkaRecord[] = [];
    const [end = 0] = await ends(topic, 1);
    while (records.length < end) {
      const from = {
        partition: 0,
        currentLeaderEpoch: -1,
        fetchOffset: BigInt(records.length),
        partitionMaxBytes: 1e6,
      };
      const asked = [{ topicId: topic, partitions: [from] }];
      const { responses } = await call(kafka.fetchV10.api, 0, 1, 1e6, 0, 0, -1, asked, [], '');
      for (const batch of responses[0].partitions[0].records) records.push(...batch.records);
    }
    return records;
  };
  const bodies = async (topic: string) => (await read(topic)).map(({ value }) => value ?? Buffer.alloc(0));

  const queues = async (name: string, partitions = 2, configs: Record<string, string> = {}) => {
    const [replyTopic, errorTopic, group] = [`${name}-replies`, `${name}-errors`, `${name}-group`];
    await Promise.all([
      createTopic(name, partitions, configs),
      createTopic(replyTopic, 1),
      createTopic(errorTopic, 1),
    ]);
    let turn = 0;
    const commits = async () => {
      const asked = { groupId: group, topics: [{ name, partitionIndexes: upTo(partitions) }] };
      const { topics } = await call(kafka.offsetFetchV5.api, [asked], false);
      return byPartition(topics[0].partitions);
    };
    /** Each partition's committed offset, or -1. */
    const committed = async () => (await commits()).map(({ committedOffset }) => Number(committedOffset));
    /** In one request, and so in one batch for each partition. */
    const publishBatch = async (messages: readonly TestRecord[], options = {}) => {
      const records = messages.map(
        ({ body, headers = {}, key, timestamp, partition = turn++ % partitions }) => ({
          topic: name,
          partition,
          timestamp,
          value: body,
          key: key === undefined ? undefined : Buffer.from(key),
          headers: new Map(
            Object.entries(headers).map(([name, value]) => [Buffer.from(name), Buffer.from(value)]),
          ),
        }),
      );
      await call(kafka.produceV7.api, -1, 30_000, records, options);
    };
    const publish = async (messages: readonly TestRecord[], options = {}) => {
      const batches: TestRecord[][] = [];
      let bytes = Infinity;
      for (const message of messages) {
        const length = message.body?.length ?? 0;
        if (bytes + length > 256 * 1024) {
          batches.push([]);
          bytes = 0;
        }
        bytes += length + 100;
        batches.at(-1)!.push(message);
      }
      for (const batch of batches) await publishBatch(batch, options);
    };
    return {
      env: {
        MESSAGE_QUEUE_TYPE: 'kafka',
        TOPIC: name,
        RESPONSE_TOPIC: replyTopic,
        ERROR_TOPIC: errorTopic,
        BOOTSTRAP_SERVERS: `${host}:${port}`,
        CONSUMER_GROUP: group,
        OFFSET_RESET_POLICY: 'earliest',
        SESSION_TIMEOUT_SECONDS: String(sessionSeconds),
      },
      publish,
      publishBatch,
      committed,
      notes: async () => (await commits()).map(({ metadata }) => metadata),
      replies: () => bodies(replyTopic),
      errors: () => bodies(errorTopic),
      async unsettled() {
        const [reached, last] = await Promise.all([committed(), ends(name, partitions)]);
        return last.reduce((sum, end, index) => sum + end - Math.max(0, reached[index] ?? 0), 0);
      },
      /** What `kafka-consumer-groups.sh --reset-offsets` does. It waits for the group to be empty. */
      async moveGroup(partitionIndex: number, offset: number, committedMetadata = '') {
        const moved = [
          { partitionIndex, committedOffset: BigInt(offset), committedLeaderEpoch: -1, committedMetadata },
        ];
        await call(kafka.offsetCommitV6.api, group, -1, '', null, [{ name, partitions: moved }]);
      },
    } satisfies Queues & Record<string, unknown>;
  };

  return {
    deadlineMs: sessionSeconds * 1000,
    /** The server's, and the one client certificate that it trusts. */
    certificate,
    addresses: {
      sasl: `127.0.0.1:${saslPort}`,
      mutualTls: `127.0.0.1:${tlsPort}`,
      saslOverTls: `127.0.0.1:${bothPort}`,
    },
    call,
    createTopic,
    ends,
    read,
    queues,
    async disrupt() {
      hangUp();
      await server.stop('SIGTERM');
      server = await launch();
    },
    async stop() {
      hangUp();
      await server.stop();
    },
  } satisfies RunningBroker & Record<string, unknown>;
}

const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);
const byPartition = (
  entries: { partitionIndex: number; offset?: bigint; committedOffset?: bigint; metadata?: string }[],
) => entries.toSorted((a, b) => a.partitionIndex - b.partitionIndex);

function writeConfig(
  folder: string,
  listeners: string,
  advertisedHost: string,
  controllerPort: number,
  { key, cert }: { key: string; cert: string },
) {
  const security = 'org.apache.kafka.common.security';
  const logins = {
    plain: `${security}.plain.PlainLoginModule required user_${kafkaUser.username}="${kafkaUser.password}";`,
    'scram-sha-256': `${security}.scram.ScramLoginModule required;`,
    'scram-sha-512': `${security}.scram.ScramLoginModule required;`,
    // With no handler named, Kafka takes any unsigned token.
    oauthbearer: `${security}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
  };
  writeFileSync(join(folder, 'keystore.pem'), key + cert);
  writeFileSync(join(folder, 'truststore.pem'), cert);
  const properties = `
    process.roles=broker,controller
    node.id=1
    controller.quorum.voters=1@127.0.0.1:${controllerPort}
    controller.listener.names=CONTROLLER
    listeners=${listeners},CONTROLLER://127.0.0.1:${controllerPort}
    advertised.listeners=${listeners.replace(host, advertisedHost)}
    listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
    log.dirs=${folder}/data
    auto.create.topics.enable=false
    group.initial.rebalance.delay.ms=0
    group.min.session.timeout.ms=1000
    group.coordinator.append.linger.ms=0
    offsets.topic.num.partitions=1
    offsets.topic.replication.factor=1
    transaction.state.log.num.partitions=1
    transaction.state.log.replication.factor=1
    transaction.state.log.min.isr=1
    num.network.threads=1
    num.io.threads=2
    background.threads=2
    log.cleaner.dedupe.buffer.size=2097152
    log.index.size.max.bytes=65536
    # Tests backdate records, which the broker's next sweep would delete from under them.
    log.retention.ms=-1
    ssl.keystore.type=PEM
    ssl.keystore.location=${folder}/keystore.pem
    ssl.truststore.type=PEM
    ssl.truststore.location=${folder}/truststore.pem
    listener.name.ssl.ssl.client.auth=required
    sasl.enabled.mechanisms=${Object.keys(logins).join().toUpperCase()}
    ${['sasl_plaintext', 'sasl_ssl']
      .flatMap((listener) =>
        Object.entries(logins).map(
          ([name, login]) => `listener.name.${listener}.${name}.sasl.jaas.config=${login}`,
        ),
      )
      .join('\n')}
  `;
  writeFileSync(join(folder, 'server.properties'), properties);
  return join(folder, 'server.properties');
}
