import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect } from 'chai';
import { copyName, recordName } from '../../../../pkg/contract/service-proxy.ts';
import { freePorts } from '../../../../pkg/framework/testing/ports.ts';
import { until } from './world.ts';

/** Gives `proxy` the record and the copy of a Service with port 80 and no pod, and waits until that is served. */
export async function switched(world, proxy, options = {}) {
  const {
    namespace = 'shop',
    protocol = 'HTTP',
    counted = true,
    served = true,
    ...more
  }: Record<string, unknown> = options;
  const listen = Number(more.listen ?? (await freePorts(1))[0]);
  const name = recordName(String(namespace), 'api');
  const service = {
    name,
    listen,
    key: `${String(namespace)}/api/api:80`,
    /** Replaces the record with the first one, but for these changes. */
    edit({ phase = 'switched', ...changes } = {}) {
      const owner = { name: 'api', uid: 'uid', generation: 1 };
      const ports = [{ port: 80, listen, protocol, counted }];
      const spec = { namespace, service: 'api', owner, ports, ...more, ...changes };
      proxy.record(name, { name, spec, state: { phase, since: 0 } });
    },
    remove: () => proxy.record(name, undefined),
    pods: (ports, changes = {}) =>
      proxy.pods(ports, { namespace, service: copyName('api'), clusterIP: 'None', ...changes }),
    served: async () => JSON.parse((await proxy.admin(`/served-ports?record=${name}`)).text),
    request: (request = {}) => proxy.request({ port: listen, ...request }),
    /** A connection that collects what it is sent. */
    dial: () => watched(world, connect({ host: '127.0.0.1', port: listen, allowHalfOpen: true })),
  };
  service.pods([]);
  service.edit();
  if (served) await until(async () => expect(await service.served()).to.eql([listen]));
  return service;
}

/** `ended` resolves to `FIN`, or to the code of the socket's error. */
export function watched(world, socket) {
  world.later(() => socket.destroy());
  const seen = {
    socket,
    text: '',
    ended: new Promise((resolve) =>
      socket.on('end', () => resolve('FIN')).on('error', ({ code }) => resolve(code)),
    ),
    got: (text) => until(() => expect(seen.text).to.equal(text)),
  };
  socket.on('data', (chunk) => (seen.text += chunk));
  return seen;
}

export const tcpApp = (world, onConnection) => world.app(createServer({ allowHalfOpen: true }, onConnection));
export const echo = (socket) => socket.pipe(socket);

/** A pod, and its first connection. */
export async function onePod(world, service) {
  const server = createServer({ allowHalfOpen: true });
  const accepted = once(server, 'connection');
  service.pods([await world.app(server)]);
  return (await accepted)[0];
}
