import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

// Typed, because this is what each broker supplies to the conformance suite and to the benchmarks.
export interface TestMessage {
  readonly body: Buffer;
  readonly headers?: Record<string, string>;
  /** Where the broker has keys. */
  readonly key?: string;
}

/** A new source queue with its response and error queues, seen through a client that is not the connector. */
export interface Queues {
  /**
   * A connector's variables: MESSAGE_QUEUE_TYPE, TOPIC, RESPONSE_TOPIC, ERROR_TOPIC and the broker's keys.
   * They make it read what was published before it started, and make every deadline as short as it can be.
   */
  readonly env: Record<string, string>;
  /** Resolves once the broker has them. Where there are partitions, they go to each of two or more in turn. */
  publish(messages: readonly TestMessage[]): Promise<void>;
  /** Every body that has reached the response queue so far. Asking again yields them again. */
  replies(): Promise<Buffer[]>;
  errors(): Promise<Buffer[]>;
  /** Messages not yet acknowledged or committed, in flight or not. Absent if the broker cannot tell. */
  unsettled?(): Promise<number>;
}

export interface RunningBroker {
  /** How long the broker waits for a silent holder of a message, under `env`; 0 if only a connection holds it. */
  readonly deadlineMs: number;
  /** What the broker, or upstream's contract for it, cannot carry. */
  readonly lacks?: readonly (
    'headers' | 'keys' | 'empty bodies' | 'binary bodies' | 'large binary bodies' | 'a dry run'
  )[];
  /** `name` is new each time, and made of lower-case letters, digits and hyphens. */
  queues(name: string): Promise<Queues>;
  /** Restarts the broker with its data, or cuts every connector's connection. `Queues` work afterwards. */
  disrupt(): Promise<void>;
  stop(): Promise<void>;
}

const home = join(import.meta.dirname, '../../../.tools/brokers');

/** A path in .tools/brokers, such as `env/bin/redis-server`, `bin/nats-server` or `kafka`. */
export function installed(path: string): string {
  if (existsSync(join(home, path))) return join(home, path);
  throw new Error(`.tools/brokers/${path} is missing; run: hack/tools.sh brokers`);
}

/** A folder that goes when the process ends. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'ebbtide-broker-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** Runs a server in a process group of its own, and waits until `port` takes connections. */
export async function startServer(
  command: string,
  args: readonly string[],
  { port, env = {}, cwd }: { port: number; env?: Record<string, string>; cwd?: string },
) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env }, detached: true });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => (output = (output + chunk).slice(-4000)));
  }
  let running = true;
  const exited = once(child, 'exit')
    .catch((error: Error) => (output = error.message))
    .then(() => void (running = false));
  const kill = (signal: NodeJS.Signals) => running && child.pid && process.kill(-child.pid, signal);
  const killNow = () => void kill('SIGKILL');
  process.once('exit', killNow);

  const deadline = performance.now() + 120_000;
  while (!(await isListening(port))) {
    if (!running || performance.now() > deadline) {
      killNow();
      throw new Error(`${command} did not start:\n${output}`);
    }
    await sleep(50);
  }
  return {
    output: () => output,
    async stop(signal: NodeJS.Signals = 'SIGKILL') {
      kill(signal);
      await exited;
      process.off('exit', killNow);
    },
  };
}

function isListening(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(() => true)
    .catch(() => false)
    .finally(() => socket.destroy());
}

/** Stands between connectors and a broker on loopback, so that their connections can be cut. */
export async function startProxy(target: number) {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: target, host: '127.0.0.1', noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from);
      from.pipe(to);
      from.on('error', () => to.destroy()).on('close', () => sockets.delete(from) && to.end());
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => sockets.forEach((socket) => socket.destroy());
  return {
    port: (server.address() as AddressInfo).port,
    cut,
    async stop() {
      const closed = once(server.close(), 'close');
      cut();
      await closed;
    },
  };
}
