import { expect } from 'chai';
import { aliasFindings } from '../../../../../pkg/kinds/http/inspect/check.ts';
import { boundsOf } from '../../../../../pkg/dataplane/interceptor/core/bounds.ts';
import { readConfig } from '../../../../../pkg/dataplane/interceptor/config.ts';
import { endpointsOf } from '../../../../../pkg/dataplane/interceptor/core/endpoints.ts';
import { TenantPolicy } from '../../../../../pkg/tenancy/policy.ts';
import { freePorts } from '../../../../../pkg/framework/testing/ports.ts';
import { app, routeOf } from '../../../contract/routes/objects.ts';
import { manual, saying, useWorld } from '../world.ts';

const granting = (grants) => ({ EBBTIDE_TENANT_POLICY: JSON.stringify({ externalNetworks: grants }) });
const loopback = granting({ shop: ['127.0.0.0/8'] });

describe('where a Service may lead the interceptor', () => {
  const world = useWorld();

  for (const [what, name, env, status] of [
    ['is refused by default', 'localhost', {}, 500],
    ["is refused on another namespace's grant", 'localhost', granting({ cafe: ['127.0.0.0/8'] }), 500],
    ['is refused once it resolves outside the grant', 'localhost', granting({ shop: ['10.0.0.0/8'] }), 502],
    ['is followed within the grant', 'localhost', loopback, 200],
    ['is followed to an address within the grant', '127.0.0.1', loopback, 200],
  ] as const) {
    it(`an ExternalName ${what}`, async () => {
      let connections = 0;
      const proxy = await world.interceptor(env);
      const port = await world.app((request, response) => (connections++, saying('far')(request, response)));
      proxy.route({ target: { service: 'app', port } });
      proxy.alias(name);
      expect([(await proxy.request()).status, connections]).to.eql([status, Number(status === 200)]);
    });
  }

  it('is not to a guarded port of its own, which no NetworkPolicy would stop', () => {
    const bounds = boundsOf(readConfig({}));
    const ports = [20_000, 27_999, 28_000, 29_999, 30_000];
    expect(ports.filter((port) => !bounds.allowsPod('127.0.0.1', port))).to.eql([28_000, 29_999]);
    expect(bounds.allowsPod('203.0.113.9', 28_000)).to.equal(true);
  });

  it('an ExternalName for a Service of its namespace waits for that one to wake', async () => {
    const proxy = await world.interceptor();
    proxy.route();
    proxy.pods([], { service: 'real' });
    proxy.alias('real.shop.svc.cluster.local.');
    const answer = proxy.request();
    await proxy.counts(1);
    proxy.pods([await world.app(saying('real'))], { service: 'real' });
    expect((await answer).text).to.equal('real');
  });

  it('a fallback, and an alias for an alias, are bound too', async () => {
    const [proxy, far] = [await world.interceptor(), manual()];
    const fallback = { service: { name: 'sorry', port: await world.app(far) } };
    proxy.route({ coldStart: { fallback }, timeouts: { readiness: '10ms' } });
    proxy.pods([]);
    proxy.alias('second.shop.svc', 'sorry');
    proxy.alias('localhost', 'second');
    expect([(await proxy.request()).status, far.calls.length]).to.eql([500, 0]);
  });

  it('neither a grant nor an EndpointSlice publishes its own admin port', async () => {
    const [port] = await freePorts(1);
    const proxy = await world.interceptor({ ...loopback, KEDA_HTTP_ADMIN_PORT: String(port) });
    proxy.route({ target: { service: 'app', port } });
    proxy.alias('localhost');
    expect((await proxy.request({ path: '/queue' })).status).to.equal(502);
    proxy.pods([port], { port });
    expect((await proxy.request({ path: '/queue' })).status).to.equal(500);
  });

  // These are only judged. Nothing is dialled.
  const inPod = { KUBERNETES_SERVICE_HOST: '10.96.0.1' };
  const judge = (addresses, env, directToPods = true) => {
    const slices = [{ ports: [{ port: 80 }], endpoints: addresses.map((one) => ({ addresses: [one] })) }];
    const service = { spec: { clusterIP: '10.96.0.9', ports: [{ port: 80 }] } };
    const serviceState = () => ({ service, slices });
    const options = { directToPods, bounds: boundsOf(readConfig({ ...inPod, ...env })), serviceState };
    return endpointsOf('shop', { service: 'app', port: 80 }, options).ready.map(({ host }) => host);
  };
  const never = ['127.0.0.1', '0.0.0.0', '::1', '169.254.169.254', '::ffff:169.254.169.254', 'fd00:ec2::254'];

  it("an EndpointSlice leads neither to the pod's loopback, nor to its node, nor to a name", () => {
    for (const direct of [true, false])
      expect(judge([...never, 'metadata.internal', '2852039166', '10.1.0.5'], {}, direct)).to.eql([
        '10.1.0.5',
      ]);
  });

  it('no grant reaches those addresses', () => {
    const bounds = boundsOf(readConfig({ ...inPod, ...granting({ '*': ['0.0.0.0/0', '::/0'] }) }));
    expect([...never, '203.0.113.1'].filter(bounds.externalRule('shop', 80))).to.eql(['203.0.113.1']);
  });

  it('`check` lists the routes whose ExternalName needs a grant', () => {
    const found = (externalName, rules) => {
      const service = {
        metadata: { namespace: 'shop', name: 'web' },
        spec: { type: 'ExternalName', externalName },
      };
      return aliasFindings([routeOf(app())], [service], new TenantPolicy(rules)).map(
        ({ subject }) => subject,
      );
    };
    expect(found('far.example')).to.eql(['HTTPScaledObject shop/web']);
    expect(found('real.shop.svc')).to.eql([]);
    expect(found('far.example', { externalNetworks: { shop: ['203.0.113.0/24'] } })).to.eql([]);
  });
});
