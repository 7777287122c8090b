import { setTimeout as sleep } from 'node:timers/promises';
import { createClient, RESP_TYPES } from '@redis/client';
import { installed, scratchFolder, startServer, type Queues, type RunningBroker } from './index.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';

/** `flags` go to redis-server. */
export async function startRedis(flags: readonly string[] = []) {
  const [port = 0] = await freePorts(1);
  const storage = ['--dir', scratchFolder(), '--save', '', '--appendonly', 'yes', '--appendfsync', 'no'];
  const args = ['--bind', '127.0.0.1', '--port', String(port), ...storage, ...flags];
  const launch = () => startServer(installed('env/bin/redis-server'), args, { port });
  let server = await launch();
  const client = createClient({
    socket: { host: '127.0.0.1', port, reconnectStrategy: 50 },
    RESP: 2,
    commandOptions: { timeout: undefined, typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } },
  });
  await client.on('error', () => {}).connect();
  const send = <T>(...command: (string | Buffer)[]) => client.sendCommand<T>(command);

  const broker: RunningBroker = {
    deadlineMs: 3000,
    lacks: ['headers', 'keys'],
    queues: async (name): Promise<Queues> => ({
      env: {
        MESSAGE_QUEUE_TYPE: 'redis',
        TOPIC: name,
        RESPONSE_TOPIC: `${name}-replies`,
        ERROR_TOPIC: `${name}-errors`,
        ADDRESS: `127.0.0.1:${port}`,
        LEASE_DURATION: '3s',
      },
      publish: (messages) => send('RPUSH', name, ...messages.map(({ body }) => body)),
      replies: () => send('LRANGE', `${name}-replies`, '0', '-1'),
      errors: () => send('LRANGE', `${name}-errors`, '0', '-1'),
      unsettled: () =>
        send(
          'EVAL',
          "return redis.call('LLEN', KEYS[1]) + redis.call('HLEN', KEYS[2])",
          '2',
          name,
          `${name}:ebbtide:bodies`,
        ),
    }),
    async disrupt() {
      await server.stop();
      server = await launch();
      // It takes connections before it has loaded its data.
      while (!server.output().includes('Ready to accept connections')) await sleep(20);
    },
    async stop() {
      client.destroy();
      await server.stop();
    },
  };
  return { ...broker, port, send };
}
