import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { capture } from '../../../../hack/commands.ts';
import { inCheckout } from '../../../../hack/paths.ts';
import { createKubeClient, createLogger, loadKubeConfig, startControllers } from '../../../../pkg/index.ts';
import {
  CustomResourceDefinition,
  Deployment,
  Event,
  Lease,
  Secret,
} from '../../../../pkg/framework/kube/kinds.ts';
import { ownerReferenceTo } from '../../../../pkg/framework/kube/objects.ts';
import { definitionController } from '../../../../pkg/kinds/knative/definitions.ts';
import { ScaledObject, TriggerAuthentication } from '../../../../pkg/base/index.ts';
import { startApiServer } from '../../../../pkg/framework/testing/index.ts';
import { freePort } from '../../../../pkg/framework/testing/ports.ts';
import { eventually } from '../../../support/eventually.ts';
import { installKedaCrds } from '../../../support/keda.ts';
import {
  crdNameOf,
  installSourceCrd,
  scaled,
  sourceKind,
  sourceLabel,
} from '../../../support/knative-sources.ts';
import { script } from '../../../support/script.ts';

const KafkaSource = sourceKind('KafkaSource', 'v1');
const RedisStreamSource = sourceKind('RedisStreamSource', 'v1alpha1');
const kafkaSpec = {
  bootstrapServers: ['kafka:9092'],
  topics: ['orders'],
  consumerGroup: 'shop',
  consumers: 1,
};
const redisSpec = { address: 'redis://redis:6379', stream: 'orders', group: 'shop' };
const user = 'system:serviceaccount:ops:ebbtide-controller';
const label = { key: 'ebbtide.dev/managed-by', value: 'ebbtide' };
const namespace = 'default';
/** Longer than an informer's first retries. */
const quietMs = 1500;

