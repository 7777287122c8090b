import { once } from 'node:events';
import { Agent, createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { expect } from 'chai';
import * as fc from 'fast-check';
import { freePorts } from '../../../../../pkg/framework/testing/ports.ts';
import { manual, mirror, responseTo, saying, until, useWorld } from '../world.ts';

describe('the interceptor when things go wrong', () => {
  const world = useWorld();
  const head = (...lines) => `${lines.join('\r\n')}\r\n\r\n`;

  describe('with a client', () => {
    for (const [what, text, status] of [
      ['no HTTP at all', 'hello\r\n\r\n', 400],
      ['no Host', head('GET / HTTP/1.1'), 400],
      ['two Hosts', head('GET / HTTP/1.1', 'Host: a', 'Host: b'), 400],
      ['a space in a header name', head('GET / HTTP/1.1', 'Host: a', 'X Y: 1'), 400],
      ['two lengths', head('POST / HTTP/1.1', 'Host: a', 'Content-Length: 1', 'Content-Length: 2'), 400],
      [
        'a length and chunks',
        head('POST / HTTP/1.1', 'Host: a', 'Content-Length: 1', 'Transfer-Encoding: chunked'),
        400,
      ],
      ['a bad chunk', `${head('POST / HTTP/1.1', 'Host: a', 'Transfer-Encoding: chunked')}zz\r\n`, 400],
      [
        'an unknown transfer coding',
        head('POST / HTTP/1.1', 'Host: a', 'Transfer-Encoding: gzip, chunked'),
        501,
      ],
      ['a target that is no path', head('GET ftp://a/b HTTP/1.1', 'Host: a'), 400],
      ['CONNECT', head('CONNECT 127.0.0.1:1 HTTP/1.1', 'Host: 127.0.0.1:1'), 405],
      ['oversized headers', head('GET / HTTP/1.1', 'Host: a', `X: ${'x'.repeat(65_536)}`), 431],
      ['headers that never end', 'GET / HTTP/1.1\r\nHost: a\r\n', 408],
    ] as const) {
      it(`answers ${status} to ${what}, and hangs up`, async () => {
        const app = manual();
        const env = status === 408 ? { KEDA_HTTP_CLIENT_HEADER_TIMEOUT: '200ms' } : {};
        const proxy = await world.inFrontOf(app, { env });
        expect(await proxy.raw(text).closed).to.match(new RegExp(`^HTTP/1.1 ${status} `));
        expect(app.calls).to.have.length(0);
      });
    }

    it('hangs up on a client that never shows its protocol', async () => {
      const proxy = await world.interceptor({ KEDA_HTTP_CLIENT_HEADER_TIMEOUT: '50ms' });
      expect(await Promise.all([proxy.raw('').closed, proxy.raw('PRI').closed])).to.deep.equal(['', '']);
    });

    it('notices that the client of a held upload has gone', async () => {
      const proxy = await world.interceptor({ KEDA_HTTP_CLIENT_HEADER_TIMEOUT: '1s' });
      proxy.route();
      const { socket } = proxy.raw(
        head('POST / HTTP/1.1', 'Host: a', 'Content-Length: 9999999') + 'x'.repeat(1 << 20),
      );
      await proxy.counts(1);
      socket.resetAndDestroy();
      await proxy.counts(0);
    });

    it('closes a tunnel whose client has gone, even if the app keeps its side open', async () => {
      const server = createServer().on('upgrade', (_request, socket) =>
        socket.write(head('HTTP/1.1 101 OK', 'Connection: upgrade', 'Upgrade: x')),
      );
      const proxy = await world.inFrontOf(server);
      const client = proxy.raw(head('GET / HTTP/1.1', 'Host: a', 'Connection: upgrade', 'Upgrade: x'));
      await until(() => expect(client.text).to.include(' 101 '));
      client.socket.destroy();
      await proxy.counts(0);
    });

    it('passes large and many headers within its limit', async () => {
      const proxy = await world.inFrontOf(
        Object.assign(createServer({ maxHeaderSize: 1 << 17 }, mirror), { maxHeadersCount: 0 }),
      );
      const headers = { big: 'x'.repeat(40_000), many: Array.from({ length: 2500 }, () => 'x') };
      const seen = JSON.parse((await proxy.request({ headers })).text);
      expect(seen.headers).to.include({ big: headers.big, many: headers.many.join(', ') });
    });

    it('outlives damaged requests', async () => {
      const proxy = await world.inFrontOf(saying('ok'));
      const samples = [
        `${head('POST /a?b HTTP/1.1', 'Host: a', 'Trailer: x', 'Transfer-Encoding: chunked')}1\r\nx\r\n0\r\nx: 1\r\n\r\n`,
        `${head('PUT http://a/%41 HTTP/1.0', 'Expect: 100-continue', 'Content-Length: 1')}x`,
        head('GET / HTTP/1.1', 'Host: a', 'Connection: upgrade', 'Upgrade: websocket'),
        'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0\0\0\x06\x01\x05\0\0\0\x01\x82\x86\x84\x01\x01a',
      ];
      const edit = fc.tuple(fc.nat(), fc.nat(2), fc.nat(255));
      for (const [sample, edits] of await fc.sample(
        fc.tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 2 })),
        { seed: 1, numRuns: 200 },
      )) {
        const bytes = sample.split('');
        for (const [at, removed, byte] of edits)
          bytes.splice(at % bytes.length, removed, String.fromCharCode(byte));
        const { socket, closed } = proxy.raw(bytes.join(''));
        setTimeout(() => socket.destroy(), 2);
        await closed;
      }
      expect((await proxy.request()).text).to.equal('ok');
    });

    for (const [when, text] of [
      ['while it waits', head('GET / HTTP/1.1', 'Host: a')],
      ['with pipelined requests', head('GET / HTTP/1.1', 'Host: a').repeat(3)],
      ['in mid-upload', `${head('POST / HTTP/1.1', 'Host: a', 'Content-Length: 9')}part`],
      ['before its upgrade', head('GET / HTTP/1.1', 'Host: a', 'Connection: upgrade', 'Upgrade: x')],
    ] as const) {
      it(`lets go of the app when the client vanishes ${when}`, async () => {
        const app = manual();
        const proxy = await world.inFrontOf(app);
        const { socket } = proxy.raw(text);
        await app.got(1);
        socket.destroy();
        await Promise.all(app.calls.map(({ response }) => once(response, 'close')));
        expect(await proxy.metrics()).to.include(
          `count_total{code="499",method="${text.split(' ')[0]}",route_name="app",route_namespace="shop"} 1`,
        );
      });
    }
  });

  describe('with an app', () => {
    const sendsBytes = (text) =>
      createTcpServer((socket) =>
        socket.on('error', () => {}).once('data', () => socket.end(text, 'latin1')),
      );
    const ways = {
      whole: {},
      streamed: { method: 'POST', headers: { 'transfer-encoding': 'chunked' }, body: 'x' },
    };

    for (const [way, options] of Object.entries(ways)) {
      for (const [what, text] of [
        ['hangs up', ''],
        ['speaks no HTTP', 'hello\r\n'],
        ['switches protocols unasked', head('HTTP/1.1 101 OK', 'Connection: upgrade', 'Upgrade: x')],
        ['sends a status below 100', head('HTTP/1.1 042 What', 'Content-Length: 0')],
        ['sends oversized headers', head('HTTP/1.1 200 OK', `X: ${'x'.repeat(70_000)}`)],
      ] as const) {
        it(`answers 502 when it ${what} (${way})`, async () => {
          const proxy = await world.inFrontOf(sendsBytes(text));
          expect(await proxy.request(options)).to.include({ status: 502, text: 'Bad Gateway' });
        });
      }

      it(`cuts the response short when it vanishes in mid-stream (${way})`, async () => {
        for (const rest of [
          'Content-Length: 9\r\n\r\npart',
          'Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n',
        ]) {
          const proxy = await world.inFrontOf(sendsBytes(`HTTP/1.1 200 OK\r\n${rest}`));
          expect(await proxy.request(options).catch((error) => error.code)).to.equal('ECONNRESET');
        }
      });

      it(`takes a response that ends with its connection (${way})`, async () => {
        const proxy = await world.inFrontOf(sendsBytes('HTTP/1.0 200 OK\r\n\r\nall'));
        expect((await proxy.request(options)).text).to.equal('all');
      });

      it(`times the wait for response headers, but not the body (${way})`, async () => {
        const proxy = await world.inFrontOf(
          (request, response) => {
            if (request.url === '/silent') return;
            response.flushHeaders();
            setTimeout(() => response.end('late'), 400);
          },
          { spec: { timeouts: { responseHeader: '300ms' } } },
        );
        const [silent, slow] = await Promise.all([
          proxy.request({ ...options, path: '/silent' }),
          proxy.request(options),
        ]);
        expect([silent.status, slow.text]).to.deep.equal([504, 'late']);
      });

      it(`dials again until a pod that is listed as ready listens (${way})`, async () => {
        const [port] = await freePorts(1);
        const proxy = await world.interceptor();
        proxy.route();
        proxy.pods([port]);
        const response = proxy.request(options);
        await proxy.counts(1);
        await world.app(mirror, port);
        expect(JSON.parse((await response).text).body).to.equal(options.body ?? '');
      });
    }

    it('ends a slow response at the request timeout', async () => {
      const proxy = await world.inFrontOf((_request, response) => response.write('part'), {
        spec: { timeouts: { request: '300ms' } },
      });
      expect(await proxy.request().catch((error) => error.code)).to.equal('ECONNRESET');
    });

    it('stops dialling at the request timeout', async () => {
      const proxy = await world.interceptor();
      proxy.route({ timeouts: { request: '120ms' } });
      proxy.pods(await freePorts(1));
      expect((await proxy.request()).status).to.equal(504);
    });

    it('resends only what is safe to repeat when a connection is lost', async () => {
      const seen = [];
      const proxy = await world.inFrontOf(async (request, response) => {
        const line = `${request.method} ${request.url} ${(await request.toArray()).join('').length}`;
        if (seen.includes(line) && request.url !== '/poison') response.end();
        else request.socket.destroy();
        seen.push(line);
      });
      const statusOf = async (method, path, body?, headers?) =>
        (await proxy.request({ method, path, body, headers })).status;
      expect(await statusOf('GET', '/')).to.equal(200);
      expect(await statusOf('PUT', '/', 'abc', { 'transfer-encoding': 'chunked' })).to.equal(200);
      expect(await statusOf('POST', '/keyed', 'abc', { 'idempotency-key': '1' })).to.equal(200);
      expect(await statusOf('POST', '/', 'abc')).to.equal(502);
      expect(await statusOf('PUT', '/large', 'x'.repeat(1 << 20))).to.equal(502);
      expect(await statusOf('GET', '/poison')).to.equal(502);
      expect(seen.filter((line) => line.includes('poison'))).to.have.length(3);
    });

    it('passes on an answer that comes before the upload ends, and keeps the connection usable', async () => {
      const proxy = await world.inFrontOf((request, response) =>
        response.writeHead(request.method === 'POST' ? 413 : 200).end(),
      );
      const client = proxy.raw(`${head('POST / HTTP/1.1', 'Host: a', 'Content-Length: 300001')}x`);
      await until(() => expect(client.text).to.include(' 413 '));
      client.socket.write('x'.repeat(300_000) + head('GET / HTTP/1.1', 'Host: a', 'Connection: close'));
      expect(await client.closed).to.include(' 200 ');
    });

    it('closes a tunnel whose app vanishes', async () => {
      const proxy = await world.inFrontOf(
        sendsBytes(`${head('HTTP/1.1 101 OK', 'Connection: upgrade', 'Upgrade: x')}bye`),
      );
      const text = await proxy.raw(head('GET / HTTP/1.1', 'Host: a', 'Connection: upgrade', 'Upgrade: x'))
        .closed;
      expect(text).to.match(/^HTTP\/1.1 101 .*\r\n\r\nbye$/s);
    });

    it('fails no request while pods stop before their endpoints go', async () => {
      const proxy = await world.interceptor();
      proxy.route();
      const agent = new Agent({ keepAlive: true });
      world.later(() => agent.destroy());
      const statuses = [];
      let rolling = true;
      const callers = Array.from({ length: 16 }, async () => {
        while (rolling && statuses.length < 50_000) statuses.push((await proxy.request({ agent })).status);
      });
      const more = (from = statuses.length) => until(() => expect(statuses.length).to.be.above(from + 100));
      let old;
      for (let round = 0; round < 4; round++) {
        const server = createServer(saying('ok'));
        const port = await world.app(server);
        proxy.pods(old ? [old.port, port] : [port]);
        await more();
        old?.server.close().closeAllConnections();
        await more();
        proxy.pods([port]);
        old = { server, port };
      }
      rolling = false;
      await Promise.all(callers);
      expect([...new Set(statuses)]).to.deep.equal([200]);
    });

    it('finishes a response from a pod whose endpoint and route have gone', async () => {
      const app = manual();
      const proxy = await world.inFrontOf(app);
      const response = proxy.request();
      await app.got(1);
      proxy.pods([]);
      proxy.removeRoute();
      const closed = once(app.calls[0].request.socket, 'close');
      app.calls[0].response.end('finished');
      expect((await response).text).to.equal('finished');
      await closed;
    });
  });

  describe('when it is stopped', () => {
    it('turns unready but serves on for the delay, asking clients to reconnect', async () => {
      const proxy = await world.inFrontOf(saying('ok'), { env: { KEDA_HTTP_SHUTDOWN_DELAY: '1s' } });
      const agent = new Agent({ keepAlive: true });
      expect((await proxy.request({ agent })).headers.connection).to.equal('keep-alive');
      const stopped = proxy.stop();
      const [ready, live] = await Promise.all([proxy.admin('/readyz'), proxy.admin('/livez')]);
      expect([ready.status, live.status]).to.deep.equal([503, 200]);
      for (const response of await Promise.all([proxy.request({ agent }), proxy.request({ agent })])) {
        expect([response.text, response.headers.connection]).to.deep.equal(['ok', 'close']);
      }
      await stopped;
    });

    it('still reports and serves a held request after it has stopped listening', async () => {
      const proxy = await world.interceptor();
      proxy.route();
      const idle = proxy.raw('');
      const held = proxy.request();
      await proxy.counts(1);
      const { reports, complete } = await proxy.load();
      const stopped = proxy.stop();
      await idle.closed;
      expect((await once(connect(proxy.port, '127.0.0.1'), 'error'))[0].code).to.equal('ECONNREFUSED');
      expect(reports.at(-1)).to.include({ draining: true, concurrency: 1 });
      proxy.pods([await world.app(saying('ok'))]);
      expect((await held).text).to.equal('ok');
      await stopped;
      expect(await complete).to.equal(true);
      expect(reports.at(-1)).to.include({ draining: true, concurrency: 0 });
    });

    it('cuts off what outlasts the drain timeout', async () => {
      const app = manual();
      const proxy = await world.inFrontOf(app, { env: { KEDA_HTTP_DRAIN_TIMEOUT: '50ms' } });
      const outcome = responseTo(proxy.open().end()).catch((error) => error.code);
      await app.got(1);
      await proxy.stop();
      expect(await outcome).to.equal('ECONNRESET');
      expect(proxy.logs.at(-2)).to.include({ requests: 1 });
    });
  });
});
