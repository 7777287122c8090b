import { expect } from 'chai';
import { sandboxValues } from '../../../hack/sandbox/chart.ts';
import { tagImage } from '../../../hack/sandbox/containerd.ts';
import { deployed } from '../../../hack/sandbox/deployed.ts';
import { createTrigger } from '../../../hack/sandbox/triggers.ts';
import { commandsUnder } from '../../support/manual.ts';
import { applyHttpApp, appWorkload, connectProxy, expectHello } from '../support/http.ts';
import { httpScaledObject, sharedProxy } from '../support/http.ts';
import { apply, callPubSub, createTopic, ebbtideNamespace, expectDelivered } from '../support/index.ts';
import { get, installChart, inTime, kubectl, pods, projectId, publish } from '../support/index.ts';
import { subscriptionsOf, useScenario } from '../support/index.ts';
import { follow, keepPublishing, removeEbbtide, shell, undelivered } from '../support/installation.ts';

/** Every object in the cluster but Events, by UID. */
async function inventory() {
  const listed = await kubectl('api-resources', '--verbs=list,delete', '--output=name');
  const resources = listed.match(/\S+/g).filter((name) => !/^events\b/.test(name));
  const { items } = await get(resources.join(','), '--all-namespaces');
  return new Map(items.map((object) => [object.metadata.uid, object]));
}

after('put the installation back, after the last file', () => installChart());

describe("an installation's life, by the commands in the manual", () => {
  let repository, next, atFirst, busy, idle, trigger, app, proxy, requests, messages, queued;
  after('stop the load', async () => {
    await Promise.all([requests?.stop(), messages?.stop(), queued?.stop()]);
    await proxy?.close();
  });
  const scenario = useScenario('life');
  const { namespace } = scenario;
  const topics = { idle: `${namespace}-idle`, queue: `${namespace}-queue` };

  async function addedSinceTheStart() {
    const added = [...(await inventory())].flatMap(([uid, object]) => (atFirst.has(uid) ? [] : [object]));
    return added
      .filter(({ kind, metadata }) => !(kind === 'Pod' && metadata.labels?.app === app.name))
      .map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  }

  before('start from a cluster without Ebbtide', async () => {
    await apply(...appWorkload({ namespace, name: 'shop' }));
    await removeEbbtide();
    await Promise.all(Object.values(topics).map(createTopic));
    const { ebbtideImage } = deployed();
    [repository] = ebbtideImage.split(':');
    next = `${repository}:0.2.0`;
    await tagImage(ebbtideImage, next);
    // Discovery fails for a moment after KEDA's metrics server has started.
    atFirst = await inTime(inventory);
  });

  it('installs, with two replicas of each component', async () => {
    const command = commandsUnder('install.md', '2. Install the chart')[0]
      .replace('registry.example.com/team/ebbtide', repository)
      .replace('my-project', projectId);
    await shell(`${command.trim()} --values=-`, JSON.stringify(sandboxValues()));

    await inTime(async () => {
      const { items } = await get('deployments', `--namespace=${ebbtideNamespace}`);
      expect(items.map(({ status }) => status.readyReplicas)).to.eql([2, 2, 2]);
    });
  });

  it('serves sources, a trigger and an app', async () => {
    const one = { metadata: { annotations: { 'autoscaling.knative.dev/maxScale': '1' } } };
    const { queue: topic } = topics;
    await callPubSub('PUT', `subscriptions/${topic}`, { topic: `projects/${projectId}/topics/${topic}` });
    const metadata = { subscriptionName: `projects/${projectId}/subscriptions/${topic}` };
    const id = { namespace, name: 'shop' };
    [busy, idle, trigger, app] = await Promise.all([
      scenario.applySource('busy', one),
      scenario.applySource('idle', one, { spec: { topic: topics.idle } }),
      createTrigger(scenario, 'queue', { type: 'gcp-pubsub', topic, metadata }),
      applyHttpApp([], httpScaledObject(id, { spec: { replicas: { max: 1 } } })),
    ]);
    await Promise.all([busy, idle, trigger, app].map((each) => each.ready()));

    proxy = connectProxy(sharedProxy);
    expectHello(await proxy.request(app), app);
    requests = proxy.load(app, { clients: 5, delayMs: 100 });
    [messages, queued] = [scenario.topic, topic].map((name) =>
      keepPublishing(name, (...batch) => publish(name, ...batch)),
    );
    // So that adapters hold messages when they are told to stop.
    await scenario.sink.behave({ delayMs: 500 });
    await inTime(async () => expect(await trigger.calls()).to.not.be.empty);
    await expectDelivered(scenario.sink, [...messages.ids]);
    await idle.asleep();
  });

  it('upgrades under load, replacing every pod and failing no request', async () => {
    await follow('Upgrade');
    await inTime(async () => {
      const ours = [...(await pods(ebbtideNamespace)), ...(await pods(namespace, 'ebbtide.dev/managed-by'))];
      expect(ours.map(({ spec }) => spec.containers[0].image)).to.eql(Array(8).fill(next));
    });
    await Promise.all([requests.stop(), messages.stop(), queued.stop()]);

    expect(requests.failures).to.eql([]);
    expect(requests.pods.size, 'pods of the app that answered').to.equal(1);
  });

  it('has lost no message, and wakes the source that slept through it', async () => {
    await scenario.sink.behave({});
    expect((await idle.adapter()).spec.replicas).to.equal(0);
    await expectDelivered(scenario.sink, messages.ids);
    await publish(topics.idle, 'wake up');
    await inTime(async () => {
      const sources = (await scenario.sink.accepted()).map(({ attributes }) => attributes.source);
      expect(sources.filter((source) => source?.endsWith(topics.idle))).to.not.be.empty;
    });
    await inTime(async () => expect(await undelivered(trigger, queued.bodies)).to.eql([]));
    console.log(`      ${messages.ids.length} events and ${queued.bodies.length} queued messages arrived`);
  });

  it('uninstalls, leaving only what the manual names', async () => {
    expect(await subscriptionsOf(scenario.topic)).to.have.length(1);
    await follow('Remove everything');
    await inTime(async () => {
      const left = await addedSinceTheStart();
      // Kubernetes keeps an APIService for each version of a CRD.
      expect(left.filter((name) => !/^(CustomResourceDefinition|APIService) /.test(name))).to.have.members([
        'Lease ebbtide-controller',
        'Lease ebbtide-scaler',
      ]);
    }, 60_000);
    expect([await subscriptionsOf(scenario.topic), await subscriptionsOf(topics.idle)]).to.eql([[], []]);
    expect(await subscriptionsOf(topics.queue), "the trigger's own queue").to.have.length(1);

    await follow('Remove what is left');
    await inTime(async () => expect(await addedSinceTheStart()).to.eql([]), 30_000);
  });
});
