import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { pino } from 'pino';
import { capture } from '../../../hack/commands.ts';
import { inCheckout } from '../../../hack/paths.ts';
import { generate } from '../../../pkg/framework/codegen/generate.ts';
import { Deployment, Namespace } from '../../../pkg/framework/kube/kinds.ts';
import { startApiServer } from '../../../pkg/framework/testing/api-server.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';
import { runKedaStandIn } from '../../keda-stand-in/stand-in.ts';
import { startRedis } from '../../support/brokers/redis.ts';
import { runCli, startCli } from '../../support/cli.ts';
import { eventually } from '../../support/eventually.ts';
import { installDefinitions, startPod, untilReady } from '../scaler/world.ts';

const toy = 'test/integration/kinds/toy';
const type = { apiVersion: 'example.dev/v1', kind: 'RedisListSource' };
const RedisListSource = { ...type, plural: 'redislistsources', namespaced: true };
const others =
  '--disable-kinds=PullSubscription,MessageQueueTrigger,HTTPScaledObject,InterceptorRoute,ScaledWorkload';

/** The steps of "Add a kind" in docs/contributing.md, but for the chart's entry, and nothing else. */
async function addKind(copy) {
  cpSync(inCheckout(toy, 'crd.yaml'), join(copy, 'config/crds/redislistsources.yaml'));
  await generate({
    inputs: [join(copy, 'config/crds')],
    outDir: join(copy, 'pkg/generated'),
    importFrom: '../index.ts',
    mainVersionOnly: true,
  });
  cpSync(inCheckout(toy, 'redislistsource'), join(copy, 'pkg/kinds/redislistsource'), { recursive: true });
  const list = join(copy, 'pkg/kinds/index.ts');
  const line = "  (await import('./redislistsource/index.ts')).redisListSource,\n";
  writeFileSync(list, readFileSync(list, 'utf8').replace(/^\];$/m, `${line}];`));
}

// The controller, the scaler and the commands run from a copy of the source. The stand-in plays KEDA, and the test the kubelet.
describe('a new kind, added as one folder, one line and its CRD', function () {
  this.timeout(180_000);
  const cleanups = [];
  let copy, client, redis, options, scalerUrl;

  const run = (line, input) => runCli(line.split(' '), { ...options, input });
  const deployment = async () => (await client.list(Deployment, { namespace: 'shop' })).items[0].spec;
  const replicas = async () => (await deployment()).replicas;
  const jobs = (spec) => ({ ...type, metadata: { namespace: 'shop', name: 'jobs' }, spec });

  async function start(component, adminPort, ...flags) {
    const common = ['--host=127.0.0.1', `--admin-port=${adminPort}`, '--namespace=default', others];
    const { child, printed, exited } = startCli([component, ...common, ...flags], options);
    cleanups.push(() => (child.kill('SIGKILL'), exited));
    await untilReady(
      child,
      adminPort,
      () => `the ${component}, which said:\n${printed.stdout}${printed.stderr}`,
    );
  }

  before(async () => {
    copy = mkdtempSync(join(tmpdir(), 'ebbtide-toy-'));
    cleanups.push(() => rmSync(copy, { recursive: true }));
    for (const path of ['pkg', 'cmd', 'config/crds', 'package.json', 'tsconfig.json'])
      cpSync(inCheckout(path), join(copy, path), { recursive: true });
    symlinkSync(inCheckout('node_modules'), join(copy, 'node_modules'));
    await addKind(copy);

    const api = await startApiServer();
    cleanups.push(() => api.stop());
    redis = await startRedis();
    cleanups.push(() => redis.stop());
    ({ client } = api);
    await client.create(Namespace, { metadata: { name: 'shop' } });
    await installDefinitions(client, `${toy}/crd.yaml`, 'test/keda-stand-in/crd.yaml');

    options = { program: join(copy, 'cmd/ebbtide.ts'), env: { KUBECONFIG: api.kubeconfig() } };
    const [port, scalerAdmin, controllerAdmin] = await freePorts(3);
    scalerUrl = `--scaler-url=http://127.0.0.1:${scalerAdmin}`;
    await Promise.all([
      start('scaler', scalerAdmin, `--port=${port}`),
      start('controller', controllerAdmin, `--scaler-address=127.0.0.1:${port}`),
    ]);
    const stop = new AbortController();
    const keda = runKedaStandIn({ client, log: pino({ level: 'silent' }) }, stop.signal);
    cleanups.push(() => (stop.abort(), keda));
  });

  after(async () => {
    for (const cleanup of cleanups.toReversed()) await cleanup();
  });

  it('passes the type checker', () => capture([inCheckout('node_modules/.bin/tsc'), '--project', copy]));

  it('is reconciled, sleeps, and appears in status', async () => {
    const spec = { address: `127.0.0.1:${redis.port}`, list: 'jobs', url: 'http://127.0.0.1:1' };
    await client.create(RedisListSource, jobs({ ...spec, pollingInterval: 1, cooldownPeriod: 1 }));
    // It may sleep once its pod has been heard to be idle.
    const { labels } = (await eventually(deployment)).template.metadata;
    const pod = await startPod({ client, cleanups }, { namespace: 'shop', labels });
    await eventually(
      async () => {
        const { status } = await client.get(RedisListSource, { namespace: 'shop', name: 'jobs' });
        expect(status.conditions.find((one) => one.type === 'Ready')).to.include({ status: 'True' });
        expect(await replicas()).to.equal(0);
      },
      { timeoutMs: 60_000 },
    );
    await pod.delete();
    const { stdout, stderr } = await run(`status -n shop ${scalerUrl}`);
    expect(stderr).to.equal('');
    expect(stdout).to.match(/\nredislistsource\/jobs +Asleep +0\/0 .* True\n/);
  });

  it('is woken by an entry in its list, and explain says so', async () => {
    await redis.send('RPUSH', 'jobs', 'one');
    await eventually(async () => expect(await replicas()).to.equal(1));
    const { stdout } = await run(`explain rls/jobs -n shop ${scalerUrl}`);
    expect(stdout).to.include('RedisListSource shop/jobs\n├─ ✓ List jobs (redis)\n');
    expect(stdout).to.match(/Deployment jobs-\S+: 0\/1 ready\n.*ScaledObject jobs-\S+: 0 to 100, active\n/);
    expect(stdout)
      .to.include('Waking: a message is waiting for a pod\n')
      .and.to.include(' ago, by a message\n');
  });

  it('is known to check, with and without a cluster', async () => {
    const [ofFile, ofCluster] = await Promise.all([
      run('check -f -', JSON.stringify(jobs({ address: 'redis:6379', list: 'jobs', url: 'nowhere' }))),
      run('check'),
    ]);
    expect(ofFile.stdout).to.include('error: RedisListSource shop/jobs: spec.url: must be a URL\n');
    expect(ofCluster.stdout).to.include('CRD redislistsources.example.dev: example.dev/v1 is served\n');
  });

  it('can be switched off, unless it is the last kind left', async () => {
    const { stderr } = await run(`controller ${others},RedisListSource`);
    expect(stderr).to.include('Leave one kind on');
  });
});
