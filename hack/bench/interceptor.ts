// node hack/bench/interceptor.ts [--rounds N] [--seconds N] [--routes N]
// Measures the built interceptor beside nginx and, if HTTP_ADD_ON_DIR holds its `interceptor`, the KEDA HTTP add-on's.
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { HTTPScaledObject } from '../../pkg/generated/http-scaled-object.ts';
import { InterceptorRoute } from '../../pkg/generated/interceptor-route.ts';
import type { KubeClient } from '../../pkg/kube/client.ts';
import { Namespace } from '../../pkg/kube/kinds.ts';
import { startApiServer } from '../../pkg/testing/api-server.ts';
import { installCrd, put, putPod, putService } from '../../test/integration/interceptor/cluster.ts';
import { capture, runScript, type Command } from '../commands.ts';
import { inCheckout } from '../paths.ts';
import { reserveCore } from './cores.ts';
import { startInterceptor, startNginx, type Proxy } from './interceptor-proxies.ts';
import { connections, hostOf, runRound, startApp, transfer, type Round } from './interceptor-traffic.ts';
import { count, inParallel, inTurn, peerBinary } from './plan.ts';
import { Report, type Measured } from './report.ts';
import { rerunSealed } from './sealed.ts';
import { median } from './statistics.ts';

interface Options {
  readonly rounds: number;
  readonly seconds: number;
  readonly routes: number;
  readonly addOn: string | undefined;
}

interface Contender {
  readonly name: string;
  readonly proxy: Proxy;
  readonly hosts: number;
  readonly rounds: Round[];
}

/** EndpointSlices refuse 127.0.0.1, so the namespace's loopback interface gets this address too. */
const appAddress = '192.0.2.1';
const built = inCheckout('dist/bin/ebbtide.js');
const nginx = ['/usr/sbin/nginx', '/usr/bin/nginx'].find((path) => existsSync(path));

async function benchmark({ rounds, seconds, routes, addOn }: Options): Promise<number> {
  const report = new Report(`${rounds} rounds of ${seconds} s each on ${connections} connections`);
  const onOneCore = await reserveCore();
  const folder = await mkdtemp(join(tmpdir(), 'ebbtide-bench-'));
  const [api, app] = [await startApiServer(), await startApp(appAddress)];
  const contenders: Contender[] = [];
  const enter = (name: string, hosts: number, proxy: Proxy): Contender =>
    contenders[contenders.push({ name, hosts, proxy, rounds: [] }) - 1] as Contender;
  try {
    const { port } = app.address() as AddressInfo;
    for (const kind of [HTTPScaledObject, InterceptorRoute]) await installCrd(api.client, kind);
    await addRoutes(api.client, 'one', 1, port);
    await addRoutes(api.client, 'many', routes, port);
    const interceptor = (command: Command, namespace: string): Promise<Proxy> =>
      startInterceptor(onOneCore(command), api.kubeconfig(), namespace);
    const ebbtide: Command = [process.execPath, built, 'interceptor'];
    const one = enter('Ebbtide', 1, await interceptor(ebbtide, 'one'));
    const large = await interceptor(ebbtide, 'many');
    const many = enter(`${routes} routes, one in use`, 1, large);
    enter(`${routes} routes, all in use`, routes, large);
    const peer = addOn ? enter('HTTP add-on', 1, await interceptor([addOn], 'one')) : undefined;
    if (nginx) enter('nginx', 1, await startNginx(onOneCore([nginx]), folder, `${appAddress}:${port}`));

    await takeTurns(contenders, rounds, seconds, folder);
    if (!nginx) console.log('nginx is not measured, as it is not installed.');
    for (const contender of contenders) describe(report, contender);
    const toPeer = (figure: keyof Round): Measured =>
      peer ? ratio(one, peer, figure) : { missing: 'HTTP_ADD_ON_DIR' };
    report.target("Requests per CPU-second, to the add-on's", toPeer('perCpuSecond'), 'least', 1.2);
    report.target("p99, to the add-on's", toPeer('p99Micros'), 'most', 1);
    report.target(
      `CPU per request at ${routes} routes, to one`,
      ratio(one, many, 'perCpuSecond'),
      'most',
      1.05,
    );
    const before = one.proxy.residentMiB();
    const growth = (await transfer(one.proxy, 1024)) - before;
    // V8 lets some 64 MiB of used buffers gather before it frees them, whatever the size of the transfer.
    report.target('Memory added by 1 GiB up and down', growth, 'most', 128, ' MiB');
    return report.finish();
  } finally {
    await Promise.all([api.stop(), ...contenders.map(({ proxy }) => proxy.stop())]);
    app.close().closeAllConnections();
    await rm(folder, { recursive: true, force: true });
  }
}

