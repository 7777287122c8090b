import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { freePorts } from '../../../../../pkg/framework/testing/ports.ts';
import { echo, switched, tcpApp } from '../services.ts';
import { saying, until, useWorld } from '../world.ts';

describe("the interceptor's ports for Services", () => {
  const world = useWorld();

  it('are served only once the copy is known and has the port', async () => {
    const proxy = await world.interceptor();
    const service = await switched(world, proxy);
    service.pods([], { port: 81 });
    expect(await service.served()).to.eql([]);
    service.pods([]);
    expect(await service.served()).to.eql([service.listen]);
    service.edit({ service: 'uncopied' });
    expect(await service.served()).to.eql([]);
    for (const query of ['', '?record=other'])
      expect((await proxy.admin(`/served-ports${query}`)).text).to.equal('[]\n');
  });

  it('keep what they hold through an edit, even of the owner', async () => {
    const proxy = await world.interceptor();
    const [web, db] = [
      await switched(world, proxy),
      await switched(world, proxy, { namespace: 'db', protocol: 'TCP' }),
    ];
    const [answer, caller] = [web.request(), db.dial()];
    caller.socket.end('hello');
    await proxy.counts(2);
    for (const service of [web, db]) service.edit({ owner: { name: 'next' } });
    expect(await proxy.queue()).to.eql({
      'shop/next/api:80': { Concurrency: 1, RequestCount: 1 },
      'db/next/api:80': { Concurrency: 1, RequestCount: 1 },
    });
    web.pods([await world.app(saying('ok'))]);
    db.pods([await tcpApp(world, echo)]);
    expect((await answer).text).to.equal('ok');
    await caller.got('hello');
  });

  for (const [what, close] of Object.entries({
    rests: (service) => service.edit({ phase: 'resting' }),
    'is deleted': (service) => service.remove(),
    'loses the port': (service) => service.edit({ ports: [] }),
  })) {
    it(`close, and fail what they hold, when the record ${what}`, async () => {
      const proxy = await world.interceptor();
      const [web, db] = [
        await switched(world, proxy),
        await switched(world, proxy, { namespace: 'db', protocol: 'TCP' }),
      ];
      const [answer, caller] = [web.request(), db.dial()];
      await proxy.counts(2);
      for (const service of [web, db]) close(service);
      expect([(await answer).status, await caller.ended]).to.eql([503, 'ECONNRESET']);
      expect([await web.dial().ended, await web.served(), await proxy.queue()]).to.eql([
        'ECONNREFUSED',
        [],
        {},
      ]);
    });
  }

  it('stay with the first record that names them, until it lets go', async () => {
    const proxy = await world.interceptor();
    const first = await switched(world, proxy);
    const second = await switched(world, proxy, { namespace: 'cafe', listen: first.listen, served: false });
    first.pods([await world.app(saying('first'))]);
    second.pods([await world.app(saying('second'))]);
    second.remove();
    second.edit();
    expect([(await first.request()).text, await second.served()]).to.eql(['first', []]);
    first.remove();
    await until(async () => expect(await second.served()).to.eql([first.listen]));
    expect((await second.request()).text).to.equal('second');
  });

  it('are tried again while in use, and the interceptor is not ready before', async () => {
    const proxy = await world.interceptor();
    const squatter = createServer();
    const service = await switched(world, proxy, { listen: await world.app(squatter), served: false });
    await until(() =>
      expect(proxy.logs.at(-1)).to.include({ msg: 'cannot listen; retrying', record: service.name }),
    );
    expect([await service.served(), (await proxy.admin('/readyz')).status]).to.eql([[], 503]);
    squatter.close();
    await until(async () => expect(await service.served()).to.eql([service.listen]));
    expect((await proxy.admin('/readyz')).status).to.equal(200);
  });

  it('go on serving after a stop until no Service lists this pod', async () => {
    const proxy = await world.interceptor();
    const service = await switched(world, proxy);
    service.pods([await world.app(saying('ok'))]);
    const { reports } = await proxy.load();
    proxy.listed.add('127.0.0.1').add('203.0.113.9');
    const stopped = proxy.stop();
    await sleep(250);
    expect([(await service.request()).text, reports.at(-1).draining]).to.eql(['ok', true]);
    proxy.listed.delete('127.0.0.1');
    await stopped;
    expect(await service.dial().ended).to.equal('ECONNREFUSED');
  });

  it('follow a record to another port', async () => {
    const proxy = await world.interceptor();
    const service = await switched(world, proxy);
    const [listen] = await freePorts(1);
    service.pods([await world.app(saying('ok'))]);
    service.edit({ ports: [{ port: 80, listen, protocol: 'HTTP', counted: true }] });
    await until(async () => expect(await service.served()).to.eql([listen]));
    expect([(await service.request({ port: listen })).text, await service.dial().ended]).to.eql([
      'ok',
      'ECONNREFUSED',
    ]);
  });
});
