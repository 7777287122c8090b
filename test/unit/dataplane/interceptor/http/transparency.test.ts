import { once } from 'node:events';
import { Agent, createServer } from 'node:http';
import { connect, constants, createServer as createHttp2Server } from 'node:http2';
import { connect as connectTcp, createServer as createTcpServer } from 'node:net';
import { Worker } from 'node:worker_threads';
import { expect } from 'chai';
import { until, useWorld } from '../world.ts';

describe('the interceptor in front of an app that closes after answering', () => {
  const world = useWorld();
  const sizes = Array.from({ length: 40 }, (_, index) => (index + 1) * 10_000);

  function http2To(proxy) {
    const session = connect(proxy.url).on('error', () => {});
    world.later(() => session.destroy());
    return async (headers, body?) => {
      const stream = session.request(headers).end(body);
      const result = { status: 0, bytes: 0 };
      stream.on('response', (head) => (result.status = head[':status'])).on('error', () => {});
      // A reader that lags makes the interceptor pause, and the app's closing comes meanwhile.
      stream.on('data', (chunk) => {
        result.bytes += chunk.length;
        stream.pause();
        setTimeout(() => stream.resume(), 1);
      });
      await new Promise((resolve) => stream.once('close', resolve));
      return { ...result, reset: stream.rstCode };
    };
  }

  const closingAfter = (answer) => () =>
    createTcpServer((socket) =>
      socket
        .on('error', () => {})
        .once('data', (request) => {
          const size = Number(/\d+/.exec(request.toString())[0]);
          socket.end(`HTTP/1.1 200 OK\r\n${answer(size, 'x'.repeat(size))}`);
        }),
    );
  const apps = {
    'a length': [closingAfter((size, body) => `Content-Length: ${size}\r\n\r\n${body}`)],
    'a length and a warning': [
      closingAfter((size, body) => `Connection: close\r\nContent-Length: ${size}\r\n\r\n${body}`),
    ],
    chunks: [
      closingAfter(
        (size, body) => `Transfer-Encoding: chunked\r\n\r\n${size.toString(16)}\r\n${body}\r\n0\r\n\r\n`,
      ),
    ],
    'no framing': [closingAfter((_size, body) => `\r\n${body}`)],
    'HTTP/2': [
      () =>
        createHttp2Server((request, response) => {
          response.end(Buffer.alloc(Number(request.url.slice(1))));
          // Not at once: Node's server can crash if it is closed in the middle of a read that has more requests.
          const { session } = request.stream;
          response.on('finish', () => session.close());
        }),
      'kubernetes.io/h2c',
    ],
  };
  for (const [framing, [app, appProtocol]] of Object.entries(apps)) {
    it(`gives HTTP/2 clients every download whole (${framing})`, async () => {
      const send = http2To(await world.inFrontOf(app(), { appProtocol }));
      const results = await Promise.all(sizes.map((size) => send({ ':path': `/${size}` })));
      expect(results).to.eql(sizes.map((bytes) => ({ status: 200, bytes, reset: 0 })));
    });
  }

  /** In a thread of its own, so that its reset can come between two of the interceptor's writes. */
  async function inFrontOfRefusingApp() {
    const app = new Worker(
      `const server = require('node:net').createServer((socket) =>
        socket.on('error', () => {}).once('data', () =>
          socket.write('HTTP/1.1 413 Too Large\\r\\nContent-Length: 9\\r\\n\\r\\ntoo large', () => socket.destroy())));
      server.listen(0, '127.0.0.1', () => require('node:worker_threads').parentPort.postMessage(server.address().port));`,
      { eval: true },
    );
    world.later(() => app.terminate());
    const proxy = await world.interceptor();
    proxy.route();
    proxy.pods(await once(app, 'message'));
    return proxy;
  }
  const upload = Buffer.alloc(2 << 20);
  const framings = { 'a length': {}, chunks: { 'transfer-encoding': 'chunked' } };

  for (const [framing, headers] of Object.entries(framings)) {
    it(`relays every 413 to an upload (${framing})`, async () => {
      const proxy = await inFrontOfRefusingApp();
      const agent = new Agent({ keepAlive: true });
      world.later(() => agent.destroy());
      for (let round = 0; round < 20; round++) {
        const response = await proxy.request({ agent, method: 'POST', headers, body: upload });
        expect(response).to.include({ status: 413, text: 'too large' });
      }
    });
  }

  for (const [status, bytes, connections] of [
    [413, 200_000, 2],
    [401, 200_000, 2],
    [307, 200_000, 2],
    [413, 100, 2],
    [200, 200_000, 1],
    [429, 100, 1],
  ]) {
    for (const [framing, headers] of Object.entries(framings)) {
      const verb = connections === 1 ? 'keeps' : 'drops';
      it(`${verb} the connection after a ${status} to ${bytes} bytes, all written (${framing})`, async () => {
        const app = createServer((request, response) =>
          request.resume().on('end', () => response.writeHead(status).end()),
        );
        const sockets = [];
        const proxy = await world.inFrontOf(app.on('connection', (socket) => sockets.push(socket)));
        const post = () => proxy.request({ method: 'POST', headers, body: Buffer.alloc(bytes) });
        for (const response of [await post(), await post()]) expect(response.status).to.equal(status);
        expect(sockets).to.have.length(connections);
      });
    }
  }

  it('lets a client that asked to close finish its upload, so that no reset takes the 413 away', async () => {
    const proxy = await inFrontOfRefusingApp();
    const socket = connectTcp({ host: '127.0.0.1', port: proxy.port, allowHalfOpen: true });
    world.later(() => socket.destroy());
    // As many clients do, it reads only once it has sent everything.
    socket.write(
      `POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: ${8 * upload.length}\r\n\r\n`,
    );
    socket.on('error', () => {});
    for (let part = 0; part < 8; part++)
      expect(await new Promise((done) => socket.write(upload, done))).to.not.exist;
    expect((await socket.toArray()).join('')).to.match(/^HTTP\/1.1 413 .*too large$/s);
  });

  for (const code of ['NO_ERROR', 'CANCEL']) {
    it(`relays the 413 of an HTTP/2 app that then resets the upload with ${code}`, async () => {
      const frame = (type, flags, payload) =>
        Buffer.from([0, 0, payload.length, type, flags, 0, 0, 0, 1, ...payload]);
      const answer = Buffer.concat([
        frame(1, 4, [8, 3, ...Buffer.from('413')]),
        frame(0, 1, Buffer.from('too large')),
        frame(3, 0, [0, 0, 0, constants[`NGHTTP2_${code}`]]),
      ]);
      const app = createTcpServer((socket) => {
        let bytes = 0;
        socket.write(Buffer.from([0, 0, 0, 4, 0, 0, 0, 0, 0]));
        socket.on('data', function onData(chunk) {
          if ((bytes += chunk.length) > 10_000) socket.off('data', onData).write(answer);
        });
      });
      const send = http2To(await world.inFrontOf(app, { appProtocol: 'kubernetes.io/h2c' }));
      expect(await send({ ':method': 'POST', ':path': '/' }, upload)).to.eql({
        status: 413,
        bytes: 9,
        reset: 0,
      });
    });
  }

  it('relays every 413 to an upload (HTTP/2)', async () => {
    const proxy = await inFrontOfRefusingApp();
    for (let round = 0; round < 20; round++) {
      const response = await http2To(proxy)({ ':method': 'POST', ':path': '/' }, upload);
      expect(response).to.eql({ status: 413, bytes: 9, reset: 0 });
    }
  });
});