async function addRoutes(client: KubeClient, namespace: string, routes: number, port: number): Promise<void> {
  await put(client, Namespace, { name: namespace });
  await putService(client, namespace, 'app');
  await putPod(client, { namespace, service: 'app', port, address: appAddress });
  await inParallel(routes, (index) => {
    const spec = {
      target: { service: 'app', port: 80 },
      rules: [{ hosts: [hostOf(index)] }],
      scalingMetric: { concurrency: { targetValue: 100 } },
    };
    return put(client, InterceptorRoute, { namespace, name: `app-${index}` }, { spec });
  });
}

/** V8 compiles the hot path over the first tens of thousands of requests, however long those take. */
async function warmUp({ proxy, hosts }: Contender, folder: string): Promise<void> {
  for (let sent = 0, tries = 0; sent < 60_000 && tries < 10; tries++) {
    sent += (await runRound(proxy, hosts, 3, folder)).requests;
  }
}

async function takeTurns(
  contenders: readonly Contender[],
  rounds: number,
  seconds: number,
  folder: string,
): Promise<void> {
  for (const contender of contenders) await warmUp(contender, folder);
  for (let round = 0; round < rounds; round++) {
    console.log(`round ${round + 1}/${rounds}`);
    for (const contender of inTurn(contenders, round)) {
      contender.rounds.push(await runRound(contender.proxy, contender.hosts, seconds, folder));
    }
  }
  for (const { name, proxy, rounds: done } of contenders) {
    const sent = done.reduce((sum, { requests }) => sum + requests, 0);
    const counted = (await proxy.requestsCounted?.()) ?? sent;
    if (counted < sent) throw new Error(`The metrics of ${name} show ${counted} of ${sent} requests`);
  }
}

function describe(report: Report, { name, proxy, rounds }: Contender): void {
  const figure = (what: string, read: (round: Round) => number): void =>
    report.figure(what, name, rounds.map(read));
  figure('Requests per CPU-second', ({ perCpuSecond }) => perCpuSecond);
  figure('Requests per second', ({ perSecond }) => perSecond);
  figure('p99 (ms)', ({ p99Micros }) => p99Micros / 1000);
  report.figure('Memory (MiB)', name, [proxy.residentMiB()]);
}

/** The median over rounds of the ratio within each, which drift affects least. */
function ratio(a: Contender, b: Contender, figure: keyof Round): number {
  return median(a.rounds.map((round, index) => round[figure] / (b.rounds[index]?.[figure] ?? Number.NaN)));
}

await runScript(async () => {
  const { values } = parseArgs({
    options: {
      rounds: { type: 'string', default: '41' },
      seconds: { type: 'string', default: '1' },
      routes: { type: 'string', default: '5000' },
      sealed: { type: 'boolean', default: false },
    },
  });
  const addOn = peerBinary('HTTP_ADD_ON_DIR', 'interceptor');
  const options = {
    rounds: count(values, 'rounds'),
    seconds: count(values, 'seconds'),
    routes: count(values, 'routes'),
    addOn,
  };
  if (!existsSync(built)) throw new Error('There is no dist/bin/ebbtide.js; run "npm run build" first');
  await capture(['sh', '-c', 'command -v wrk']).catch(() => {
    throw new Error('This benchmark needs wrk: apt-get install wrk nginx');
  });
  return values.sealed ? benchmark(options) : rerunSealed(appAddress);
});
