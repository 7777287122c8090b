import { spawn } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { createClient } from '@redis/client';
import { expect } from 'chai';
import merge from 'lodash/merge.js';
import { parse } from 'yaml';
import { inCheckout } from '../../hack/paths.ts';
import { startBrokers } from '../../hack/sandbox/brokers.ts';
import { loadImage } from '../../hack/sandbox/containerd.ts';
import { buildImage, digestOfFolder } from '../../hack/sandbox/image-builder.ts';
import { buildBaseImage } from '../../hack/sandbox/images.ts';
import { simpleDeployment, simpleService } from '../../hack/sandbox/manifests.ts';
import { conditionOf, CustomResourceDefinition } from '../../pkg/index.ts';
import { ScaledObject } from '../../pkg/base/index.ts';
import { crdNameOf, installSourceCrd, scaled, sourceKind } from '../support/knative-sources.ts';
import {
  apply,
  get,
  installChart,
  inTime,
  isRealKeda,
  pods,
  podsGone,
  useScenario,
} from './support/index.ts';

const brisk = {
  'keda.autoscaling.knative.dev/pollingInterval': '1',
  'keda.autoscaling.knative.dev/cooldownPeriod': '1',
};
const needsRealKeda = (title, tests) =>
  process.env.EBBTIDE_SANDBOX && isRealKeda()
    ? describe(title, tests)
    : describe.skip(`${title} (the stand-in has none of KEDA's own triggers)`, tests);

needsRealKeda("the tutorial's source", () => {
  const folder = inCheckout('docs/tutorial');
  const read = (file) => readFileSync(`${folder}/${file}`, 'utf8');
  let controller;
  after('remove the kind', async () => {
    controller?.kill();
    await scenario.kubectl('delete', `--filename=${folder}/crd.yaml`, '--ignore-not-found');
  });
  const scenario = useScenario('tutorial');
  const { namespace } = scenario;

  async function buildAdapterImage() {
    const key = digestOfFolder(folder);
    const prepare = (context) => {
      cpSync(folder, context, { recursive: true });
      writeFileSync(`${context}/package.json`, '{"type": "module"}');
      const recipe = read('Containerfile').replace(/^FROM .*/, () => 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}');
      writeFileSync(`${context}/Containerfile`, recipe);
    };
    const base = await buildBaseImage();
    return loadImage(await buildImage({ name: `localhost/outbox-source:${key}`, key, base, prepare }));
  }

  it('sleeps, wakes for a message, delivers it and sleeps again', async () => {
    const image = await buildAdapterImage();
    const env = { ...process.env, ADAPTER_IMAGE: image };
    controller = spawn(process.execPath, ['--conditions=ebbtide-source', 'main.ts'], {
      cwd: folder,
      env,
      stdio: 'ignore',
    });
    const outbox = { namespace, name: 'outbox' };
    const container = { image, command: ['node', 'outbox.ts'], env: [{ name: 'HOST', value: '0.0.0.0' }] };
    await apply(parse(read('crd.yaml')), simpleDeployment(outbox, container), simpleService(outbox, 8080));
    const url = `http://outbox.${namespace}.svc.cluster.local`;
    await inTime(() => fetch(url, { signal: AbortSignal.timeout(500) }));
    await inTime(() =>
      apply(
        merge(parse(read('source.yaml')), { metadata: { namespace, annotations: brisk }, spec: { url } }),
      ),
    );

    const source = () => get('outboxsource', 'orders', `--namespace=${namespace}`);
    const selector = `ebbtide.dev/owner-uid=${(await source()).metadata.uid}`;
    const asleep = async () => {
      await inTime(async () => expect(conditionOf(await source(), 'Ready')?.status).to.equal('True'));
      await podsGone(namespace, selector);
      expect(await pods(namespace, selector)).to.be.empty;
    };
    await asleep();
    await fetch(url, { method: 'POST', body: '42' });
    await inTime(async () => expect(await scenario.sink.accepted()).to.have.length(1));
    await asleep();
    expect(await (await fetch(url)).json()).to.eql({ left: 0 });
  });
});

// Nothing runs these sources: KEDA's part ends at spec.consumers.
needsRealKeda("Knative's sources", () => {
  const KafkaSource = sourceKind('KafkaSource', 'v1');
  const RedisStreamSource = sourceKind('RedisStreamSource', 'v1alpha1');
  let brokers;
  after('remove the kinds', async () => {
    for (const kind of [KafkaSource, RedisStreamSource])
      await scenario.client.delete(CustomResourceDefinition, crdNameOf(kind));
    await Promise.all([installChart(), brokers?.stop()]);
  });
  const scenario = useScenario('knative');
  const { namespace } = scenario;

  before('switch them on', async () => {
    [brokers] = await Promise.all([
      startBrokers(['redis', 'kafka']),
      installChart({ knativeSources: { enabled: true } }),
    ]);
  });

  async function create(kind, spec) {
    await installSourceCrd(scenario.client, kind);
    const metadata = { namespace, name: 'orders', annotations: { ...scaled, ...brisk } };
    const { uid } = (await inTime(() => scenario.client.create(kind, { metadata, spec }))).metadata;
    const condition = (type, status) =>
      inTime(async () => {
        const scaledObject = await scenario.client.get(ScaledObject, { namespace, name: `so-${uid}` });
        expect(conditionOf(scaledObject, type), JSON.stringify(scaledObject?.status)).to.include({ status });
      }, 60_000);
    const consumers = (count) =>
      inTime(
        async () => expect((await scenario.client.get(kind, metadata)).spec.consumers).to.equal(count),
        60_000,
      );
    await condition('Ready', 'True');
    return { uid, metadata, condition, consumers };
  }

  it('have a KafkaSource put to sleep, woken by lag, and restored when it opts out', async () => {
    const queue = await brokers.queue('kafka', 'orders');
    const { bootstrapServers, consumerGroup, topic } = queue.metadata;
    const spec = { bootstrapServers: [bootstrapServers], consumerGroup, topics: [topic], consumers: 2 };
    const source = await create(KafkaSource, { ...spec, initialOffset: 'earliest' });
    await source.consumers(0);
    await queue.publish([{ body: Buffer.from('42') }]);
    await source.consumers(1);
    await scenario.kubectl('annotate', 'kafkasource', 'orders', 'autoscaling.knative.dev/class-');
    await source.consumers(2);
  });

  it("have a RedisStreamSource's pending entries measured", async () => {
    const address = `redis://${(await brokers.queue('redis', 'unused')).metadata.address}/2`;
    const redis = await createClient({ url: address }).connect();
    try {
      await redis.sendCommand(['XGROUP', 'CREATE', 'orders', 'shop', '$', 'MKSTREAM']);
      const source = await create(RedisStreamSource, {
        address,
        stream: 'orders',
        group: 'shop',
        consumers: 0,
      });
      await source.consumers(1);
      await source.condition('Active', 'False');
      await redis.sendCommand(['XADD', 'orders', '*', 'order', '42']);
      await redis.sendCommand(['XREADGROUP', 'GROUP', 'shop', 'one', 'STREAMS', 'orders', '>']);
      await source.condition('Active', 'True');
      // The limit that the manual names: like Knative's, this CRD reports no selector.
      await inTime(async () => {
        const autoscaler = await get('hpa', `so-${source.uid}`, `--namespace=${namespace}`);
        expect(conditionOf(autoscaler, 'ScalingActive')?.reason).to.equal('InvalidSelector');
      }, 40_000);
    } finally {
      redis.destroy();
    }
  });
});