describe('the interceptor in front of an app with irregular responses', () => {
  const world = useWorld();
  const ok = 'HTTP/1.1 200 OK\r\n';
  const hi = 'Content-Length: 2\r\n\r\nhi';
  const chunks = 'Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n';

  /** The app never closes a connection, so each new one was the interceptor's choice. */
  async function inFrontOfAppSaying(text) {
    const sockets = [];
    const proxy = await world.inFrontOf(
      createTcpServer((socket) => {
        sockets.push(socket);
        socket.on('error', () => {}).on('data', () => socket.write(text, 'latin1'));
      }),
    );
    return { proxy, sockets };
  }

  const certain = {
    'a folded header': [`${ok}A: b\r\n\t c\r\n${hi}`, { a: 'b c' }],
    'the same length twice': [`${ok}Content-Length: 2\r\n${hi}`, { 'content-length': '2' }],
    'the same length twice in a line': [`${ok}Content-Length: 2, 02\r\n\r\nhi`, { 'content-length': '2' }],
    'a space before a colon': [`${ok}A : b\r\n${hi}`, { a: 'b' }],
    'bare line feeds': ['HTTP/1.1 200 OK\nA: b\nContent-Length: 2\n\nhi', { a: 'b' }],
    'control characters in a header': [`${ok}A: b\0c\x7fd\r\n${hi}`, { a: 'b c d' }],
    'no reason': [`HTTP/1.1 200\r\n${hi}`],
    'a 100 that nobody asked for': [`HTTP/1.1 100 Continue\r\n\r\n${ok}${hi}`],
    'a space after a chunk size': [ok + chunks.replace('2', '2 ')],
    'HTTP/1.0 kept alive': [`HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n${hi}`],
  };
  const doubtful = {
    'a length beside chunks': [`${ok}Content-Length: 1\r\n${chunks}`, { 'transfer-encoding': 'chunked' }],
    'chunked twice': [`${ok}Transfer-Encoding: chunked\r\n${chunks}`],
    'chunks in HTTP/1.0': [`HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n${chunks}`],
    'chunks with bare line feeds': [ok + chunks.replaceAll('\r', '')],
    'a folded length': [`${ok}Content-Length:\r\n 2\r\n\r\nhi`],
    'a space after the name of the length': [`${ok}Content-Length : 2\r\n\r\nhi`],
    'a bare carriage return': [`${ok}A: b\rContent-Length: 1\r\n${hi}`, { a: 'b Content-Length: 1' }],
    'a line that is no header': [`${ok}oops\r\n${hi}`],
    'an indented first header': [`${ok} Content-Length: 1\r\n${hi}`],
    'an empty line first': [`\r\n${ok}${hi}`],
    'a second response': [`${ok}${hi}${ok}Content-Length: 5\r\n\r\nother`],
  };
  for (const [cases, connections, outcome] of [
    [certain, 1, 'keeps'],
    [doubtful, 2, 'drops'],
  ] as const) {
    for (const [what, [text, headers = {}]] of Object.entries(cases)) {
      it(`repairs ${what}, and ${outcome} the connection`, async () => {
        const { proxy, sockets } = await inFrontOfAppSaying(text);
        for (const response of [await proxy.request(), await proxy.request()]) {
          expect(response).to.include({ status: 200, text: 'hi' });
          expect(response.headers).to.include(headers);
        }
        expect(sockets).to.have.length(connections);
      });
    }
  }

  for (const [what, text] of Object.entries({
    'two different lengths': `${ok}Content-Length: 1\r\n${hi}`,
    'a length that is no number': `${ok}Content-Length: +2\r\n\r\nhi`,
    'a transfer coding that it cannot undo': ok + chunks.replace('chunked', 'gzip, chunked'),
  })) {
    it(`answers 502 to ${what}, logs why and drops the connection`, async () => {
      const { proxy, sockets } = await inFrontOfAppSaying(text);
      expect((await proxy.request()).status).to.equal(502);
      expect(proxy.logs.at(-1).err).to.match(/^malformed response: .*(Content-Length|Transfer-Encoding)/);
      await until(() => expect(sockets.map((socket) => socket.destroyed)).to.eql([true]));
    });
  }

  for (const [what, text] of Object.entries({
    'a 204 that announces a body': 'HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\n',
    'a keep-alive too short to rely on': `${ok}Keep-Alive: timeout=1\r\n${hi}`,
  })) {
    it(`drops the connection after ${what}`, async () => {
      const { proxy, sockets } = await inFrontOfAppSaying(text);
      for (const { status } of [await proxy.request(), await proxy.request()])
        expect(status).to.be.below(300);
      expect(sockets).to.have.length(2);
    });
  }

  it('repairs none of this in a request', async () => {
    const { proxy, sockets } = await inFrontOfAppSaying(ok + hi);
    for (const lines of ['A: b\r\n c\r\n', 'Content-Length: 2\r\n', 'A : b\r\n', 'A: b\n', 'oops\r\n']) {
      const answer = await proxy.raw(`POST / HTTP/1.1\r\nHost: a\r\n${lines}${hi}`).closed;
      expect(answer, lines).to.match(/^HTTP\/1.1 400 /);
    }
    expect(sockets).to.have.length(0);
  });
});
