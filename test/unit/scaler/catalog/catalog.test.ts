import { PassThrough, addAbortSignal } from 'node:stream';
import { expect } from 'chai';
import merge from 'lodash/merge.js';
import omit from 'lodash/omit.js';
import { Catalog } from '../../../../pkg/scaler/catalog/catalog.ts';
import { KubeError } from '../../../../pkg/framework/kube/errors.ts';
import { useFakeClock } from '../../../support/clock.ts';
import { log } from '../fakes.ts';
import { trafficKinds } from '../../../support/traffic-kinds.ts';

/** Lists what it is given, and watches what is `put` afterwards. */
class FakeCluster {
  listed = [];
  /** What a read of any scale subresource yields or throws. */
  scale;
  scaleReads = [];
  #objects;
  #watches = new Map();

  constructor(objects) {
    this.#objects = objects;
  }

  watching(kind) {
    return this.#watches.get(kind)?.destroyed === false;
  }

  put(object, type = 'MODIFIED') {
    this.#watches.get(object.kind).write({ type, object });
  }

  async list({ kind }) {
    this.listed.push(kind);
    return { items: this.#objects.filter((one) => one.kind === kind), metadata: { resourceVersion: '1' } };
  }

  watch({ kind }, { signal }) {
    this.#watches.set(kind, addAbortSignal(signal, new PassThrough({ objectMode: true })));
    return this.#watches.get(kind);
  }

  async get(_kind, { name }, { subresource }) {
    this.scaleReads.push(`${name}/${subresource}`);
    if (this.scale instanceof Error) throw this.scale;
    return this.scale;
  }

  async resources() {
    const rows = { deployments: 'Deployment', 'deployments/scale': 'Scale', secrets: 'Secret' };
    return Object.entries(rows).map(([name, kind]) => ({ name, kind, namespaced: true }));
  }
}

let version = 0;
const object = (kind, name, spec, annotations) => ({
  kind,
  metadata: { namespace: 'shop', name, uid: `${kind} ${name}`, resourceVersion: `${++version}`, annotations },
  spec,
});
const deployment = (name, replicas) => object('Deployment', name, { replicas });
const route = (name, target) =>
  object('HTTPScaledObject', name, {
    hosts: [`${name}.example`],
    scaleTargetRef: { name, service: name, port: 80, ...target },
  });
const scaledObject = (name, metadata, annotations) =>
  object(
    'ScaledObject',
    name,
    { scaleTargetRef: { name }, pollingInterval: 7, triggers: [{ type: 'external-push', metadata }] },
    annotations,
  );

describe("the scaler's catalog of routes", () => {
  const tick = useFakeClock(() => watching.unsubscribe());
  let cluster, catalog, watching, changes;

  async function start(...objects) {
    cluster = new FakeCluster(objects);
    catalog = new Catalog({
      client: cluster,
      log,
      kinds: trafficKinds(),
    });
    watching = catalog.watch();
    await tick();
    changes = [];
    catalog.changes$.subscribe((key) => changes.push(key));
  }
  const put = (...args) => (cluster.put(...args), tick());
  const followers = () => catalog.get('HTTPScaledObject shop/web').workloads;

  it("follows an HTTPScaledObject's own target until a ScaledObject says what is scaled", async () => {
    await start(route('web'), deployment('web', 2), deployment('db', 0));
    expect(followers()).to.have.length(1);
    expect(followers()[0]).to.include({ scaledObject: undefined, replicas: 2 });

    await put(scaledObject('db', { httpScaledObject: 'web' }, { 'autoscaling.keda.sh/paused': 'true' }));
    await put(deployment('db', 4));
    expect(followers().map((one) => omit(one, 'object'))).to.eql([
      {
        scaledObject: 'db',
        replicas: 4,
        pollingIntervalMs: 7000,
        paused: true,
        readyReplicas: 0,
        podsRefused: false,
        firstCooldownEndsAt: undefined,
        averaged: true,
      },
    ]);

    await put(scaledObject('db', { httpScaledObject: 'web' }), 'DELETED');
    expect(followers()[0]).to.include({ scaledObject: undefined, replicas: 2 });
  });

  it('asks the API server about a ScaledObject that its watch has not brought yet', async () => {
    await start(route('web'));
    const ref = { namespace: 'shop', name: 'web', metadata: { httpScaledObject: 'web' } };
    const aged = (ms) =>
      merge(scaledObject('web', ref.metadata), {
        metadata: { creationTimestamp: new Date(Date.now() - ms).toISOString() },
      });
    for (const [answer, tooNew] of [
      [[], false],
      [[aged(301_000)], false],
      [new KubeError(403, 'Forbidden', 'no'), false],
      [new KubeError(503, '', 'away'), true],
      [[aged(0)], true],
    ]) {
      cluster.list = async () => (answer instanceof Error ? Promise.reject(answer) : { items: answer });
      expect(await catalog.isTooNew(ref), JSON.stringify(answer)).to.equal(tooNew);
    }
    await put(aged(0));
    expect(await catalog.isTooNew(ref)).to.equal(false);
  });

  it('joins a ScaledObject that names a host with a route that comes later', async () => {
    await start(scaledObject('old', { host: 'web.example' }), deployment('old', 3));
    await put(route('web'));
    expect(followers()[0]).to.include({ scaledObject: 'old', replicas: 3 });
  });

  it('follows a route once for a ScaledObject with 12,000 triggers that name it', async () => {
    await start(route('web'), deployment('web', 0));
    const many = scaledObject('web', {});
    many.spec.triggers = Array.from({ length: 12_000 }, (_, n) => ({
      type: 'external-push',
      metadata: n % 2 ? { httpScaledObject: 'web' } : { host: 'web.example' },
    }));
    await put(many);
    expect(followers().length).to.equal(1);
    changes.length = 0;
    await put(deployment('web', 1));
    expect(changes.length, 'one for the route, one for the ScaledObject').to.equal(2);
  });

  it('watches a kind only while a route scales it, and never one that cannot be scaled', async () => {
    await start(route('sly', { apiVersion: 'v1', kind: 'Secret' }));
    expect(cluster.listed).not.to.include('Secret').and.not.include('Deployment');
    await put(route('web'));
    expect(cluster.watching('Deployment')).to.equal(true);
    await put(route('web'), 'DELETED');
    expect(cluster.watching('Deployment')).to.equal(false);
  });

  const ref = (metadata, namespace = 'shop') => ({ namespace, name: 'web-app', metadata });

  for (const [metadata, key, namespace] of [
    [{ interceptorRoute: 'a', httpScaledObject: 'b' }, 'InterceptorRoute shop/a'],
    [{ httpScaledObject: 'b', interceptorTargetPendingRequests: '5' }, 'HTTPScaledObject shop/b'],
    [{ httpScaledObject: 'b', namespace: 'other' }, 'HTTPScaledObject shop/b'],
    [{ interceptorTargetPendingRequests: '5' }, 'Interceptors system/admin', 'system'],
    [{ hosts: '', pathPrefixes: '' }, 'HTTPScaledObject shop/web-app'],
    [{ host: 'claimant.example' }, 'HTTPScaledObject shop/claimant'],
    [{ host: 'claimant.example' }, 'HTTPScaledObject other/web', 'other'],
    [{ host: 'interceptor' }, 'Interceptors system/admin', 'system'],
  ]) {
    it(`reads ${JSON.stringify(metadata)} as ${JSON.stringify(key)}`, async () => {
      await start(route('claimant'));
      expect(catalog.keyFor(ref(metadata, namespace))).to.equal(key);
    });
  }

  for (const [metadata, complaint] of [
    [{ interceptorRoute: 'other/web' }, 'needs "interceptorRoute"'],
    [{ httpScaledObject: '' }, 'needs "httpScaledObject"'],
    [{ interceptorTargetPendingRequests: '0' }, 'a whole number above 0'],
    [{ interceptorTargetPendingRequests: '5' }, 'only a ScaledObject in namespace system'],
    [{ queue: 'orders' }, 'needs one of: interceptorRoute, httpScaledObject'],
  ]) {
    it(`refuses ${JSON.stringify(metadata)}`, async () => {
      await start();
      expect(() => catalog.keyFor(ref(metadata))).to.throw(complaint);
    });
  }

  it('reads the scale of a bound workload that has no spec.replicas, whenever it changes', async () => {
    const consumers = (name, count) => object('Deployment', name, { consumers: count });
    await start(route('web'), deployment('web', 2), consumers('db', 0));
    expect(cluster.scaleReads).to.be.empty;

    cluster.scale = { spec: {}, status: { replicas: 0 } };
    await put(scaledObject('db', { httpScaledObject: 'web' }));
    expect(followers()[0]).to.include({ replicas: 0, readyReplicas: 0 });
    cluster.scale = { spec: { replicas: 3 }, status: { replicas: 1 } };
    await put(consumers('db', 3));
    expect(followers()[0]).to.include({ replicas: 3, readyReplicas: 1 });
    expect(cluster.scaleReads).to.eql(['db/scale', 'db/scale']);

    cluster.scale = new Error('forbidden');
    await put(consumers('db', 4));
    expect(followers()[0].replicas).to.be.undefined;
    [cluster.scale, changes] = [{ spec: { replicas: 4 } }, []];
    await tick(1000);
    expect([followers()[0].replicas, changes]).to.eql([4, ['HTTPScaledObject shop/web']]);
  });

  it('announces, of 5,000 routes, only the one whose facts changed', async () => {
    const names = Array.from({ length: 5000 }, (_, index) => `app-${index}`);
    const all = (name) => [route(name), scaledObject(name, { httpScaledObject: name }), deployment(name, 0)];
    await start(...names.flatMap(all));
    for (const rewritten of all('app-7')) await put(rewritten);
    expect(changes).to.eql([]);
    await put(deployment('app-7', 1));
    expect([...new Set(changes)]).to.eql(['HTTPScaledObject shop/app-7']);
    expect(cluster.listed.filter((kind) => kind === 'Deployment')).to.have.length(1);
  });
});
