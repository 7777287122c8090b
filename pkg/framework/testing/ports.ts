import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Below the ports that kernels hand out, one of which any process may get before our server has started. */
const [lowest, beyond] = [12_000, 20_000];

/** Loopback ports that are free, and that no other caller gets for as long as this process runs. */
export function freePorts(count: number): Promise<number[]> {
  return Promise.all(Array.from({ length: count }, freePort));
}

export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(lowest, beyond);
    if (await claim(port)) return port;
  }
  throw new Error(`found no free port from ${lowest} to ${beyond - 1}`);
}

/** The claim is a UDP socket of the same number, which leaves the TCP port free and ends with the process. */
async function claim(port: number): Promise<boolean> {
  const [held, probe] = [createSocket('udp4').unref(), createServer()];
  try {
    await once(held.bind(port, '127.0.0.1'), 'listening');
    await once(probe.listen(port, '127.0.0.1'), 'listening');
    await once(probe.close(), 'close');
    return true;
  } catch (error) {
    held.close();
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return false;
    throw error;
  }
}
