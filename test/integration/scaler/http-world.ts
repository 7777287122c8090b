import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { HTTPScaledObject } from '../../../pkg/generated/http-scaled-object.ts';
import { InterceptorRoute } from '../../../pkg/generated/interceptor-route.ts';
import { EndpointSlice, Service } from '../../../pkg/framework/kube/kinds.ts';
import { freePorts } from '../../../pkg/framework/testing/ports.ts';
import { ScaledObject } from '../../keda-stand-in/scaled-object.ts';
import { eventually } from '../../support/eventually.ts';
import { script } from '../../support/script.ts';
import { untilReady } from './world.ts';

/**
 * A real interceptor, listed behind its admin Service. No app has a ready pod, so it holds every request until
 * the test ends that request.
 */
export async function startInterceptor(
  { api, client, cleanups },
  name,
  { namespace = 'default', service = 'keda-add-ons-http-interceptor-admin', env } = {},
) {
  const [proxyPort, adminPort] = await freePorts(2);
  const child = spawn(process.execPath, [script, 'interceptor'], {
    env: {
      ...process.env,
      KUBECONFIG: api.kubeconfig(),
      LISTEN_HOST: '127.0.0.1',
      KEDA_HTTP_PROXY_PORT: proxyPort,
      KEDA_HTTP_ADMIN_PORT: adminPort,
      KEDA_HTTP_SHUTDOWN_DELAY: '10ms',
      OTEL_PROM_EXPORTER_ENABLED: 'false',
      ...env,
    },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const exited = once(child, 'close');
  const kill = (signal) => (child.kill(signal), exited);
  cleanups.push(() => kill('SIGKILL'));
  const admin = (path) => fetch(`http://127.0.0.1:${adminPort}${path}`);
  await untilReady(child, adminPort, () => `interceptor ${name}`);

  const list = (conditions) =>
    client.apply(
      EndpointSlice,
      {
        metadata: { namespace, name, labels: { 'kubernetes.io/service-name': service } },
        // The other address types refuse loopback.
        addressType: 'FQDN',
        ports: [{ name: 'admin', port: adminPort }],
        endpoints: [{ addresses: ['127.0.0.1'], conditions }],
      },
      { manager: 'test' },
    );
  await list({ ready: true });

  return {
    kill,
    list,
    unlist: () => client.delete(EndpointSlice, { namespace, name }),
    ready: async () => (await admin('/readyz')).ok,
    /** Opens `count` requests once the app is routed. Returns their statuses to come, and the way to end them. */
    async send(app, count = 1) {
      await eventually(async () => {
        if (!(`shop/${app.name}` in (await (await admin('/queue')).json()))) throw new Error('not routed');
      });
      const options = {
        host: '127.0.0.1',
        port: proxyPort,
        agent: false,
        headers: { host: `${app.name}.example` },
      };
      const open = Array.from({ length: count }, () =>
        request(options)
          .on('error', () => {})
          .end(),
      );
      const statuses = open.map(
        (one) =>
          new Promise((resolve) => one.on('response', (answer) => resolve(answer.resume().statusCode))),
      );
      return { statuses: Promise.all(statuses), end: () => open.forEach((one) => one.destroy()) };
    },
  };
}

/** A workload and a Service in the namespace `shop`. It has the ways to route to them and to scale them. */
export async function createApp({ client }, name, { kind = 'Deployment', replicas = 0 } = {}) {
  const Workload = { apiVersion: 'apps/v1', kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
  const metadata = { namespace: 'shop', name };
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'none' }] } };
  await client.create(Workload, {
    metadata,
    spec: { replicas, selector: { matchLabels: labels }, template },
  });
  await client.create(Service, { metadata, spec: { ports: [{ port: 80 }] } });
  const hosts = [`${name}.example`];
  const target = { service: name, port: 80 };

  return {
    name,
    replicas: async () => (await client.get(Workload, metadata)).spec.replicas,
    subject: (settings) => ({ ...metadata, settings }),
    httpScaledObject: (spec, annotations) =>
      client.create(HTTPScaledObject, {
        metadata: { ...metadata, annotations },
        spec: { hosts, scaleTargetRef: { kind, name, ...target }, ...spec },
      }),
    interceptorRoute: (spec) =>
      client.create(InterceptorRoute, {
        metadata,
        spec: { rules: [{ hosts }], target, scalingMetric: { concurrency: { targetValue: 2 } }, ...spec },
      }),
    /** With no second poll, only a push can wake it. */
    scaledObject: (settings, spec) =>
      client.create(ScaledObject, {
        metadata,
        spec: {
          scaleTargetRef: { kind, name },
          pollingInterval: 3600,
          triggers: [{ type: 'external-push', metadata: settings }],
          ...spec,
        },
      }),
  };
}
