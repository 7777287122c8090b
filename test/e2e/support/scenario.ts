import { generateKeyPairSync, randomBytes } from 'node:crypto';
import merge from 'lodash/merge.js';
import { connect, recordHistory } from '../../../hack/sandbox/client.ts';
import { apply, kubectl } from '../../../hack/sandbox/kubectl.ts';
import { restrictedNamespace } from '../../../hack/sandbox/manifests.ts';
import { createTopic } from '../../../hack/sandbox/pubsub.ts';
import { startSink } from '../../../hack/sandbox/sink.ts';
import { applySource, sampleSource } from '../../../hack/sandbox/sources.ts';
import { CustomResourceDefinition, Deployment } from '../../../pkg/framework/kube/kinds.ts';
import { ownerUidLabel } from '../../../pkg/contract/adapter.ts';
import { printDiagnostics } from './diagnostics.ts';

const sourcesCrd = 'pullsubscriptions.internal.events.cloud.google.com';

/** Overrides for a source with no autoscaling class. */
export const alwaysOn = { metadata: { annotations: null } };

export function serviceAccountKey() {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  return {
    type: 'service_account',
    client_email: 'orders@example.iam.gserviceaccount.com',
    private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
  };
}

/**
 * Gives the enclosing `describe` a namespace, a topic, a sink and a client of its own. It prints diagnostics
 * after a failure, and deletes the namespace at the end.
 */
export function useScenario(prefix) {
  const namespace = `${prefix}-${randomBytes(3).toString('hex')}`;
  const histories = [];
  const scenario = {
    namespace,
    topic: namespace,
    sink: undefined,
    client: undefined,
    /** The sample source on this topic and sink, with `overrides` merged in. A null removes a field. */
    manifest: (name, ...overrides) =>
      sampleSource(merge({ metadata: { name, namespace }, spec: { topic: scenario.topic } }, ...overrides)),
    applySource: (name, ...overrides) => applySource(scenario.manifest(name, ...overrides)),
    kubectl: (...args) => kubectl(`--namespace=${namespace}`, ...args),
    /** Records every version of this namespace's objects of a kind, until the scenario ends. */
    async history(kind, scope = {}) {
      const history = await recordHistory(scenario.client, kind, { namespace, ...scope });
      histories.push(history);
      return history;
    },
    adapterHistory: (source) =>
      scenario.history(Deployment, { labelSelector: `${ownerUidLabel}=${source.uid}` }),
  };

  before('create the scenario', async () => {
    scenario.client = connect();
    await apply(restrictedNamespace(namespace));
    await createTopic(scenario.topic);
    scenario.sink = await startSink(namespace);
  });

  afterEach('explain a failure', async function () {
    if (this.currentTest.state === 'failed') await printDiagnostics(namespace);
  });

  after('remove the scenario', async function () {
    // Tests that never ran mean that a hook failed.
    if (this.test.parent.tests.every(({ state }) => !state)) await printDiagnostics(namespace);
    for (const history of histories) history.stop();
    const hasSources = await scenario.client?.get(CustomResourceDefinition, { name: sourcesCrd });
    scenario.client?.close();
    // Waited for, so that their last writes are not counted against the next scenario.
    if (hasSources) await scenario.kubectl('delete', sourcesCrd, '--all', '--timeout=60s');
    await kubectl('delete', 'namespace', namespace, '--wait=false');
  });

  return scenario;
}
