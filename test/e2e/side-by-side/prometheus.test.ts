import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse, stringify } from 'yaml';
import { inCheckout } from '../../../hack/paths.ts';
import { kubeconfig } from '../../../hack/sandbox/layout.ts';
import { createTrigger } from '../../../hack/sandbox/triggers.ts';
import { scratchFolder, startServer } from '../../support/brokers/index.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';
import * as monitoring from '../../support/monitoring.ts';
import * as http from '../support/http.ts';
import { apply, callPubSub, eventually, projectId, publish, useScenario } from '../support/index.ts';
import * as workloads from '../support/workloads.ts';

/** Prometheus with the scrape configuration and the rules that users are given, only faster. */
async function startPrometheus() {
  const { scrape_configs } = parse(readFileSync(inCheckout('config/dashboards/scrape-configs.yaml'), 'utf8'));
  for (const job of scrape_configs) job.kubernetes_sd_configs[0].kubeconfig_file = kubeconfig;
  const global = { scrape_interval: '2s', evaluation_interval: '2s' };
  const [folder, [port]] = [scratchFolder(), await freePorts(1)];
  const file = join(folder, 'prometheus.yaml');
  writeFileSync(file, stringify({ global, scrape_configs, rule_files: [monitoring.alertsFile] }));
  const flags = [`--config.file=${file}`, `--web.listen-address=127.0.0.1:${port}`];
  const server = await startServer(monitoring.monitoringTool('prometheus'), flags, { port, cwd: folder });

  async function api(path, parameters = {}) {
    const response = await fetch(
      `http://127.0.0.1:${port}/api/v1/${path}?${new URLSearchParams(parameters)}`,
    );
    if (!response.ok) throw new Error(`${JSON.stringify(parameters)}: ${await response.text()}`);
    return (await response.json()).data;
  }
  /** The series that have a number for a value. */
  const query = async (expr) =>
    (await api('query', { query: expr })).result
      .map(({ metric, value }) => ({ ...metric, value: Number(value[1]) }))
      .filter(({ value }) => Number.isFinite(value));
  return { api, query, stop: () => server.stop() };
}

