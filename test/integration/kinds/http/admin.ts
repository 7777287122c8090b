import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { inCheckout } from '../../../../hack/paths.ts';
import { ConfigMap } from '../../../../pkg/framework/kube/kinds.ts';
import { freePorts } from '../../../../pkg/framework/testing/ports.ts';
import { eventually } from '../../../support/eventually.ts';
import { script } from '../../../support/script.ts';

export function describeAdmin(cluster) {
  describe('the routing table', () => {
    let team, host, entry;
    before(async () => {
      team = await cluster().team();
      await team.readyApp();
      host = `${team.namespace}.example.com`;
      entry = {
        Service: 'shop',
        Port: 8080,
        Deployment: 'shop',
        Namespace: team.namespace,
        TargetPendingRequests: 100,
      };
    });

    it('is copied into a ConfigMap, which comes back when deleted', async () => {
      const name = { namespace: 'ops', name: 'keda-http-routing-table' };
      const copied = async () =>
        expect(JSON.parse((await team.client.get(ConfigMap, name)).data['routing-table'])[host]).to.eql(
          entry,
        );
      await eventually(copied);
      await team.client.delete(ConfigMap, name);
      await eventually(copied);
    });

    it("is served by a standby that was started with the add-on operator's settings", async () => {
      const [admin, health, metrics] = await freePorts(3);
      const args = [
        `--admin-port=${admin}`,
        '--host=127.0.0.1',
        `--health-probe-bind-address=:${health}`,
        `--metrics-bind-address=127.0.0.1:${metrics}`,
        '--scaler-address=127.0.0.1:1',
        '--leader-elect',
        '--zap-log-level=error',
        '--zap-encoder=console',
      ];
      const env = {
        ...process.env,
        KUBECONFIG: cluster().controllerKubeconfig,
        PUBSUB_EMULATOR_HOST: '127.0.0.1:1',
        KEDA_HTTP_OPERATOR_NAMESPACE: 'ops',
        KEDA_HTTP_OPERATOR_WATCH_NAMESPACE: team.namespace,
        SOME_TOKEN: 'hunter2',
      };
      const command = [script, 'controller', ...args];
      const child = spawn(process.execPath, command, { env, stdio: ['ignore', 'ignore', 'inherit'] });
      const exited = once(child, 'exit');
      const get = (port, path) => fetch(`http://127.0.0.1:${port}${path}`);
      try {
        const table = async () =>
          expect(await (await get(admin, '/routing_table')).json()).to.eql({ [host]: entry });
        await eventually(table, { timeoutMs: 60_000 });
        const { version } = JSON.parse(readFileSync(inCheckout('package.json'), 'utf8'));
        expect(await (await get(admin, '/version')).json()).to.eql({ version });
        const config = await (await get(admin, '/config')).text();
        expect(JSON.parse(config).configs[0]).to.include({
          namespace: 'ops',
          watchNamespace: team.namespace,
        });
        expect(config).to.not.include('hunter2');
        expect((await get(health, '/healthz')).status).to.equal(200);
        expect((await get(metrics, '/metrics')).status).to.equal(200);
      } finally {
        child.kill('SIGTERM');
      }
      expect(await exited).to.eql([0, null]);
    });
  });
}
