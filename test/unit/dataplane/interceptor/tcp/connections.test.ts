import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as tls from 'node:tls';
import { expect } from 'chai';
import { freePorts } from '../../../../../pkg/framework/testing/ports.ts';
import { selfSignedCertificate } from '../../../../support/certificates.ts';
import { echo, onePod, switched, tcpApp, watched } from '../services.ts';
import { until, useWorld } from '../world.ts';

describe("a Service's TCP port", () => {
  const world = useWorld();
  const quickSweeps = { KEDA_HTTP_CLIENT_HEADER_TIMEOUT: '100ms' };
  const mebibyte = 2 ** 20;

  async function start(options = {}, env = {}) {
    const proxy = await world.interceptor(env);
    const service = await switched(world, proxy, { protocol: 'TCP', ...options });
    const labels = 'route_name="api:80",route_namespace="shop"';
    return {
      proxy,
      service,
      outcome: (outcome) =>
        until(async () =>
          expect(await proxy.metrics()).to.include(
            `interceptor_tcp_connections_total{outcome="${outcome}",${labels}} 1`,
          ),
        ),
      charged: async () =>
        Number(new RegExp(`charged_bytes\\{${labels}\\} (\\d+)`).exec(await proxy.metrics())?.[1]),
    };
  }

  /** A client and a pod that are joined. */
  async function joined(options = {}, env = {}) {
    const started = await start(options, env);
    const client = started.service.dial();
    const pod = watched(world, await onePod(world, started.service));
    pod.socket.write('hi');
    await client.got('hi');
    return { ...started, client, pod };
  }

  it('wakes on accept, for a server that speaks first', async () => {
    const { proxy, service, outcome, charged } = await start();
    const { reports } = await proxy.load();
    const client = service.dial();
    await until(() => expect(reports.at(-1).routes[service.key]).to.include({ concurrency: 1, held: 1 }));
    service.pods([await tcpApp(world, (socket) => socket.resume().end('220 ready'))]);
    await client.got('220 ready');
    await until(() =>
      expect(reports.flatMap(({ reached }) => reached?.[service.key] ?? [])).to.eql([
        'podReady',
        'firstDelivery',
      ]),
    );
    client.socket.end();
    await outcome('closed');
    expect(await charged()).to.equal(0);
  });

  it('keeps early bytes and an early FIN, past a pod that refuses', async () => {
    const { proxy, service } = await start();
    const client = service.dial();
    client.socket.end('early');
    await proxy.counts(1);
    const [dead] = await freePorts(1);
    service.pods([dead]);
    await sleep(60);
    service.pods([dead, await tcpApp(world, echo)]);
    expect([await client.ended, client.text]).to.eql(['FIN', 'early']);
  });

  for (const [first, second] of [
    ['client', 'pod'],
    ['pod', 'client'],
  ] as const) {
    it(`goes on in the other direction when the ${first} has finished`, async () => {
      const pair = await joined({}, quickSweeps);
      pair[first].socket.end();
      expect(await pair[second].ended).to.equal('FIN');
      await sleep(150);
      await pair.proxy.counts(1);
      pair[second].socket.end('late');
      expect(await pair[first].ended).to.equal('FIN');
      expect(pair[first].text).to.match(/late$/);
      await pair.outcome('closed');
    });

    it(`passes on a reset by the ${first}`, async () => {
      const pair = await joined();
      pair[first].socket.resetAndDestroy();
      expect(await pair[second].ended).to.equal('ECONNRESET');
      await pair.outcome('reset');
    });

    it(`takes a reset right after the bytes of the ${first} for no clean end`, async () => {
      const pair = await joined();
      pair[first].socket.write('half a mess');
      pair[first].socket.resetAndDestroy();
      await pair.outcome('reset');
    });

    it(`notices that a half-closed ${first} has gone`, async () => {
      const pair = await joined({}, quickSweeps);
      pair[first].socket.end();
      await pair[second].ended;
      pair[first].socket.resetAndDestroy();
      await pair.proxy.counts(0);
      await pair.outcome('closed');
    });
  }

  it('notices that a client has gone while it was not being read', async () => {
    const { proxy, service, outcome, charged } = await start({}, quickSweeps);
    const flood = async () => {
      const client = service.dial();
      client.socket.write(Buffer.alloc(32 * mebibyte));
      await until(async () => expect(await charged()).to.be.above(60_000));
      await sleep(100);
      client.socket.resetAndDestroy();
      await proxy.counts(0);
    };
    await flood();
    await outcome('abandoned');
    const pod = onePod(world, service);
    await until(async () => expect(await charged()).to.equal(0));
    await flood();
    watched(world, await pod);
    await outcome('reset');
  });

  it('moves much both ways with a small charge, and loses nothing to a slow reader', async () => {
    const { service, charged, outcome } = await start();
    service.pods([await tcpApp(world, echo)]);
    const chunks = Array<Buffer>(64).fill(randomBytes(mebibyte + 1));
    const [sent, received] = [createHash('md5'), createHash('md5')];
    for (const chunk of chunks) sent.update(chunk);
    const client = connect({ host: '127.0.0.1', port: service.listen, allowHalfOpen: true });
    Readable.from(chunks).pipe(client);
    await sleep(200);
    const charges = [await charged()];
    client.on('data', (chunk) => received.update(chunk));
    while (!client.closed) charges.push(await charged());
    expect(received.digest('hex')).to.equal(sent.digest('hex'));
    expect(Math.max(...charges)).to.be.within(60_000, mebibyte / 2);
    await outcome('closed');
  });

  it('stops counting a silent connection, until its next byte', async () => {
    const { proxy, client, pod } = await joined({ idleTimeoutMs: 200 });
    for (const speaker of [client, pod]) {
      await proxy.counts(0);
      speaker.socket.write('!');
      await proxy.counts(1);
    }
    await client.got('hi!');
    await pod.got('!');
  });

  it('applies a new idle timeout to a connection that is open', async () => {
    const { proxy, service, client } = await joined({}, quickSweeps);
    service.edit({ idleTimeoutMs: 20 });
    await proxy.counts(0);
    service.edit();
    await proxy.counts(1);
    client.socket.resetAndDestroy();
  });

  for (const [what, options, env, result, counted] of [
    ['is uncounted', { counted: false }, {}, 'refused', 0],
    ['has pods that cannot start', { cannotStart: 'ErrImagePull' }, {}, 'refused', 1],
    ['gets no pod in time', {}, { KEDA_HTTP_READINESS_TIMEOUT: '50ms' }, 'timeout', 1],
  ] as const) {
    it(`resets a caller while it is asleep and ${what}`, async () => {
      const { proxy, service, outcome } = await start(options, env);
      expect(await service.dial().ended).to.equal('ECONNRESET');
      await outcome(result);
      expect((await proxy.queue())[service.key].RequestCount).to.equal(counted);
    });
  }

  it('serves an uncounted port while a pod is ready', async () => {
    const { proxy, service } = await start({ counted: false });
    service.pods([await tcpApp(world, echo)]);
    const client = service.dial();
    client.socket.write('ping');
    await client.got('ping');
    expect((await proxy.queue())[service.key].RequestCount).to.equal(0);
  });

  it('holds no more than it may', async () => {
    const { proxy, service } = await start({}, { KEDA_HTTP_COLD_START_MAX_PENDING_REQUESTS: '1' });
    const held = service.dial();
    await proxy.counts(1);
    expect(await service.dial().ended).to.equal('ECONNRESET');
    held.socket.resetAndDestroy();
  });

  it('refuses what its share of the memory has no room for', async () => {
    const { proxy, service } = await start({}, { MEMORY_LIMIT_BYTES: '200000' });
    const clients = Array.from({ length: 10 }, () => service.dial());
    expect(await clients.at(-1)?.ended).to.equal('ECONNRESET');
    await proxy.counts(5);
    service.remove();
  });

  it('keeps part of a burst for a pod that is coming', async () => {
    const { proxy, service } = await start();
    await proxy.forecast({ interceptors: 1, routes: { [service.key]: { target: 2, pods: 2, mostPods: 2 } } });
    const clients = Array.from({ length: 4 }, () => service.dial());
    await proxy.counts(4);
    const [a, b] = await Promise.all(
      ['a', 'b'].map((name) => tcpApp(world, (socket) => echo(socket).write(name))),
    );
    const answers = () => clients.map(({ text }) => text).join('');
    service.pods([a]);
    await until(() => expect(answers()).to.equal('aa'));
    service.pods([a, b]);
    await until(() => expect(answers()).to.equal('aabb'));
    for (const { socket } of clients) socket.end();
  });

  it('lets a connection outlive its record', async () => {
    const { service, client, pod } = await joined();
    service.remove();
    client.socket.write('still here');
    await pod.got('still here');
  });

  it('gives a connection the drain timeout when the interceptor stops', async () => {
    const { proxy, client, pod } = await joined({}, { KEDA_HTTP_DRAIN_TIMEOUT: '400ms' });
    const stopped = proxy.stop();
    await sleep(150);
    client.socket.write('last');
    await stopped;
    expect([pod.text, await pod.ended, await client.ended]).to.eql(['last', 'ECONNRESET', 'ECONNRESET']);
  });

  it('is what an HTTP port becomes for a client that speaks TLS', async () => {
    const { proxy, service, outcome } = await start({ protocol: 'HTTP' });
    const { cert, key } = selfSignedCertificate();
    const client = tls.connect({
      host: '127.0.0.1',
      port: service.listen,
      ca: cert,
      servername: 'localhost',
    });
    await proxy.counts(1);
    service.pods([await world.app(tls.createServer({ cert, key }, echo))]);
    client.write('secret');
    expect(String(await once(client, 'data'))).to.equal('secret');
    client.end();
    await outcome('closed');
  });
});
