import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AckPolicy, jetstreamManager, type ConsumerConfig, type StreamConfig } from '@nats-io/jetstream';
import { connect, headers as natsHeaders, nanos } from '@nats-io/transport-node';
import { eventually } from '../eventually.ts';
import { installed, scratchFolder, startServer, type Queues } from './index.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';

const ackWaitMs = 2000;

/** nats-server with JetStream. `config` is added to its configuration file. */
export async function startNatsServer(config = '') {
  const [port = 0, monitoringPort = 0] = await freePorts(2);
  const folder = scratchFolder();
  const file = join(folder, 'nats.conf');
  const listeners = `listen: "127.0.0.1:${port}"\nhttp: "127.0.0.1:${monitoringPort}"`;
  writeFileSync(file, `${listeners}\njetstream { store_dir: "${folder}" }\n${config}\n`);
  // NATS_SERVER_BINARY runs the same tests on another version.
  const command = process.env.NATS_SERVER_BINARY || installed('bin/nats-server');
  const start = () => startServer(command, ['--config', file], { port });
  let server = await start();
  return {
    port,
    monitoringPort,
    async restart() {
      await server.stop('SIGINT');
      server = await start();
    },
    stop: () => server.stop(),
  };
}

/** Each source has a stream and a pull durable, both named `name`. */
export async function startJetStream(config = '') {
  const server = await startNatsServer(config);
  const url = `nats://127.0.0.1:${server.port}`;
  const connection = await connect({ servers: url, maxReconnectAttempts: -1, reconnectTimeWait: 50 });
  const manager = await jetstreamManager(connection);
  const client = manager.jetstream();

  async function contents(stream: string): Promise<Buffer[]> {
    const { last_seq: length } = (await manager.streams.info(stream)).state;
    const reads = Array.from({ length }, (_, index) =>
      manager.streams.getMessage(stream, { seq: index + 1 }),
    );
    return (await Promise.all(reads)).map((message) => Buffer.from(message?.data ?? []));
  }

  async function queues(
    name: string,
    stream: Partial<StreamConfig> = {},
    durable: Partial<ConsumerConfig> = {},
  ): Promise<Queues> {
    const [topic, replies, errors] = [`${name}.in`, `${name}-replies`, `${name}-errors`];
    await manager.streams.add({ name, subjects: [topic], ...stream });
    for (const output of [replies, errors]) await manager.streams.add({ name: output, subjects: [output] });
    await manager.consumers.add(name, {
      durable_name: name,
      filter_subject: topic,
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(ackWaitMs),
      ...durable,
    });
    return {
      env: {
        MESSAGE_QUEUE_TYPE: 'nats-jetstream',
        TOPIC: topic,
        RESPONSE_TOPIC: replies,
        ERROR_TOPIC: errors,
        NATS_SERVER: url,
        NATS_SERVER_MONITORING_ENDPOINT: `127.0.0.1:${server.monitoringPort}`,
        ACCOUNT: '$G',
        STREAM: name,
        CONSUMER: name,
      },
      async publish(messages) {
        const acks = messages.map(({ body, headers: given = {} }) => {
          const headers = natsHeaders();
          for (const [key, value] of Object.entries(given)) headers.append(key, value);
          return client.publish(topic, body, { headers, timeout: 30_000 });
        });
        await Promise.all(acks);
      },
      replies: () => contents(replies),
      errors: () => contents(errors),
      async unsettled() {
        const info = await manager.consumers.info(name, name);
        return info.num_pending + info.num_ack_pending;
      },
    };
  }

  return {
    deadlineMs: ackWaitMs,
    lacks: ['keys'] as const,
    connection,
    manager,
    queues,
    async disrupt() {
      await server.restart();
      await eventually(() => connection.request('$JS.API.INFO', '', { timeout: 250 }));
    },
    async stop() {
      await connection.close();
      await server.stop();
    },
  };
}
