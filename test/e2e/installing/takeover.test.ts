import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import merge from 'lodash/merge.js';
import { noStandbys, sandboxValues } from '../../../hack/sandbox/chart.ts';
import { recordHistory } from '../../../hack/sandbox/client.ts';
import { loadImage } from '../../../hack/sandbox/containerd.ts';
import { buildBinaryImage } from '../../../hack/sandbox/images.ts';
import { kubeconfig, network, noMetadataServer, pauseImage } from '../../../hack/sandbox/layout.ts';
import { simpleDeployment } from '../../../hack/sandbox/manifests.ts';
import { ensureAuthenticationKind } from '../../../hack/sandbox/triggers.ts';
import { takeoverFindings } from '../../../pkg/cli/takeover/index.ts';
import { Deployment, Secret } from '../../../pkg/framework/kube/kinds.ts';
import { ScaledObject } from '../../../pkg/base/keda/kinds.ts';
import { startRedis } from '../../support/brokers/redis.ts';
import * as fission from '../../support/upstreams/fission.ts';
import { openGuide } from '../../support/upstreams/guide.ts';
import * as addOn from '../../support/upstreams/http-add-on.ts';
import * as knativeGcp from '../../support/upstreams/knative-gcp.ts';
import { namespaceOf, Site } from '../../support/upstreams/site.ts';
import { printDiagnostics } from '../support/diagnostics.ts';
import { appWorkload, connectProxy, expectHello, sharedProxy } from '../support/http.ts';
import {
  apply,
  callPubSub,
  createTopic,
  deleteTopic,
  ebbtideNamespace as home,
  expectDelivered,
  installChart,
  inTime,
  isRealKeda,
  kubectl,
  pods,
  projectId,
  publish,
  rolledOut,
  startSink,
} from '../support/index.ts';
import { removeEbbtide } from '../support/installation.ts';
import { known } from '../../support/kinds.ts';

const namespace = `takeover-${Date.now().toString(36)}`;
const kinds = [
  'pullsubscriptions.internal.events.cloud.google.com',
  'httpscaledobjects.http.keda.sh',
  'interceptorroutes.http.keda.sh',
  'messagequeuetriggers.fission.io',
];
const sizes = { asleep: 0, busy: 3 };
const backlogOf = (name) => [1, 2, 3, 4, 5].map((index) => `${name} ${index}`);

/** The other projects' pods are idle stand-ins, small enough for this node, that stop at once. */
function runnable({ containers: [container], ...pod }) {
  const idle = { ...container, image: pauseImage, resources: undefined, livenessProbe: undefined };
  return { ...pod, ...simpleDeployment({ name: container.name, namespace }, idle).spec.template.spec };
}

/** The add-on's real interceptor and scaler. */
async function addOnPods() {
  const pod = async (name, ports, variables) => {
    const image = await loadImage(
      await buildBinaryImage(`localhost/http-add-on-${name}:test`, join(addOn.binaries, name), name),
    );
    const container = {
      image,
      command: [`/${name}`],
      env: Object.entries({ ...noMetadataServer, ...variables }).map(([name, value]) => ({
        name,
        value: String(value),
      })),
      ports: Object.entries(ports).map(([name, containerPort]) => ({ name, containerPort })),
      readinessProbe: { tcpSocket: { port: 9090 }, periodSeconds: 1 },
    };
    return {
      ...simpleDeployment({ name, namespace }, container).spec.template.spec,
      terminationGracePeriodSeconds: 45,
    };
  };
  const admin = 'KEDA_HTTP_SCALER_TARGET_ADMIN';
  return {
    interceptor: await pod(
      'interceptor',
      { proxy: 8080, admin: 9090 },
      { KEDA_HTTP_PROXY_PORT: 8080, KEDA_HTTP_ADMIN_PORT: 9090 },
    ),
    scaler: await pod(
      'scaler',
      { grpc: 9090 },
      {
        KEDA_HTTP_SCALER_PORT: 9090,
        [`${admin}_NAMESPACE`]: home,
        [`${admin}_SERVICE`]: `${addOn.prefix}-interceptor-admin`,
        [`${admin}_DEPLOYMENT`]: `${addOn.prefix}-interceptor`,
        [`${admin}_PORT`]: 9090,
      },
    ),
  };
}

