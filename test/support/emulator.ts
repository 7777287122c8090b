import { spawn } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { v1 } from '@google-cloud/pubsub';
import { credentials } from '@grpc/grpc-js';
import type { Command } from '../../hack/commands.ts';
import {
  emulatorFolder,
  pubSubServer,
  pubSubServers,
  strictServer,
} from '../../hack/sandbox/pubsub-server.ts';
import { freePort } from '../../pkg/framework/testing/ports.ts';

// Typed, because the benchmarks use this file too.
interface Published {
  readonly data?: string | Uint8Array;
  readonly attributes?: Record<string, string>;
  readonly orderingKey?: string;
}

function emulatorCommand(): Command {
  const home = emulatorFolder();
  const lib = join(home, 'lib');
  const jar = existsSync(lib) && readdirSync(lib).find((name) => name.endsWith('.jar'));
  if (jar) return ['java', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-jar', join(lib, jar)];
  throw new Error(
    `no Pub/Sub emulator in ${home}; run "gcloud components install pubsub-emulator" or set PUBSUB_EMULATOR_DIR`,
  );
}

/** Starts Google's Pub/Sub emulator on a free loopback port, or the strict server in its place: see `pubSubServer`. */
export async function startEmulator({ port = 0 } = {}) {
  port ||= await freePort();
  const server = pubSubServer();
  const [program, ...args] = server === 'emulator' ? emulatorCommand() : strictServer;
  const child = spawn(program, [...args, '--host=127.0.0.1', `--port=${port}`], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  const exited = new Promise((resolve) => child.once('close', resolve));
  await new Promise<void>((resolve, reject) => {
    let output = '';
    child.once('error', (error) =>
      reject(new Error(`${pubSubServers[server]} needs ${program}: ${error.message}`)),
    );
    child.once('exit', () => reject(new Error(`${pubSubServers[server]} did not start:\n${output}`)));
    child.stderr.on('data', (chunk) => {
      output = (output + chunk).slice(-4000);
      if (output.includes('Server started')) resolve();
    });
  });

  const clients = connectEmulator(port);
  return {
    ...clients,
    pid: child.pid,
    async stop() {
      await clients.close();
      process.off('exit', kill);
      kill();
      await exited;
    },
  };
}

/**
 * Helpers for the emulator on a loopback port. They use Google's own client, so that ours is checked
 * against another implementation, and take full resource paths.
 */
export function connectEmulator(port: number) {
  const options = {
    servicePath: '127.0.0.1',
    port,
    sslCreds: credentials.createInsecure(),
    projectId: 'test',
    universeDomain: 'googleapis.com',
  };
  const publisher = new v1.PublisherClient(options);
  const subscriber = new v1.SubscriberClient(options);
  return {
    host: `127.0.0.1:${port}`,
    port,
    publisher,
    subscriber,
    async createTopic(name: string) {
      await publisher.createTopic({ name });
    },
    async createSubscription(name: string, topic: string, fields = {}) {
      await subscriber.createSubscription({ name, topic, ...fields });
    },
    /** Publishes `{ data, attributes, orderingKey }` objects in one call, and returns their IDs. */
    async publish(topic: string, messages: readonly Published[]) {
      const [{ messageIds }] = await publisher.publish({
        topic,
        messages: messages.map((message) => ({ ...message, data: Buffer.from(message.data ?? '') })),
      });
      return messageIds ?? [];
    },
    close: () => Promise.all([publisher.close(), subscriber.close()]),
  };
}
