import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { freePort } from '../../pkg/framework/testing/ports.ts';
import { eventually } from './eventually.ts';

/**
 * An HTTP server on loopback that records requests as `{ method, url, headers, rawHeaders, body, at }`.
 * `respond` may be async. It returns a status, `{ status, headers, body }`, or nothing for 202.
 */
export async function startSink(respond = async () => 202, { tls, keepBodies = true } = {}) {
  const requests = [];
  const handle = async (incoming, response) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const { method, url, headers, rawHeaders } = incoming;
    const request = { method, url, headers, rawHeaders, at: performance.now() };
    requests.push(keepBodies ? { ...request, body } : request);
    const answer = (await respond({ ...request, body })) ?? 202;
    const reply = typeof answer === 'number' ? { status: answer } : answer;
    response.writeHead(reply.status ?? 200, reply.headers).end(reply.body);
  };
  const options = { maxHeaderSize: 1024 * 1024, ...tls };
  const server = tls ? createTlsServer(options, handle) : createServer(options, handle);
  // Nobody else may get its port while it is stopped.
  const port = await freePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}/`,
    requests,
    /** Waits for at least `count` requests. */
    received: (count, options = {}) =>
      eventually(() => {
        if (requests.length < count) throw new Error(`the sink has ${requests.length} of ${count} requests`);
        return requests;
      }, options),
    async stop() {
      if (!server.listening) return;
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
    async restart() {
      await once(server.listen(port, '127.0.0.1'), 'listening');
    },
  };
}