describe('taking over from all three projects', function () {
  this.timeout(300_000);
  let site, follow, sink, redis, proxy, load, history, sources, appPods, installed;
  const app = (size) => ({ name: `${size}-app`, host: addOn.hostOf(site, `${size}-app`) });
  const each = (step) => Promise.all(Object.entries(sizes).map(([size, replicas]) => step(size, replicas)));
  const busyAppPods = async () => (await pods(namespace, 'app=busy-app')).map(({ metadata }) => metadata.uid);

  before('replace Ebbtide with the three projects', async () => {
    const scratch = mkdtempSync(join(tmpdir(), 'ebbtide-takeover-'));
    site = new Site({ kubeconfig, scratch, namespace, home, runnable });
    await removeEbbtide();
    await Promise.all([apply(namespaceOf(namespace)), ensureAuthenticationKind()]);
    const realPods = addOn.binaries && (await addOnPods());
    [sink, redis] = await Promise.all([
      startSink(namespace),
      startRedis([
        ...fission.redisFlags,
        '--bind',
        '127.0.0.1',
        network.nodeAddress,
        '--protected-mode',
        'no',
      ]),
      knativeGcp.installKnativeGcp(site),
      fission.installFission(site),
      addOn.installAddOn(site, realPods),
    ]);
    follow = openGuide(
      site,
      merge(sandboxValues(), noStandbys, { messageQueueTriggers: { routerUrl: sink.url } }),
    );
  });

  before('leave their objects at 0 and at 3 replicas, with a backlog', async () => {
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const key = {
      type: 'service_account',
      client_email: 'orders@example.iam.gserviceaccount.com',
      private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
    };
    await site.create('user', Secret, {
      metadata: { namespace, name: 'google-cloud-key' },
      stringData: { 'key.json': JSON.stringify(key) },
    });
    const address = `${network.nodeAddress}:${redis.port}`;
    sources = await each(async (size, replicas) => {
      await apply(...appWorkload({ namespace, name: app(size).name }));
      await site.scale(app(size).name, replicas);
      await addOn.createApp(site, app(size).name, { replicas: { min: replicas, max: 3 } });
      await fission.leaveTrigger(site, `${size}-queue`, {
        address,
        replicas,
        spec: { minReplicaCount: replicas },
      });
      const source = await knativeGcp.leaveSource(site, size, {
        project: projectId,
        sinkUri: sink.url,
        replicas,
        minScale: replicas,
      });
      await createTopic(size);
      await callPubSub('PUT', `subscriptions/${source.subscriptionId}`, {
        topic: `projects/${projectId}/topics/${size}`,
        ackDeadlineSeconds: 30,
      });
      return { ...source, ids: await publish(size, ...backlogOf(size)) };
    });
    await Promise.all([
      knativeGcp.addKnativeGcpWebhooks(site),
      fission.addFissionWebhook(site),
      addOn.reconcileAsAddOn(site),
    ]);
    await Promise.all([rolledOut(namespace), rolledOut(home)]);
    // KEDA polls as it sets up, and then not for minutes, so the connector sleeps through its backlog.
    if (isRealKeda()) {
      await inTime(async () => {
        const { status } = await site.client.get(ScaledObject, { namespace, name: 'asleep-queue' });
        expect(status.conditions.find(({ type }) => type === 'Ready').status).to.equal('True');
      });
    }
    await each((size) => redis.send('RPUSH', `${size}-queue`, ...backlogOf(`${size}-queue`)));
    history = await recordHistory(site.client, Deployment, { namespace });
    appPods = await busyAppPods();
    proxy = connectProxy(sharedProxy);
  });

  afterEach('explain a failure', async function () {
    if (this.currentTest.state === 'failed') await printDiagnostics(namespace);
  });

  after('put Ebbtide back as it was', async () => {
    await load?.stop();
    history?.stop();
    await proxy?.close();
    const remove = (...args) => kubectl('delete', '--ignore-not-found', '--timeout=60s', ...args);
    const labelled = (selector, what) => remove(what, `--selector=${selector}`, '--all-namespaces');
    await Promise.all([
      labelled(
        'events.cloud.google.com/release',
        'mutatingwebhookconfigurations,validatingwebhookconfigurations',
      ),
      labelled(
        `app.kubernetes.io/part-of=${addOn.prefix}`,
        'deployments,serviceaccounts,clusterroles,clusterrolebindings',
      ),
      labelled('owner=helm,name=http-add-on', 'secrets'),
      remove('validatingwebhookconfiguration', 'fission-validating-webhooks'),
      remove(
        'crd',
        'messagequeuetriggers.fission.io',
        'cloudpubsubsources.events.cloud.google.com',
        'scaledobjects.keda.k8s.io',
      ),
    ]);
    // After a failure, the CRDs may still be the other projects'.
    if (!installed) await follow?.('Steps');
    await installChart();
    await remove(kinds.slice(0, 2).join(), '--all', `--namespace=${namespace}`);
    await remove('namespace', namespace, 'fission', 'cloud-run-events', '--wait=false');
    await Promise.all([redis?.stop(), each((size) => deleteTopic(size))]);
    site.close();
    rmSync(site.options.scratch, { recursive: true });
  });

  it(
    addOn.binaries ? "fails no request while the add-on's interceptors give way" : 'installs by the guide',
    async () => {
      if (addOn.binaries) {
        await inTime(async () => expectHello(await proxy.request(app('busy')), app('busy')));
        load = proxy.load(app('busy'), { clients: 4, delayMs: 100 });
      }
      await Promise.all(
        ['Stop knative-gcp', 'Stop the HTTP add-on', 'Stop Fission'].map((heading) => follow(heading)),
      );
      await follow('Steps');
      installed = true;
      await Promise.all([
        follow('Remove the HTTP add-on'),
        follow('Remove knative-gcp', 0),
        follow('Remove Fission'),
      ]);
      await inTime(
        async () => expect(await pods(home, `app.kubernetes.io/part-of=${addOn.prefix}`)).to.be.empty,
      );
      expectHello(await proxy.request(app('busy')), app('busy'));
      await load?.stop();
      expect(load?.failures ?? []).to.eql([]);
    },
  );

  it('wakes what slept, and delivers every backlog', async () => {
    expectHello(await proxy.request(app('asleep')), app('asleep'));
    await expectDelivered(
      sink,
      sources.flatMap(({ ids }) => ids),
    );
    await inTime(async () =>
      expect((await sink.accepted()).map(({ data }) => data)).to.include.members([
        ...backlogOf('asleep-queue'),
        ...backlogOf('busy-queue'),
      ]),
    );
  });

  it("keeps each Deployment, its replicas and the app's pods", async () => {
    for (const [index, [size, replicas]] of Object.entries(sizes).entries()) {
      for (const name of [sources[index].deployment, `${size}-queue`, `${size}-app`]) {
        const versions = history
          .seen()
          .map(({ object }) => object)
          .filter(({ metadata }) => metadata.name === name);
        expect(new Set(versions.map(({ metadata }) => metadata.uid)), name).to.have.length(1);
        // One that slept is woken by its backlog, and only once it is Ebbtide's.
        const held = versions.filter(
          ({ spec }) => replicas > 0 || spec.template.spec.containers[0].image === pauseImage,
        );
        expect(
          [versions[0], ...held].map(({ spec }) => spec.replicas),
          name,
        ).to.satisfy((counts) => counts.every((count) => count === replicas));
      }
    }
    expect(await busyAppPods()).to.have.members(appPods);
  });

  it('leaves every object Ready, no inline Secret value, and nothing for the check to warn of', async () => {
    await kubectl('delete', 'validatingwebhookconfiguration', 'fission-validating-webhooks');
    await inTime(async () => {
      const objects = await kubectl(
        'get',
        'deployments,replicasets,pods',
        `--namespace=${namespace}`,
        '--output=json',
      );
      expect(objects.includes(fission.redisLogin.password), 'a Secret value is left').to.be.false;
    });
    await kubectl(
      'wait',
      '--for=condition=Ready',
      kinds.join(),
      '--all',
      `--namespace=${namespace}`,
      '--timeout=120s',
    );
    expect((await takeoverFindings(site.client, known)).filter(({ severity }) => severity !== 'info')).to.eql(
      [],
    );
  });
});
