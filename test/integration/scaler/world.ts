import { spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { parse } from 'yaml';
import { inCheckout } from '../../../hack/paths.ts';
import { PullSubscription } from '../../../pkg/generated/pull-subscription.ts';
import {
  CustomResourceDefinition,
  Deployment,
  Namespace,
  Pod,
  Secret,
} from '../../../pkg/framework/kube/kinds.ts';
import { ownerReferenceTo } from '../../../pkg/framework/kube/objects.ts';
import { managedByLabel, ownerUidLabel, wiringAnnotation } from '../../../pkg/contract/adapter.ts';
import { startApiServer } from '../../../pkg/framework/testing/api-server.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';
import { ScaledObject } from '../../keda-stand-in/scaled-object.ts';
import { startEmulator } from '../../support/emulator.ts';
import { eventually } from '../../support/eventually.ts';
import { commandUnder } from '../../support/memory-limit.ts';
import { script } from '../../support/script.ts';

const rbac = (kind, namespaced) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
});

export function serviceAccountKey() {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const pem = privateKey.export({ type: 'pkcs8', format: 'pem' });
  return { type: 'service_account', client_email: 'reader@test.example', private_key: pem };
}

/** An API server, the emulator and scaler processes. The test plays the controller and the kubelet. */
export async function startWorld(startPubSub = startEmulator) {
  const [api, emulator] = await Promise.all([startApiServer({ users: ['scaler'] }), startPubSub()]);
  const { client } = api;
  const cleanups = [() => api.stop(), () => emulator.stop()];
  const world = { api, client, emulator, cleanups };
  const stop = async () => {
    for (const cleanup of cleanups.toReversed()) await cleanup();
  };
  try {
    await prepareCluster(client);
    await installDefinitions(client, 'config/crds/pullsubscriptions.yaml', 'test/keda-stand-in/crd.yaml');
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    ...world,
    stop,
    startScaler: (...options) => startScaler(world, ...options),
    createSource: (...options) => createSource(world, ...options),
    putKey: (namespace, name, key) =>
      client.apply(
        Secret,
        { metadata: { namespace, name }, data: { 'key.json': btoa(JSON.stringify(key)) } },
        { manager: 'test' },
      ),
  };
}

export async function installDefinitions(client, ...files) {
  for (const file of files) {
    const definition = parse(readFileSync(inCheckout(file), 'utf8'), { merge: true });
    const { group, versions, names } = (await client.create(CustomResourceDefinition, definition)).spec;
    await eventually(() =>
      client.list({ ...names, apiVersion: `${group}/${versions[0].name}`, namespaced: true }),
    );
  }
}

/** With no namespace, in all of them. */
export async function grant(client, user, namespace, rules) {
  const kind = namespace ? 'Role' : 'ClusterRole';
  const metadata = { name: user, namespace };
  await client.create(rbac(kind, Boolean(namespace)), { metadata, rules });
  const binding = { metadata, roleRef: { kind, name: user }, subjects: [{ kind: 'User', name: user }] };
  await client.create(rbac(`${kind}Binding`, Boolean(namespace)), binding);
}

export async function prepareCluster(client) {
  for (const name of ['shop', 'other']) await client.create(Namespace, { metadata: { name } });
  const read = (...resources) => ({ apiGroups: ['*'], resources, verbs: ['list', 'watch'] });
  await grant(client, 'scaler', undefined, [
    read('pullsubscriptions', 'httpscaledobjects', 'interceptorroutes', 'scaledobjects'),
    read('messagequeuetriggers', 'scaledworkloads', 'deployments', 'statefulsets', 'pods'),
    { apiGroups: [''], resources: ['secrets'], verbs: ['get'] },
    { apiGroups: [''], resources: ['events'], verbs: ['create'] },
  ]);
  await grant(client, 'scaler', 'default', [
    read('endpointslices'),
    { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'update'] },
  ]);
}

/** Starting from source is slow on a busy machine, and several start at once. */
export function untilReady(child, adminPort, describe) {
  const check = async () => {
    const response = await fetch(`http://127.0.0.1:${adminPort}/readyz`).catch(() => undefined);
    if (!response?.ok) throw new Error(`not ready (exit code ${child.exitCode}): ${describe()}`);
  };
  return eventually(check, { timeoutMs: 90_000, intervalMs: 100 });
}

