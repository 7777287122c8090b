import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect, type ChannelModel, type ConfirmChannel } from 'amqplib';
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

export const rabbitUser = { username: 'ebbtide', password: 'open-sesame' };
/** May consume, and nothing else. */
export const rabbitReader = { username: 'reader', password: 'open-sesame' };
export const maxMessageBytes = 4 * 1024 * 1024;

/** One node on loopback, with the virtual hosts `/` and `shop/eu`. Queues named `policy-…` get a delivery limit of 2. */
export async function startRabbitMq(largestBytes = maxMessageBytes) {
  const [port, tlsPort = 0, distributionPort, epmdPort = 0] = await freePorts(4);
  const folder = scratchFolder();
  const certificate = selfSignedCertificate();
  writeConfig(folder, `127.0.0.1:${port}`, tlsPort, certificate, largestBytes);
  const env = {
    PATH: `${installed('env/bin')}:${process.env.PATH}`,
    HOME: folder,
    ERL_EPMD_ADDRESS: '127.0.0.1',
    ERL_EPMD_PORT: String(epmdPort),
    RABBITMQ_NODENAME: 'rabbit@localhost',
    RABBITMQ_DIST_PORT: String(distributionPort),
    RABBITMQ_CONFIG_FILE: join(folder, 'rabbitmq.conf'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(folder, 'plugins'),
    RABBITMQ_MNESIA_BASE: join(folder, 'data'),
    RABBITMQ_LOG_BASE: folder,
    RABBITMQ_LOGS: '-',
    // One scheduler, which sleeps rather than spins when it has nothing to do.
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '+S 1:1 +SDio 2 +sbwt none +sbwtdcpu none +sbwtdio none +stbt u',
    // Consumer timeouts are looked for at this interval, which is otherwise a minute.
    RABBITMQ_SERVER_START_ARGS: '-rabbit channel_tick_interval 500',
  };
  // Left to itself, Erlang starts a port mapper that outlives it.
  const epmd = await startServer(installed('env/bin/epmd'), [], { port: epmdPort, env });
  const url = `amqp://${rabbitUser.username}:${rabbitUser.password}@127.0.0.1:${port}`;

  let connection: ChannelModel;
  let channel: ConfirmChannel;
  const launch = async () => {
    const command = installed('env/lib/rabbitmq/sbin/rabbitmq-server');
    const server = await startServer(command, [], { port: tlsPort, env, cwd: folder });
    connection = await waitFor('RabbitMQ', () => connect(url, { noDelay: true }));
    connection.on('error', () => {});
    channel = await connection.createConfirmChannel();
    return server;
  };
  let server = await launch();

  /** Moves what `queue` holds into `taken`, as AMQP cannot look without taking. */
  const collector = (queue: string) => {
    const taken: Buffer[] = [];
    return async () => {
      for (let got; (got = await channel.get(queue, { noAck: true }));) taken.push(got.content);
      return [...taken];
    };
  };

  const queues = async (name: string, queueArguments: Record<string, unknown> = {}) => {
    const [replyQueue, errorQueue] = [`${name}-replies`, `${name}-errors`];
    await channel.assertQueue(name, { arguments: queueArguments });
    // A message with a key needs an exchange, as the default one takes the key for the queue's name.
    await channel.assertExchange(name, 'fanout');
    await channel.bindQueue(name, name, '');
    for (const queue of [replyQueue, errorQueue]) await channel.assertQueue(queue);
    return {
      env: {
        MESSAGE_QUEUE_TYPE: 'rabbitmq',
        TOPIC: name,
        RESPONSE_TOPIC: replyQueue,
        ERROR_TOPIC: errorQueue,
        HOST: url,
        QUEUE_NAME: name,
      },
      async publish(messages: readonly TestMessage[]) {
        for (const { body, headers, key } of messages) {
          const options = { persistent: true, headers, messageId: randomUUID() };
          channel.publish(key === undefined ? '' : name, key ?? name, body, options);
        }
        await channel.waitForConfirms();
      },
      replies: collector(replyQueue),
      errors: collector(errorQueue),
      /** Messages that no consumer holds. AMQP does not tell of the others. */
      ready: async () => (await channel.checkQueue(name)).messageCount,
    } satisfies Queues & Record<string, unknown>;
  };

  return {
    deadlineMs: 0,
    lacks: ['a dry run'] as const,
    url,
    tlsAddress: `127.0.0.1:${tlsPort}`,
    certificate,
    /** Logs in with no password. */
    clientCertificate: () => issueClientCertificate(folder),
    channel: () => channel,
    queues,
    async disrupt() {
      await server.stop();
      server = await launch();
    },
    async stop() {
      await connection.close().catch(() => {});
      await server.stop();
      await epmd.stop();
    },
  } satisfies RunningBroker & Record<string, unknown>;
}

// Erlang refuses a client's certificate that signs itself, even one that it trusts.
function issueClientCertificate(cwd: string) {
  const command =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=client ' +
    '-CA cert.pem -CAkey key.pem -addext basicConstraints=CA:false -keyout client.key -out client.pem';
  execFileSync('openssl', command.split(' '), { cwd, stdio: 'pipe' });
  const [key, cert] = ['client.key', 'client.pem'].map((name) => readFileSync(join(cwd, name), 'utf8'));
  return { key, cert };
}

function writeConfig(
  folder: string,
  address: string,
  tlsPort: number,
  { key, cert }: { key: string; cert: string },
  largestBytes: number,
) {
  const vhosts = ['/', 'shop/eu'];
  const users = [
    { name: rabbitUser.username, password: rabbitUser.password, tags: [] },
    { name: rabbitReader.username, password: rabbitReader.password, tags: [] },
    { name: 'CN=client', password_hash: '', tags: [] },
  ];
  const files = {
    'key.pem': key,
    'cert.pem': cert,
    plugins: '[rabbitmq_auth_mechanism_ssl].',
    'definitions.json': JSON.stringify({
      users,
      vhosts: vhosts.map((name) => ({ name })),
      permissions: users.flatMap(({ name: user }) => {
        const rest = user === rabbitReader.username ? '^$' : '.*';
        return vhosts.map((vhost) => ({ user, vhost, configure: rest, write: rest, read: '.*' }));
      }),
      policies: [
        {
          vhost: '/',
          name: 'limit',
          pattern: '^policy-',
          'apply-to': 'quorum_queues',
          definition: { 'delivery-limit': 2 },
        },
      ],
    }),
    'rabbitmq.conf': [
      `listeners.tcp.1 = ${address}`,
      `listeners.ssl.1 = 127.0.0.1:${tlsPort}`,
      'distribution.listener.interface = 127.0.0.1',
      `ssl_options.keyfile = ${folder}/key.pem`,
      `ssl_options.certfile = ${folder}/cert.pem`,
      `ssl_options.cacertfile = ${folder}/cert.pem`,
      'ssl_options.verify = verify_peer',
      'ssl_options.fail_if_no_peer_cert = false',
      'auth_mechanisms.1 = PLAIN',
      'auth_mechanisms.2 = EXTERNAL',
      'definitions.import_backend = local_filesystem',
      `definitions.local.path = ${folder}/definitions.json`,
      `max_message_size = ${largestBytes}`,
      'log.console.level = warning',
      '',
    ].join('\n'),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
}
