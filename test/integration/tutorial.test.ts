import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { parse } from 'yaml';
import { inCheckout } from '../../hack/paths.ts';
import { conditionOf, CustomResourceDefinition, Deployment, Service } from '../../pkg/index.ts';
import { ScaledObject } from '../../pkg/base/index.ts';
import { startApiServer } from '../../pkg/framework/testing/index.ts';
import { freePort } from '../../pkg/framework/testing/ports.ts';
import { eventually } from '../support/eventually.ts';
import { installKedaCrds } from '../support/keda.ts';
import { startSink } from '../support/sink.ts';

const cwd = inCheckout('docs/tutorial');
const manifest = (file) => parse(readFileSync(`${cwd}/${file}`, 'utf8'));
const OutboxSource = {
  apiVersion: 'example.dev/v1',
  kind: 'OutboxSource',
  plural: 'outboxsources',
  namespaced: true,
};
const rbac = (kind) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: false,
});
const name = { namespace: 'default', name: 'orders' };

// Each test goes on from the one before, as a reader does.
describe("the tutorial's source, on a real API server", () => {
  const stops = [];
  let server, client, controller;

  function run([script], env) {
    const child = spawn(process.execPath, ['--conditions=ebbtide-source', script], {
      cwd,
      env,
      stdio: 'ignore',
    });
    const exit = once(child, 'exit');
    stops.push(() => child.kill('SIGKILL'));
    return { stop: () => (child.kill('SIGTERM'), exit) };
  }
  const child = (kind, check = (_child) => {}) =>
    eventually(async () => {
      const { items } = await client.list(kind, { namespace: 'default' });
      expect(items).to.have.length(1);
      check(items[0]);
      return items[0];
    });
  const condition = (type, wanted) =>
    child(OutboxSource, (source) => expect(conditionOf(source, type)).to.include(wanted));
  const containerOf = (deployment) => deployment.spec.template.spec.containers[0];
  const envOf = (deployment) => Object.fromEntries(containerOf(deployment).env.map((v) => [v.name, v.value]));

  before(async function () {
    this.timeout(150_000);
    server = await startApiServer({ users: ['controller'] });
    client = server.client;
    await client.create(CustomResourceDefinition, manifest('crd.yaml'));
    const role = await client.create(rbac('ClusterRole'), manifest('role.yaml'));
    await client.create(rbac('ClusterRoleBinding'), {
      metadata: { name: 'controller' },
      roleRef: { kind: role.kind, name: role.metadata.name },
      subjects: [{ kind: 'User', name: 'controller' }],
    });
    controller = run(['main.ts'], {
      KUBECONFIG: server.kubeconfig('controller'),
      ADAPTER_IMAGE: 'outbox:test',
    });
  });
  after(async () => {
    for (const stop of stops) await stop();
    await server?.stop();
  });

  it('waits for its sink and for KEDA', async () => {
    const source = manifest('source.yaml');
    await eventually(() =>
      client.create(OutboxSource, { ...source, metadata: { ...source.metadata, ...name } }),
    );
    await condition('SinkProvided', { reason: 'InvalidSink' });
    await condition('ScalerReady', { reason: 'KedaNotInstalled' });
    expect(envOf(await child(Deployment))).not.to.have.property('K_SINK');
  });

  it('becomes Ready as they arrive', async () => {
    await client.create(Service, {
      metadata: { ...name, name: 'event-display' },
      spec: { ports: [{ port: 80 }] },
    });
    await installKedaCrds(client);
    const adapter = await child(Deployment, (deployment) =>
      expect(envOf(deployment).K_SINK).to.equal('http://event-display.default.svc.cluster.local'),
    );
    const { metadata, spec } = await child(ScaledObject);
    expect(spec).to.include({
      minReplicaCount: 0,
      maxReplicaCount: 5,
      pollingInterval: 5,
      cooldownPeriod: 30,
    });
    expect(spec.scaleTargetRef.name).to.equal(adapter.metadata.name);
    expect(adapter.metadata.labels).not.to.have.property('ebbtide.dev/managed-by');

    // What KEDA does for an empty outbox.
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    await client.patch(ScaledObject, metadata, { status }, { subresource: 'status' });
    await client.patch(Deployment, adapter.metadata, { spec: { replicas: 0 } }, { subresource: 'scale' });
    await condition('Ready', { status: 'True' });
  });

  it('delivers through the adapter that it describes, and loses nothing to a failing sink', async () => {
    const sink = await startSink(async () => (sink.requests.length === 1 ? 500 : 202));
    stops.push(() => sink.stop());
    const port = await freePort();
    const url = `http://127.0.0.1:${port}`;
    run(['outbox.ts'], { PORT: String(port), LEASE_MS: '200' });
    await eventually(() => fetch(url, { method: 'POST', body: '{"order": 1}' }));

    await client.patch(OutboxSource, name, { spec: { url, sink: { ref: null, uri: sink.url } } });
    const deployment = await child(Deployment, (each) => expect(envOf(each).K_SINK).to.equal(sink.url));
    const scaledObject = await child(ScaledObject, ({ spec }) =>
      expect(spec.triggers[0].metadata.url).to.equal(url),
    );
    const measured = async () =>
      (await (await fetch(url)).json())[scaledObject.spec.triggers[0].metadata.valueLocation];
    expect(await measured()).to.equal(1);
    expect(deployment.spec.replicas, "KEDA's count").to.equal(0);

    const adapter = run(containerOf(deployment).command.slice(1), envOf(deployment));
    const [refused, accepted] = (await sink.received(2)).map(({ body }) => JSON.parse(body));
    expect(accepted).to.deep.include({ specversion: '1.0', source: url, id: refused.id, data: { order: 1 } });
    await eventually(async () => expect(await measured()).to.equal(0));
    expect(await adapter.stop()).to.eql([0, null]);
  });

  it('wakes the adapter when KEDA is removed', async () => {
    await client.delete(CustomResourceDefinition, { name: 'scaledobjects.keda.sh' });
    await child(Deployment, ({ spec }) => expect(spec.replicas).to.equal(1));
    await condition('Ready', { reason: 'KedaNotInstalled' });
  });

  it('leaves nothing running after SIGTERM', async () => {
    expect(await controller.stop()).to.eql([0, null]);
  });
});
