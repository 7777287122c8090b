// Runs inside the sandbox: what a request to a sleeping app waits for, beside the KEDA HTTP add-on and the floor.
import { resolve } from 'node:path';
import { Client } from 'undici';
import type { KubeClient } from '../../pkg/kube/client.ts';
import { Deployment } from '../../pkg/kube/kinds.ts';
import { runScript } from '../commands.ts';
import { connect, recordHistory } from '../sandbox/client.ts';
import { deployed } from '../sandbox/deployed.ts';
import {
  applyHttpApp,
  type HttpApp,
  interceptorRoute,
  sharedProxy,
  sharedScaler,
} from '../sandbox/http-apps.ts';
import { apply, kubectl, remove } from '../sandbox/kubectl.ts';
import { pauseImage } from '../sandbox/layout.ts';
import {
  type AnyManifest,
  restrictedNamespace,
  simpleDeployment,
  simpleService,
} from '../sandbox/manifests.ts';
import { startAddOn } from './cold-start-add-on.ts';
import { measureFloor, onRealKeda, recordEndpoints, settle, timeUntil } from './cold-start-floor.ts';
import { roundsOr } from './plan.ts';
import { Report } from './report.ts';
import { median, medianOf, samplesOf } from './statistics.ts';

const namespace = 'bench-cold-start';

/** Milliseconds from the request. */
interface ColdStart {
  readonly toReplicas: number;
  readonly toEndpoint: number;
  readonly toAnswer: number;
}

interface Contender {
  readonly title: string;
  readonly proxy: string;
  readonly app: HttpApp;
  readonly starts: ColdStart[];
}

/** The same pod for everyone: busybox's web server, which listens as soon as it runs. */
function trivialApp(name: string): AnyManifest[] {
  const container = {
    image: pauseImage,
    command: ['/bin/busybox', 'httpd', '-f', '-p', '8080', '-h', '/etc'],
  };
  return [
    simpleDeployment({ name, namespace }, container, { replicas: 0 }),
    simpleService({ name, namespace }, 8080),
  ];
}

async function enter(title: string, name: string, proxy: string, scalerAddress: string): Promise<Contender> {
  const app = await applyHttpApp(
    trivialApp(name),
    ...interceptorRoute({ name, namespace }, { scalerAddress }),
  );
  await kubectl(
    'wait',
    `scaledobject/${name}`,
    `--namespace=${namespace}`,
    '--for=condition=Ready',
    '--timeout=120s',
  );
  return { title, proxy, app, starts: [] };
}

async function measure(client: KubeClient, { proxy, app }: Contender): Promise<ColdStart> {
  const deployments = await recordHistory(client, Deployment, {
    namespace,
    fieldSelector: `metadata.name=${app.name}`,
  });
  const timeUntilReady = await recordEndpoints(client, app);
  const connection = new Client(proxy, { headersTimeout: 60_000, keepAliveTimeout: 60_000 });
  async function statusOf(host: string): Promise<number> {
    const { statusCode, body } = await connection.request({
      method: 'GET',
      path: '/hostname',
      headers: { host },
    });
    await body.dump();
    return statusCode;
  }
  try {
    await settle();
    // An ingress keeps its connection open, so resolving and dialling are no part of a wake.
    await statusOf('no-such-route.example');
    const start = performance.now();
    const status = await statusOf(app.host);
    const toAnswer = performance.now() - start;
    if (status !== 200) throw new Error(`The request to ${app.name} was answered with ${status}`);
    const toReplicas = await timeUntil('one replica', start, deployments, ({ spec }) => spec?.replicas === 1);
    const toEndpoint = await timeUntilReady(start);
    await app.asleep();
    return { toReplicas, toEndpoint, toAnswer };
  } finally {
    await connection.close();
  }
}

function conclude(report: Report, floor: number[], ours: Contender, theirs: Contender | undefined): number {
  for (const { title, starts } of theirs ? [ours, theirs] : [ours]) {
    const added = starts.map(({ toReplicas, toEndpoint, toAnswer }) => toAnswer - (toEndpoint - toReplicas));
    report.figure('Request to one replica (ms)', title, samplesOf(starts, 'toReplicas'));
    report.figure('The whole request (ms)', title, samplesOf(starts, 'toAnswer'));
    report.figure("Of that, outside the pod's start (ms)", title, added);
  }
  report.figure('The whole request (ms)', 'Floor', floor);
  const sooner = theirs
    ? medianOf(theirs.starts, 'toReplicas') / medianOf(ours.starts, 'toReplicas')
    : { missing: 'HTTP_ADD_ON_DIR' };
  report.target('One replica sooner than the add-on', onRealKeda(sooner), 'least', 10);
  const timesFloor = medianOf(ours.starts, 'toAnswer') / median(floor);
  report.target('The whole request, to the floor', onRealKeda(timesFloor), 'most', 1.1);
  return report.finish();
}

await runScript(async () => {
  const rounds = roundsOr(31);
  const report = new Report(`${rounds} rounds on ${deployed().keda.description}`);
  const { HTTP_ADD_ON_DIR } = process.env;

  await apply(restrictedNamespace(namespace), ...trivialApp('floor'));
  const addOn = HTTP_ADD_ON_DIR ? await startAddOn(resolve(HTTP_ADD_ON_DIR), namespace) : undefined;
  const client = connect();
  try {
    const ours = await enter('Ebbtide', 'ebbtide', sharedProxy, sharedScaler);
    const theirs = addOn && (await enter('HTTP add-on', 'add-on', addOn.proxy, addOn.scalerAddress));
    const contenders = theirs ? [ours, theirs] : [ours];
    // A first wake, which is not counted, proves each set-up and opens its connections.
    for (const contender of contenders) await measure(client, contender);

    const floor: number[] = [];
    // Taken in turns, so that a noisy spell affects all alike.
    for (let round = 1; round <= rounds; round++) {
      const floorMs = await measureFloor(client, { name: 'floor', namespace });
      floor.push(floorMs);
      const figures = [`floor ${Math.round(floorMs)} ms`];
      for (const contender of round % 2 ? contenders : contenders.toReversed()) {
        const start = await measure(client, contender);
        contender.starts.push(start);
        figures.push(
          `${contender.title} one replica ${Math.round(start.toReplicas)} ms, answer ${Math.round(start.toAnswer)} ms`,
        );
      }
      console.log(`round ${round}/${rounds}: ${figures.join('; ')}`);
    }
    return conclude(report, floor, ours, theirs);
  } finally {
    client.close();
    await remove(restrictedNamespace(namespace), ...(addOn?.clusterObjects ?? []));
  }
});
