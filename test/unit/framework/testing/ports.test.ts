import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect } from 'chai';
import { freePorts } from '../../../../pkg/framework/testing/ports.ts';

describe('ports for the servers of tests', () => {
  it('are never given twice, although nothing listens on them yet', async () => {
    const ports = [...(await freePorts(250)), ...(await freePorts(250))];
    expect(new Set(ports).size).to.equal(500);
  });

  it('can be listened on, and lie below those that the kernel hands out', async () => {
    const [port] = await freePorts(1);
    const [ours, kernels] = [port, 0].map((wanted) => createServer().listen(wanted, '127.0.0.1'));
    await Promise.all([ours, kernels].map((server) => once(server, 'listening')));
    const handedOut = kernels.address().port;
    for (const server of [ours, kernels]) server.close();
    expect(port).to.be.below(Math.min(handedOut, 32_768));
  });
});
