import { cpSync, lstatSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { inCheckout } from '../../../hack/paths.ts';
import { sandboxValues } from '../../../hack/sandbox/chart.ts';
import { recordHistory } from '../../../hack/sandbox/client.ts';
import { Deployment } from '../../../pkg/framework/kube/kinds.ts';
import { commandsUnder } from '../../support/manual.ts';
import { applyHttpApp, appWorkload, connectProxy, expectHello } from '../support/http.ts';
import { httpScaledObject, sharedProxy } from '../support/http.ts';
import { apply, ebbtideNamespace, get, installChart, inTime, kubectl } from '../support/index.ts';
import { podsGone, replicasOf, rolledOut, successive } from '../support/index.ts';
import { removeEbbtide, shell } from '../support/installation.ts';
import { keepCalling, runningApp, scaledWorkload, useWorkloads } from '../support/workloads.ts';

const home = `--namespace=${ebbtideNamespace}`;
const interceptors = async () => (await get('deployment', 'ebbtide-interceptor', home)).status.readyReplicas;

after('put the installation back, after the last file', () => installChart());

describe('manifests that were rendered with no cluster, from a copy of the chart that has lost any links', () => {
  const scenario = useWorkloads('gitops');
  const [sync] = commandsUnder('guide.md', 'Use GitOps');
  let folder, proxy, history;
  const loads = [];

  before('start from a cluster without Ebbtide', async () => {
    folder = mkdtempSync(join(tmpdir(), 'gitops-'));
    const filter = (path) => !lstatSync(path).isSymbolicLink();
    cpSync(inCheckout('config/chart'), join(folder, 'config/chart'), { recursive: true, filter });
    writeFileSync(join(folder, 'values.yaml'), JSON.stringify(sandboxValues()));
    await removeEbbtide();
  });

  after('delete what was rendered', async () => {
    // While the controller is there to free them.
    await scenario.kubectl('delete', 'httpscaledobjects,scaledworkloads', '--all', '--timeout=150s');
    await shell('kubectl delete --ignore-not-found --filename rendered.yaml', '', folder);
    await podsGone(ebbtideNamespace, 'app.kubernetes.io/name=ebbtide');
    rmSync(folder, { recursive: true });
  });
  afterEach(async () => {
    history?.stop();
    await Promise.all(loads.map((load) => load.stop()));
    await proxy?.close();
  });

  it('install Ebbtide, with two interceptors', async () => {
    await shell(sync, '', folder);
    await rolledOut(ebbtideNamespace);
    await inTime(async () => expect(await interceptors()).to.equal(2));
  });

  it('fail no request and change no replica count when they are applied twice more, under load', async () => {
    const [shop, api] = ['shop', 'api'].map(scenario.id);
    const one = { replicas: { max: 1 } };
    const app = await applyHttpApp(appWorkload(shop), httpScaledObject(shop, { spec: one }));
    await apply(...runningApp(api), scaledWorkload(api, { maxReplicaCount: 1, cooldownPeriod: 600 }));
    // A count of KEDA's choosing that is not the chart's minimum.
    const pause = 'autoscaling.keda.sh/paused-replicas=3';
    await inTime(() => kubectl('annotate', 'scaledobject', 'ebbtide-interceptor', pause, home));
    await Promise.all([app.ready(), scenario.until('api')]);
    await inTime(async () => expect(await interceptors()).to.equal(3));

    proxy = connectProxy(sharedProxy);
    expectHello(await proxy.request(app), app);
    loads.push(proxy.load(app, { clients: 5, delayMs: 100 }), keepCalling(scenario.host('api')));
    history = await recordHistory(scenario.client, Deployment, { namespace: ebbtideNamespace });
    const sizes = await Promise.all(['shop', 'api'].map((name) => scenario.sizesOf(name)));
    for (let round = 0; round < 2; round++) {
      await shell(sync, '', folder);
      await sleep(2000);
    }
    await Promise.all(loads.map((load) => load.stop()));

    expect(loads.flatMap(({ failures }) => failures)).to.eql([]);
    expect(loads[1].answered).to.be.above(0);
    expect(sizes.map((seen) => seen())).to.eql([[1], [1]]);
    const counts = successive(history, (each) => `${each.metadata.name} ${replicasOf(each)}`);
    expect([...new Set(counts)]).to.have.members([
      'ebbtide-controller 2',
      'ebbtide-scaler 2',
      'ebbtide-interceptor 3',
    ]);
  });
});
