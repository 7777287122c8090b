import { hash, randomBytes } from 'node:crypto';
import { expect } from 'chai';
import { emulatorHost } from '../../../hack/sandbox/layout.ts';
import { connectEmulator } from '../../support/emulator.ts';
import { expectDelivered, inTime, projectId, useScenario } from '../support/index.ts';

const memoryLimit = 256 * 2 ** 20;
// Pub/Sub's 10 MB are for the whole request.
const largest = 9_999_000;

describe('large and odd messages', () => {
  const scenario = useScenario('large');
  const paused = { metadata: { annotations: { 'autoscaling.keda.sh/paused-replicas': '0' } } };
  const awake = {
    metadata: {
      annotations: { 'autoscaling.knative.dev/minScale': '1', 'autoscaling.knative.dev/maxScale': '1' },
    },
  };
  const digests = new Map();
  let source, emulator;

  async function send(data) {
    const topic = `projects/${projectId}/topics/${scenario.topic}`;
    const [id] = await emulator.publish(topic, [{ data, attributes: { size: `${data.length}` } }]);
    digests.set(id, hash('sha256', data));
  }

  after(() => emulator?.close());
  before(async () => {
    // Gigabytes take minutes through its REST gateway.
    emulator = connectEmulator(Number(emulatorHost.split(':')[1]));
    // Paused at once, the first pod would end as it opens its stream, and the emulator may keep such a stream.
    source = await scenario.applySource('orders');
    await source.ready();
    await source.asleep();
    await scenario.applySource('orders', paused);
    await inTime(async () => expect((await source.condition('ScalerReady')).reason).to.equal('Paused'));
    await source.asleep();
  });

  it("arrive intact from a backlog ten times the pod's memory limit, and the pod lives", async () => {
    await send(Buffer.alloc(0));
    await send(Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)));
    const data = randomBytes(largest);
    for (let bytes = 0; bytes < 10 * memoryLimit; bytes += largest) {
      data.writeDoubleBE(bytes);
      await send(data);
    }
    expect(await scenario.sink.received()).to.be.empty;

    await scenario.sink.behave({ delayMs: 50 });
    await scenario.applySource('orders', awake);
    await expectDelivered(scenario.sink, [...digests.keys()], 300_000);

    const accepted = await scenario.sink.accepted();
    expect(new Map(accepted.map(({ attributes, sha256 }) => [attributes.id, sha256]))).to.eql(digests);
    const [pod] = await source.adapterPods();
    expect(pod.status.containerStatuses[0].restartCount).to.equal(0);
  }).timeout(600_000);

  it('were under a limit that the kernel enforces', async () => {
    const [pod] = await source.adapterPods();
    const script = 'cd /sys/fs/cgroup; cat memory.max 2>/dev/null || cat memory/memory.limit_in_bytes';
    const limit = await inTime(
      () => scenario.kubectl('exec', pod.metadata.name, '--', 'sh', '-c', script),
      10_000,
    );
    expect(Number(limit)).to.equal(memoryLimit);
  });
});