// Each test goes on from the one before. The controller has the chart's rights, with every other kind off but one.
describe('Knative sources by duck type', () => {
  const reads = new Map();
  const readsOf = ({ kind }) => reads.get(kind) ?? reads.set(kind, { calls: 0, watching: 0 }).get(kind);
  let server, admin, stop;

  const helm = (...values) =>
    capture([
      'helm',
      'install',
      'ebbtide',
      inCheckout('config/chart'),
      `--kubeconfig=${server.kubeconfig()}`,
      '--namespace=ops',
      '--create-namespace',
      '--set=image.repository=ebbtide',
      ...['knativeSources.enabled=true', ...values].map((value) => `--set=${value}`),
    ]);

  /** Starts the controller in this process, on a client that counts its lists and watches. */
  function start(lease) {
    const real = createKubeClient(loadKubeConfig(server.kubeconfig('controller')), 'test');
    const client = {
      ...real,
      list: (kind, options) => ((readsOf(kind).calls += 1), real.list(kind, options)),
      async *watch(kind, options) {
        readsOf(kind).calls += 1;
        readsOf(kind).watching += 1;
        try {
          yield* real.watch(kind, options);
        } finally {
          readsOf(kind).watching -= 1;
        }
      },
    };
    const options = {
      client,
      log: createLogger('test', process.env.LOG_LEVEL ?? 'silent'),
      manager: 'ebbtide',
    };
    const abort = new AbortController();
    const running = startControllers(
      [definitionController({ ...options, label })],
      { ...options, lease },
      abort.signal,
    );
    stop = () => (abort.abort(), running.stopped.then(() => real.close()));
    return eventually(() => expect(running.ready()).to.be.true);
  }

  const create = (kind, name, spec, annotations = scaled) =>
    eventually(() => admin.create(kind, { metadata: { namespace, name, annotations }, spec }));
  const annotate = ({ metadata }, annotations) =>
    admin.patch(KafkaSource, metadata, { metadata: { annotations } });
  const childOf = (source, kind = ScaledObject) =>
    admin.get(kind, { namespace, name: `so-${source.metadata.uid}` });
  const scaledObjectOf = (source, check = (_spec) => {}) =>
    eventually(async () => {
      const scaledObject = await childOf(source);
      check(scaledObject.spec);
      return scaledObject;
    });
  const reasonsOf = async (source) =>
    (await admin.list(Event, { namespace })).items
      .filter(({ involvedObject }) => involvedObject.uid === source.metadata.uid)
      .map(({ reason }) => reason);
  const told = (source, reason) => eventually(async () => expect(await reasonsOf(source)).to.include(reason));
  const writes = () =>
    readFileSync(server.auditLog, 'utf8')
      .split('\n')
      .filter((line) => line.includes(`"username":"${user}"`));

  async function expectInformerStopped(kind) {
    await eventually(() => expect(readsOf(kind).watching).to.equal(0));
    await eventually(
      async () => {
        const { calls } = readsOf(kind);
        await sleep(quietMs);
        expect(readsOf(kind)).to.eql({ calls, watching: 0 });
      },
      { timeoutMs: 2 * quietMs },
    );
  }

  before(async function () {
    this.timeout(150_000);
    server = await startApiServer({ users: [user] });
    admin = server.client;
    // KUBECONFIG is split at colons, which the user's name has.
    copyFileSync(server.kubeconfig(user), server.kubeconfig('controller'));
    await helm(
      ...['scaledWorkloads', 'pullSubscriptions', 'messageQueueTriggers', 'httpScaledObjects'].map(
        (key) => `${key}.enabled=false`,
      ),
    );
    await installKedaCrds(admin);
    await start();
  });
  after(async () => {
    await stop?.();
    await server?.stop();
  });

  let orders, clicks;

  it('scales a source whose CRD is installed after start-up', async () => {
    expect(readsOf(KafkaSource).calls).to.equal(0);
    await installSourceCrd(admin, KafkaSource, { alsoServes: ['v1beta1'] });
    orders = await create(KafkaSource, 'orders', kafkaSpec);
    const { metadata, spec } = await scaledObjectOf(orders);
    expect(spec.scaleTargetRef).to.eql({
      apiVersion: KafkaSource.apiVersion,
      kind: 'KafkaSource',
      name: 'orders',
    });
    expect(metadata.ownerReferences[0]).to.include({ uid: orders.metadata.uid, controller: true });
    expect(readsOf(KafkaSource).watching).to.equal(1);

    await admin.patch(
      ScaledObject,
      metadata,
      { status: { conditions: [{ type: 'Ready', status: 'True' }] } },
      { subresource: 'status' },
    );
    await told(orders, 'ScalerReady');
    expect(await admin.get(KafkaSource, orders.metadata), 'the source is never written').to.eql(orders);
  });

  it('follows annotations, and a Secret that comes late', async () => {
    const from = (key) => ({ secretKeyRef: { name: 'login', key } });
    const sasl = { enable: true, type: from('type'), user: from('user'), password: from('password') };
    const source = await create(KafkaSource, 'private', { ...kafkaSpec, net: { sasl } });
    await told(source, 'SecretNotFound');
    await admin.create(Secret, {
      metadata: { namespace, name: 'login' },
      stringData: { type: 'SCRAM-SHA-256' },
    });
    await annotate(source, { 'autoscaling.knative.dev/maxScale': '3' });
    const { spec } = await scaledObjectOf(source, ({ maxReplicaCount }) =>
      expect(maxReplicaCount).to.equal(3),
    );
    expect(spec.triggers[0].metadata.sasl).to.equal('scram_sha256');
    expect((await childOf(source, TriggerAuthentication)).spec.secretTargetRef).to.have.length(2);

    await annotate(source, { 'autoscaling.knative.dev/class': null });
    await eventually(async () => expect(await childOf(source, TriggerAuthentication)).to.be.undefined);
    expect(await childOf(source)).to.be.undefined;
  });

  it("takes over eventing-autoscaler-keda's ScaledObject in place", async () => {
    const source = await create(KafkaSource, 'old', kafkaSpec, {});
    const ownerReferences = [
      { ...ownerReferenceTo(source), apiVersion: 'sources.knative.dev/v1beta1', controller: true },
    ];
    const theirs = await admin.create(ScaledObject, {
      metadata: { namespace, name: `so-${source.metadata.uid}`, ownerReferences },
      spec: {
        scaleTargetRef: { apiVersion: 'sources.knative.dev/v1beta1', kind: 'KafkaSource', name: 'old' },
        triggers: [{ type: 'kafka', metadata: {}, authenticationRef: { name: 'old-trigger-auth' } }],
      },
    });
    await annotate(source, scaled);
    const ours = await scaledObjectOf(source, ({ triggers }) =>
      expect(triggers[0].metadata.topic).to.equal('orders'),
    );
    expect(ours.metadata.uid).to.equal(theirs.metadata.uid);
    expect(ours.spec.triggers[0]).not.to.have.property('authenticationRef');
  });

  it('watches only labelled kinds that it knows', async () => {
    const PingSource = sourceKind('PingSource', 'v1');
    await installSourceCrd(admin, PingSource);
    await installSourceCrd(admin, RedisStreamSource, { labelled: false });
    clicks = await create(RedisStreamSource, 'clicks', redisSpec);
    await sleep(quietMs);
    expect([readsOf(PingSource).calls, readsOf(RedisStreamSource).calls]).to.eql([0, 0]);

    await installSourceCrd(admin, RedisStreamSource);
    await scaledObjectOf(clicks, ({ triggers }) => expect(triggers[0].type).to.equal('redis-streams'));
  });

  it('writes nothing after a restart', async () => {
    await stop();
    await eventually(() => expect(readsOf(KafkaSource).watching).to.equal(0));
    const before = writes();
    expect(before).not.to.be.empty;
    await start();
    await eventually(() => expect(readsOf(ScaledObject).watching).to.equal(2));
    await sleep(quietMs);
    expect(writes().slice(before.length)).to.eql([]);
  });

  it('watches sources only while it leads', async () => {
    await stop();
    const name = { namespace: 'ops', name: 'ebbtide-controller' };
    const theirs = { holderIdentity: 'another', leaseDurationSeconds: 3600 };
    const timing = { leaseMs: 15_000, renewDeadlineMs: 10_000, retryMs: 200 };
    await start({ ...name, identity: 'test', timing });
    await eventually(() => expect(readsOf(KafkaSource).watching).to.equal(1));
    await admin.patch(Lease, name, { spec: theirs });
    await expectInformerStopped(KafkaSource);
    await admin.patch(Lease, name, { spec: { holderIdentity: '' } });
    await eventually(() => expect(readsOf(KafkaSource).watching).to.equal(1));
  });

  it('stops the informer of a kind that loses its label', async () => {
    const unlabel = { metadata: { labels: { [sourceLabel]: null } } };
    await admin.patch(CustomResourceDefinition, crdNameOf(RedisStreamSource), unlabel);
    await expectInformerStopped(RedisStreamSource);
    expect(readsOf(KafkaSource).watching).to.equal(1);
    expect(await childOf(clicks)).to.exist;
  });

  it('wakes a source when KEDA goes, and scales it again when KEDA is back', async () => {
    await admin.patch(KafkaSource, orders.metadata, { spec: { replicas: 0 } }, { subresource: 'scale' });
    const crd = { name: 'scaledobjects.keda.sh' };
    await admin.delete(CustomResourceDefinition, crd);
    await told(orders, 'KedaNotInstalled');
    await eventually(async () =>
      expect((await admin.get(KafkaSource, orders.metadata)).spec.consumers).to.equal(1),
    );
    await eventually(async () => expect(await admin.get(CustomResourceDefinition, crd)).to.be.undefined);
    await installKedaCrds(admin);
    await scaledObjectOf(orders);
    expect((await reasonsOf(orders)).filter((reason) => reason === 'KedaNotInstalled')).to.have.length(1);
  });

  it('stops the informer of a CRD that is removed, and the caches that served it', async () => {
    await admin.delete(CustomResourceDefinition, crdNameOf(KafkaSource));
    await expectInformerStopped(KafkaSource);
    expect(readsOf(ScaledObject).watching).to.equal(0);
  });

  it('starts again when the CRD is back, at whatever version it stores', async () => {
    const Beta = sourceKind('KafkaSource', 'v1beta1');
    await installSourceCrd(admin, Beta);
    const source = await create(Beta, 'orders', kafkaSpec);
    await scaledObjectOf(source, ({ scaleTargetRef }) =>
      expect(scaleTargetRef.apiVersion).to.equal(Beta.apiVersion),
    );
  });

  it("runs in `ebbtide controller` with the chart's arguments", async () => {
    await stop();
    const { spec } = await admin.get(Deployment, { namespace: 'ops', name: 'ebbtide-controller' });
    const local = [
      '--namespace=ops',
      '--host=127.0.0.1',
      '--admin-port=0',
      `--scaler-address=127.0.0.1:${await freePort()}`,
    ];
    const kubeconfig = server.kubeconfig('controller');
    const child = spawn(process.execPath, [script, ...spec.template.spec.containers[0].args, ...local], {
      env: {
        ...process.env,
        KUBECONFIG: kubeconfig,
        HOME: dirname(kubeconfig),
        PUBSUB_EMULATOR_HOST: '127.0.0.1:1',
      },
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    const exit = once(child, 'exit');
    stop = () => child.kill('SIGKILL');
    await installSourceCrd(admin, RedisStreamSource);
    const { metadata } = await scaledObjectOf(await create(RedisStreamSource, 'views', redisSpec));
    expect(metadata.labels).to.include({ [label.key]: label.value });
    child.kill('SIGTERM');
    expect(await exit).to.eql([0, null]);
  });

  it('cannot be switched on for chosen namespaces, where CRDs may not be read', async () => {
    const values = '--set=image.repository=ebbtide,knativeSources.enabled=true,watchNamespaces={default}';
    const error = await capture(['helm', 'template', inCheckout('config/chart'), values]).catch(
      (caught) => caught,
    );
    expect(error.message).to.match(/knativeSources.*watchNamespaces/);
  });
});
