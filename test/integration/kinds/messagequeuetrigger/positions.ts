import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { MessageQueueTrigger } from '../../../../pkg/generated/message-queue-trigger.ts';
import { loadKubeConfig } from '../../../../pkg/framework/kube/config.ts';
import { createKubeClient } from '../../../../pkg/framework/kube/http-client.ts';
import { ConfigMap, Deployment } from '../../../../pkg/framework/kube/kinds.ts';
import { eventually } from '../../../support/eventually.ts';
import { freePort } from '../../../../pkg/framework/testing/ports.ts';
import { startPod, startScaler } from '../../scaler/world.ts';
import { scalerUser } from '../world.ts';
import { createTrigger } from './world.ts';

/** The scaler serves one namespace, so it dials no other test's broker. The test plays the kubelet. */
export const triggerPositions = (world) =>
  describe('positions', () => {
    const cleanups = [];
    let namespace, scaler, kubeconfig;

    async function restartScaler() {
      await scaler?.kill('SIGTERM');
      scaler = await startScaler({ api: world.server, cleanups }, 'scaler', {
        user: scalerUser,
        ports: [Number(world.scalerAddress.split(':')[1]), await freePort()],
        args: ['--namespace=ops', `--watch-namespaces=${namespace}`],
        env: { KUBECONFIG: kubeconfig },
      });
    }
    before(async () => {
      namespace = await world.namespace();
      kubeconfig = join(world.scratch, 'scaler.kubeconfig');
      copyFileSync(world.server.kubeconfig(scalerUser), kubeconfig);
      await restartScaler();
    });
    after(() => Promise.all(cleanups.map((cleanup) => cleanup())));

    const create = (name, spec = {}) =>
      createTrigger(world, {
        metadata: { namespace, name, annotations: { 'ebbtide.dev/trigger': 'keda' } },
        spec: { messageQueueType: 'kafka', metadata: { consumerGroup: 'billing' }, ...spec },
      });
    const connectorOf = async (trigger, report) => {
      const { labels } = (await trigger.children()).deployment.spec.template.metadata;
      return startPod({ client: world.client, cleanups }, { namespace, labels }, report);
    };
    /** Waits until a new container would be given these. */
    const saved = (trigger, positions) =>
      eventually(async () => {
        const { name, key, optional } = (await trigger.children()).env.SAVED_POSITIONS.configMapKeyRef;
        const stored = await world.client.get(ConfigMap, { namespace, name });
        expect([optional, JSON.parse(stored?.data[key] ?? 'null')]).to.eql([true, positions]);
        return stored;
      });

    it("keeps every replica's, the last ones included, through a restart of the scaler, and rolls no pod", async () => {
      const trigger = await create('kept');
      const before = (await trigger.children()).deployment;
      const first = await connectorOf(trigger, { positions: { p0: '1' } });
      const second = await connectorOf(trigger, { positions: { p1: '1' } });
      const { metadata } = await saved(trigger, { p0: '1', p1: '1' });
      expect(metadata.ownerReferences[0].uid).to.equal(trigger.object.metadata.uid);

      await restartScaler();
      await eventually(() => expect([first.listeners.size, second.listeners.size]).to.eql([1, 1]));
      await first.delete();
      first.say({ positions: { p0: '8' } });
      first.listeners.forEach((listener) => listener.end());
      await saved(trigger, { p0: '8', p1: '1' });
      expect((await trigger.children()).deployment.spec.template).to.eql(before.spec.template);
    });

    it("reports a stranger's ConfigMap, and leaves it alone", async () => {
      const stranger = await world.client.create(ConfigMap, {
        metadata: { namespace, name: 'taken-positions' },
        data: { theirs: 'yes' },
      });
      const trigger = await create('taken', { messageQueueType: 'aws-kinesis-stream' });
      await connectorOf(trigger, { positions: { shard: '5' } });
      await trigger.condition('Checkpointed', 'NotOwned');
      expect(await world.client.get(ConfigMap, stranger.metadata)).to.eql(stranger);

      await world.client.delete(ConfigMap, stranger.metadata);
      await saved(trigger, { shard: '5' });
      await trigger.condition('Checkpointed', 'NoCheckpointTable');
    });

    it('stops the only replica of a Kinesis connector before it starts the next, until there is a table', async () => {
      const trigger = await create('single', { messageQueueType: 'aws-kinesis-stream' });
      const surges = (maxSurge) =>
        trigger.children(({ deployment }) =>
          expect(deployment.spec.strategy.rollingUpdate.maxSurge).to.equal(maxSurge),
        );
      await surges(0);
      await trigger.patch({ spec: { metadata: { checkpointTable: 'leases' } } });
      await surges('25%');
      await trigger.patch({ spec: { metadata: { checkpointTable: null } } });
      await surges(0);
    });

    it('keeps those of a connector that has a problem, which shows in status', async () => {
      const trigger = await create('blocked');
      const problem = { reason: 'MessageTooLarge', message: 'record 4 is too large; raise the limit' };
      const pod = await connectorOf(trigger, { problem, positions: { p0: '4' } });
      await trigger.condition('Delivering', 'MessageTooLarge');
      await saved(trigger, { p0: '4' });
      pod.say({ problem: undefined });
      await trigger.condition('Delivering', 'Reconciled');
    });

    it('lets the scaler write no other ConfigMap', async () => {
      const client = createKubeClient(loadKubeConfig(kubeconfig), 'scaler');
      cleanups.push(() => client.close());
      const { metadata } = await world.client.create(ConfigMap, {
        metadata: { namespace, name: 'app-positions' },
      });
      const ownerReferences = [
        { apiVersion: 'fission.io/v1', kind: 'MessageQueueTrigger', name: 'app', uid: 'x' },
      ];
      const refusals = await Promise.all(
        [
          client.patch(ConfigMap, metadata, { metadata: { ownerReferences } }),
          client.create(ConfigMap, { metadata: { namespace, name: 'settings', ownerReferences } }),
        ].map((write) => write.catch((error) => error.message)),
      );
      for (const refusal of refusals) expect(refusal).to.include('may write only the ConfigMap');
    });

    it('reads since the creation, until an edit names another topic, and takes neither variable from metadata', async () => {
      const metadata = {
        consumerGroup: 'billing',
        triggerCreatedAt: '2001-01-01T00:00:00Z',
        savedPositions: '{}',
      };
      const trigger = await create('edited', { metadata });
      const { creationTimestamp } = trigger.object.metadata;
      const sinceOnce = async (name, value) =>
        (await trigger.children(({ env }) => expect(env[name]).to.equal(value))).env.TRIGGER_CREATED_AT;
      await trigger.condition('SpecHonored', 'FieldsIgnored');
      await eventually(() => expect(Date.now() - Date.parse(creationTimestamp)).to.be.above(1000));
      await trigger.patch({ spec: { maxRetries: 1 } });
      expect(await sinceOnce('MAX_RETRIES', '1')).to.equal(creationTimestamp);

      const { managedFields } = (await trigger.patch({ spec: { topic: 'refunds' } })).metadata;
      const editedAt = managedFields.find(({ fieldsV1 }) => fieldsV1['f:spec']?.['f:topic']).time;
      expect(await sinceOnce('TOPIC', 'refunds'))
        .to.equal(editedAt)
        .and.not.equal(creationTimestamp);
      await eventually(() => expect(Date.now() - Date.parse(editedAt)).to.be.above(1000));
      await trigger.patch({ spec: { maxRetries: 2 } });
      expect(await sinceOnce('MAX_RETRIES', '2')).to.equal(editedAt);
    });

    it('carries on from what release fbcf760 stored: a sleeping connector with no time of creation', async () => {
      await world.stopController();
      const trigger = await create('released');
      await trigger.patch({ spec: { maxRetries: 3 } });
      const { name, uid, creationTimestamp } = trigger.object.metadata;
      const labels = {
        app: name,
        'ebbtide.dev/connector': 'true',
        'ebbtide.dev/managed-by': 'ebbtide',
        'ebbtide.dev/owner-uid': uid,
      };
      const env = [
        { name: 'MESSAGE_QUEUE_TYPE', value: 'kafka' },
        { name: 'TOPIC', value: 'orders' },
        { name: 'CONSUMER_GROUP', value: 'billing' },
      ];
      const { apiVersion, kind } = MessageQueueTrigger;
      const ownerReferences = [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
      const containers = [{ name, image: 'ebbtide:released', args: ['connector'], env }];
      const released = await world.client.apply(
        Deployment,
        {
          metadata: { namespace, name, labels, ownerReferences },
          spec: {
            selector: { matchLabels: { app: name } },
            template: { metadata: { labels }, spec: { containers } },
          },
        },
        { manager: 'ebbtide' },
      );
      await world.client.patch(Deployment, trigger.name, { spec: { replicas: 0 } }, { subresource: 'scale' });
      await world.startController();
      const { deployment } = await trigger.children(({ env }) =>
        expect(env.TRIGGER_CREATED_AT).to.equal(creationTimestamp),
      );
      expect([deployment.metadata.uid, deployment.spec.replicas]).to.eql([released.metadata.uid, 0]);
    });
  });