describe('a real Prometheus that scrapes the sandbox', () => {
  let prometheus, proxy, app, sleepers;
  const scenario = useScenario('metrics');
  const { namespace, topic } = scenario;
  const soon = (check) => eventually(check, { timeoutMs: 90_000, intervalMs: 1000 });
  const byKind = async (metric, more = '') =>
    Object.fromEntries(
      (await prometheus.query(`${metric}{namespace="${namespace}"${more}}`)).map((one) => [
        one.kind,
        one.value,
      ]),
    );
  const each = (value) => ({
    PullSubscription: value,
    MessageQueueTrigger: value,
    HTTPScaledObject: value,
    ScaledWorkload: value,
  });
  const till = { namespace, name: 'till' };
  const removeAll = () =>
    scenario.kubectl(
      'delete',
      'pullsubscriptions,messagequeuetriggers,httpscaledobjects,scaledworkloads',
      '--all',
      '--timeout=60s',
    );

  async function work() {
    const [, answer] = await Promise.all([
      publish(topic, 'high water'),
      proxy.request(app),
      workloads.call(workloads.serviceHost(till)),
    ]);
    http.expectHello(answer, app);
  }

  before('start Prometheus, a sleeper of each kind, and a source with no sink', async () => {
    prometheus = await startPrometheus();
    proxy = http.connectProxy(http.sharedProxy);
    const id = { namespace, name: 'shop' };
    app = await http.applyHttpApp(
      http.appWorkload(id),
      http.httpScaledObject(id, { spec: { scaledownPeriod: 20 } }),
    );
    // Its port has no name, and so is TCP.
    await apply(...http.appWorkload(till), workloads.scaledWorkload(till, { cooldownPeriod: 20 }));
    await callPubSub('PUT', `subscriptions/${topic}`, { topic: `projects/${projectId}/topics/${topic}` });
    const metadata = { subscriptionName: `projects/${projectId}/subscriptions/${topic}` };
    const queue = { type: 'gcp-pubsub', topic, respTopic: '', metadata };
    sleepers = [
      app,
      await scenario.applySource('orders'),
      await createTrigger(scenario, 'queue', queue, { spec: { pollingInterval: 3, cooldownPeriod: 15 } }),
    ];
    await Promise.all(sleepers.map((sleeper) => sleeper.ready().then(() => sleeper.asleep())));
    await workloads.untilCondition(scenario.client, till);
    await workloads.untilSleeping(scenario.client, namespace, till.name);
    await scenario.applySource('lost', { spec: { sink: { ref: { name: 'absent' } } } });
  });

  after('stop Prometheus', async () => {
    await Promise.all([prometheus?.stop(), proxy?.close()]);
    await removeAll();
  });

  it('sees each kind asleep, and the time add up', () =>
    soon(async () => {
      expect(await byKind('ebbtide_scaler_asleep', ',name!="lost"')).to.eql(each(1));
      const rates = `rate(ebbtide_scaler_asleep_seconds_total{namespace="${namespace}",name!="lost"}[10s]) > 0`;
      expect(await prometheus.query(rates)).to.have.length(4);
    }));

  it('sees one wake of each, and the very message that caused it', async () => {
    const before = await byKind('ebbtide_scaler_wakes_total', ',name!="lost"');
    await work();
    await soon(async () => {
      const wakes = await byKind('ebbtide_scaler_wakes_total', ',name!="lost"');
      for (const kind of Object.keys(each())) expect(wakes[kind], kind).to.equal(before[kind] + 1);
      const delivered = await byKind('ebbtide_scaler_messages_total', ',name!="lost",outcome="delivered"');
      expect(delivered).to.eql({ PullSubscription: 1, MessageQueueTrigger: 1 });
      const steps = await prometheus.query(
        'ebbtide_scaler_wake_duration_seconds_count{step="firstDelivery"} > 0',
      );
      expect(steps.map(({ kind }) => kind)).to.include.members(Object.keys(each()));
    });
  });

  it('has data for every query of the dashboard', async () => {
    const queries = monitoring.dashboardQueries({ namespace });
    expect(queries).to.not.be.empty;
    await soon(async () => {
      await work();
      const empty = [];
      for (const { title, expr } of queries)
        if ((await prometheus.query(expr)).length === 0) empty.push(title);
      expect(empty).to.eql([]);
      expect(await byKind('ebbtide_adapter_info')).to.eql({ PullSubscription: 1, MessageQueueTrigger: 1 });
    });
    const { query } = monitoring.dashboard().templating.list.find(({ name }) => name === 'namespace');
    const [, series, label] = /^label_values\((.+), (\w+)\)$/.exec(query);
    expect(await prometheus.api(`label/${label}/values`, { 'match[]': series })).to.include(namespace);
  });

  it('has exactly the metrics that the manual lists, among them all that the alerts read', async () => {
    const names = monitoring.metricsIn((await prometheus.api('label/__name__/values')).join(' '));
    const families = new Set(names.map((name) => name.replace(/(?<=_seconds)_(bucket|count|sum)$/, '')));
    expect([...families]).to.have.members(monitoring.documentedMetrics());
    expect(names).to.include.members(
      monitoring.alertRules().flatMap(({ expr }) => monitoring.metricsIn(expr)),
    );
  });

  it('raises an alert for the source with no sink, and none for the leaders or the healthy', () =>
    soon(async () => {
      const alerts = (await prometheus.api('alerts')).alerts.map(({ labels }) => labels);
      const ours = alerts.filter((one) => one.namespace === namespace || one.route_namespace === namespace);
      expect(ours.map(({ alertname, name }) => [alertname, name])).to.eql([
        ['EbbtideObjectNotReady', 'lost'],
      ]);
      expect(alerts.filter(({ alertname }) => /HasNo/.test(alertname))).to.eql([]);
      const rules = (await prometheus.api('rules')).groups.flatMap((group) => group.rules);
      expect(rules.map(({ health }) => health)).to.eql(monitoring.alertRules().map(() => 'ok'));
    }));

  it('loses the series of objects that are deleted', async () => {
    const left = async () => [
      ...(await prometheus.query(`{__name__=~"ebbtide_.+",namespace="${namespace}"}`)),
      ...(await prometheus.query(`{route_namespace="${namespace}"}`)),
    ];
    expect(await left()).to.not.be.empty;
    await removeAll();
    await soon(async () => expect(await left()).to.eql([]));
  });
});
