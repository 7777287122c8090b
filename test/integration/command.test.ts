import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { bundle } from '../../hack/bundle.ts';
import manifest from '../../package.json' with { type: 'json' };
import { freePort } from '../../pkg/framework/testing/ports.ts';
import { eventually } from '../support/eventually.ts';
import { startSink } from '../support/sink.ts';

describe('the ebbtide command, bundled and away from node_modules', () => {
  const children = [];
  let folder;

  before(async () => {
    folder = mkdtempSync(join(tmpdir(), 'ebbtide-command-'));
    writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
    await bundle('cmd/ebbtide.ts', join(folder, 'bin'));
  });
  after(() => rmSync(folder, { recursive: true }));
  afterEach(() => children.splice(0).forEach((child) => child.kill('SIGKILL')));

  /** Yields the exit code and the output. The process sees no kubeconfig unless `env` names one. */
  function ebbtide(args, env = {}, nodeFlags = []) {
    const { METADATA_SERVER_DETECTION, GCE_METADATA_HOST } = process.env;
    const options = { env: { HOME: folder, METADATA_SERVER_DETECTION, GCE_METADATA_HOST, ...env } };
    const command = [...nodeFlags, join(folder, 'bin/ebbtide.js'), ...args];
    return new Promise((resolve) => {
      const child = execFile(process.execPath, command, options, (_error, stdout, stderr) =>
        resolve({ code: child.exitCode, stdout, stderr }),
      );
      children.push(child);
    });
  }

  function expectRefusal({ code, stdout, stderr }, text) {
    expect(stderr).to.match(/^ebbtide: [ -~]+\n$/);
    expect(stderr).to.include(text);
    expect({ code, stdout }).to.deep.equal({ code: 1, stdout: '' });
  }

  it('prints its version', async () => {
    expect(await ebbtide(['--version'])).to.deep.equal({
      code: 0,
      stdout: `${manifest.version}\n`,
      stderr: '',
    });
  });

  it('lists its subcommands, and the flags of each', async () => {
    const help = await ebbtide(['--help']);
    expect(help.code).to.equal(0);
    expect(help.stdout).to.match(/\n {2}controller [^]*\n {2}scaler [^]*\n {2}adapter /);
    expect(await ebbtide([])).to.include({ code: 1, stderr: help.stdout });
    const mentions = { controller: '--image', scaler: '--port', adapter: 'SINK_URI' };
    for (const [name, text] of Object.entries(mentions)) {
      const { code, stdout } = await ebbtide([name, '--help']);
      expect(code).to.equal(0);
      expect(stdout).to.include(`Usage: ebbtide ${name}`).and.to.include(text);
    }
  });

  const source = { PROJECT_ID: 'p', PUBSUB_TOPIC_ID: 't', PUBSUB_SUBSCRIPTION_ID: 's' };
  const refusals = [
    [['controler'], {}, "unknown command 'controler'"],
    [['controller', '--imgae=x'], {}, "unknown option '--imgae=x'"],
    [['controller', '--scaler-address=scaler'], {}, 'Give it as host:port'],
    [['controller', '--adapter-config=\n\x1b[2J'], {}, '--adapter-config: '],
    [['controller'], {}, 'no cluster is configured'],
    [['scaler', '--port=70000'], {}, 'A port is a number from 0 to 65535'],
    [['scaler', '--port=1\n\x1b[2J'], {}, 'A port is a number from 0 to 65535'],
    [['scaler'], {}, 'no cluster is configured'],
    [['scaler'], { KUBECONFIG: 'absent.yaml' }, 'cannot read the kubeconfig'],
    [['scaler'], { LOG_LEVEL: 'loud' }, 'LOG_LEVEL must be one of'],
    [['adapter', 'now'], {}, 'too many arguments'],
    [['adapter'], {}, 'PROJECT_ID is not set'],
    [['adapter'], { HOLD: 'yes' }, 'HOLD must be true or false'],
    [['adapter'], { ...source, SINK_URI: 'sink' }, 'SINK_URI must be an absolute http or https URL'],
  ];
  for (const [args, env, text] of refusals) {
    it(`${JSON.stringify(args)} exits with one line: ${JSON.stringify(text)}`, async () => {
      expectRefusal(await ebbtide(args, env), text);
    });
  }

  it('says which port is taken', async () => {
    const other = await startSink();
    const { host, port } = new URL(other.url);
    const env = { HOLD: 'true', LISTEN_HOST: '127.0.0.1', HTTP_PORT: port, LOG_LEVEL: 'error' };
    expectRefusal(
      await ebbtide(['adapter'], env).finally(() => other.stop()),
      `address already in use ${host}`,
    );
  });

  it('tells an old Node so, in one line', async () => {
    const disguise = join(folder, 'old.cjs');
    writeFileSync(disguise, "Object.defineProperty(process.versions, 'node', { value: '22.1.0' });");
    expectRefusal(await ebbtide(['--help'], {}, ['--require', disguise]), 'Node 24 or later is needed');
  });

  for (const name of ['controller', 'scaler', 'adapter']) {
    it(`runs the ${name} while its servers are unavailable, and exits with 0 on SIGTERM`, async () => {
      const apiServer = await startSink(() => 503);
      const cluster = { server: apiServer.url.slice(0, -1), 'insecure-skip-tls-verify': true };
      const kubeconfig = {
        clusters: [{ name: 'c', cluster }],
        users: [{ name: 'u', user: {} }],
        contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
        'current-context': 'x',
      };
      const env = { ...source, KUBECONFIG: join(folder, 'kubeconfig'), PUBSUB_EMULATOR_HOST: '127.0.0.1:1' };
      writeFileSync(env.KUBECONFIG, JSON.stringify(kubeconfig));
      const port = await freePort();
      const flags = ['--host=127.0.0.1', `--admin-port=${port}`];
      const listening = { LISTEN_HOST: '127.0.0.1', HTTP_PORT: '0', METRICS_PORT: String(port) };
      const exited = {
        controller: () => ebbtide([name, ...flags, '--scaler-address=127.0.0.1:1'], env),
        scaler: () => ebbtide([name, ...flags, '--port=0'], env),
        adapter: () => ebbtide([name], { ...env, ...listening, SINK_URI: 'http://127.0.0.1:1' }),
      }[name]();
      try {
        const metrics = await eventually(() => fetch(`http://127.0.0.1:${port}/metrics`));
        expect(await metrics.text()).to.include('\nprocess_resident_memory_bytes ');
        if (name !== 'adapter') await apiServer.received(1);
        children[0].kill('SIGTERM');
        expect(await exited).to.include({ code: 0, stderr: '' });
      } finally {
        await apiServer.stop();
      }
    });
  }
});
