import { spawn } from 'node:child_process';
import { expect } from 'chai';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';
import { apply, inTime, pods, rolledOut } from '../support/index.ts';
import {
  appsFolder,
  call,
  runningApp,
  scaledWorkload,
  threeTiers,
  tierNames,
  useWorkloads,
} from '../support/workloads.ts';

describe('three tiers whose manifests know nothing of Ebbtide', () => {
  const [shop, other] = [useWorkloads('shop'), useWorkloads('other')];
  let traefik;

  before('start them, and a namesake in another namespace', async () => {
    await apply(...threeTiers(shop.namespace).running, ...runningApp(other.id('web')));
    await Promise.all([shop, other].map(({ namespace }) => rolledOut(namespace)));
  });
  after(() => traefik?.kill('SIGKILL'));

  it('sleep once each has a ScaledWorkload', async () => {
    await apply(...threeTiers(shop.namespace).scaled, scaledWorkload(other.id('web')));
    for (const name of tierNames) await shop.until(name);
    await Promise.all([shop.asleep(...tierNames), other.asleep('web')]);

    expect((await shop.service('web')).spec.selector).to.eql({
      app: 'web',
      'ebbtide.dev/via': 'interceptor',
    });
  });

  it("all wake, and answer one request to the first one's Service", async () => {
    const namesake = await other.sizesOf('web');
    const { status, body } = await call(shop.host('web'));

    expect(status, body).to.equal(200);
    expect(body).to.match(/^Hello from web-\S+\nHello from api-\S+\nVisit 1, says Redis\n$/);
    expect(namesake(), 'the other namespace').to.eql([0]);
  });

  it("leave a namesake's traffic to it, whatever its Host header says, and sleep again", async () => {
    const { body } = await call(other.host('web'), { headers: { host: shop.host('web') } });
    const names = (await pods(other.namespace)).map(({ metadata }) => `Hello from ${metadata.name}\n`);

    expect(names).to.include(body);
    await shop.asleep(...tierNames);
  });

  it('wake behind Traefik, through an Ingress that is as it was', async () => {
    const backend = { service: { name: 'web', port: { number: 80 } } };
    const rules = [{ host: 'shop.example', http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }];
    await apply({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'Ingress',
      metadata: shop.id('web'),
      spec: { rules },
    });
    const [port] = await freePorts(1);
    const flags = [
      `--entrypoints.web.address=127.0.0.1:${port}`,
      `--providers.kubernetesingress.namespaces=${shop.namespace}`,
      '--global.checknewversion=false',
    ];
    traefik = spawn(`${appsFolder}/bin/traefik`, flags, { stdio: 'ignore' });

    // Until it has read the Ingress, it answers 404 itself.
    const { status, body } = await inTime(async () => {
      const answer = await call('127.0.0.1', { port, headers: { host: 'shop.example' } });
      expect(answer.status).to.not.equal(404);
      return answer;
    });
    expect(status, body).to.equal(200);
    expect(body).to.include('says Redis');
  });
});