/** Pass an ended scaler's `ports` to restart it, as a kubelet would. */
export async function startScaler(
  { api, emulator, cleanups },
  name,
  { ports, user = 'scaler', args = [], env, memory } = {},
) {
  const [port, adminPort] = ports ?? (await freePorts(2));
  const flags = ['--host=127.0.0.1', `--port=${port}`, `--admin-port=${adminPort}`, ...args];
  const child = spawn(...commandUnder(memory, [script, 'scaler', ...flags]), {
    env: {
      ...process.env,
      KUBECONFIG: api.kubeconfig(user),
      PUBSUB_EMULATOR_HOST: emulator?.host ?? '127.0.0.1:1',
      POD_NAME: name,
      ...env,
    },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'close');
  const scaler = {
    name,
    ports: [port, adminPort],
    address: `127.0.0.1:${port}`,
    output: '',
    /** Resolves to the exit code. */
    kill: async (signal) => (child.kill(signal), (await exited)[0]),
    async metric(metric, source) {
      const lines = (await (await fetch(`http://127.0.0.1:${adminPort}/metrics`)).text()).split('\n');
      const line = lines.find(
        (one) =>
          one.startsWith(`ebbtide_scaler_${metric}`) && (!source || one.includes(`name="${source.name}"`)),
      );
      return Number(line?.split(' ').at(-1) ?? 0);
    },
  };
  child.stdout.on('data', (chunk) => (scaler.output += chunk));
  cleanups.push(() => scaler.kill('SIGKILL'));
  await untilReady(child, adminPort, () => `scaler ${name}, which said:\n${scaler.output}`);
  return scaler;
}

async function createSource(
  world,
  name,
  { namespace = 'shop', replicas = 0, wiring, sharedTopic, fields } = {},
) {
  const { client, emulator } = world;
  const source = await client.create(PullSubscription, {
    metadata: {
      namespace,
      name,
      annotations: {
        'autoscaling.knative.dev/class': 'keda.autoscaling.knative.dev',
        'keda.autoscaling.knative.dev/pollingInterval': '5',
      },
    },
    spec: { topic: name, sink: { uri: 'http://127.0.0.1:1' } },
  });
  const { uid } = source.metadata;
  const wired = {
    project: 'test',
    subscription: `sub_${uid}`,
    scaling: { subscriptionSize: 100 },
    ...wiring,
  };
  const topic = sharedTopic ?? `projects/test/topics/topic-${uid}`;
  const subscription = `projects/test/subscriptions/${wired.subscription}`;
  if (!sharedTopic) await emulator.createTopic(topic);
  // Pub/Sub counts delivery attempts only under a dead-letter policy.
  const deadLetterPolicy = { deadLetterTopic: topic, maxDeliveryAttempts: 100 };
  await emulator.createSubscription(subscription, topic, { deadLetterPolicy, ...fields });

  const labels = { [managedByLabel.key]: managedByLabel.value, [ownerUidLabel]: uid };
  const containers = [{ name: 'adapter', image: 'none' }];
  const { metadata: adapter } = await client.create(Deployment, {
    metadata: {
      namespace,
      name: `${name}-adapter`,
      labels,
      annotations: { [wiringAnnotation]: JSON.stringify(wired) },
      ownerReferences: [{ ...ownerReferenceTo(source), controller: true }],
    },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers } },
    },
  });
  const subject = { name: adapter.name, namespace, settings: { pullSubscription: name } };
  const annotate = (text) =>
    client.patch(Deployment, adapter, { metadata: { annotations: { [wiringAnnotation]: text } } });

  return {
    name,
    namespace,
    uid,
    subscription,
    subject,
    annotate,
    rewire: (fields) => annotate(JSON.stringify({ ...wired, ...fields })),
    publish: (data = 'hello') => emulator.publish(topic, [{ data }]),
    replicas: async () => (await client.get(Deployment, adapter)).spec.replicas,
    scale: (count) => client.patch(Deployment, adapter, { spec: { replicas: count } }),
    startPod: (report, inNamespace = namespace) =>
      startPod(world, { namespace: inNamespace, labels }, report),
    /** Takes what is waiting, and returns the delivery attempt of each message. */
    consume: async () => {
      const request = { subscription, maxMessages: 100, returnImmediately: true };
      const [{ receivedMessages }] = await emulator.subscriber.pull(request);
      const ackIds = receivedMessages.map(({ ackId }) => ackId);
      if (ackIds.length > 0) await emulator.subscriber.acknowledge({ subscription, ackIds });
      return receivedMessages.map(({ deliveryAttempt }) => deliveryAttempt);
    },
    createScaledObject: (scalerAddress, spec) =>
      client.create(ScaledObject, {
        metadata: { namespace, name: adapter.name },
        spec: {
          scaleTargetRef: { name: adapter.name },
          triggers: [{ type: 'external-push', metadata: { scalerAddress, ...subject.settings } }],
          ...spec,
        },
      }),
  };
}

/** A Pod whose address leads to a server here, which reports what the test tells it to. */
export async function startPod({ client, cleanups }, metadata, first) {
  let report = { pulling: true, received: 0, outstanding: 0, saturation: 0, sinkFailing: false, ...first };
  const listeners = new Set();
  const send = () => listeners.forEach((response) => response.write(`${JSON.stringify(report)}\n`));
  const server = createServer((_request, response) => {
    listeners.add(response.on('close', () => listeners.delete(response)));
    send();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const ticker = setInterval(send, 200);
  cleanups.push(() => (clearInterval(ticker), server.close(), server.closeAllConnections()));

  const ports = [{ name: 'http', containerPort: server.address().port }];
  const pod = await client.create(Pod, {
    metadata: { ...metadata, generateName: 'adapter-' },
    spec: { containers: [{ name: 'adapter', image: 'none', ports }] },
  });
  const containerStatuses = [{ name: 'adapter', state: { running: {} } }];
  const status = { phase: 'Running', podIP: '127.0.0.1', containerStatuses };
  await client.patch(Pod, pod.metadata, { status }, { subresource: 'status' });
  return {
    listeners,
    say: (fields) => ((report = { ...report, ...fields }), send()),
    delete: () => client.delete(Pod, pod.metadata),
  };
}
