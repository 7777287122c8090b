import { writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { loadPath } from '../../pkg/contract/interceptor-load.ts';
import { freePorts } from '../../pkg/framework/testing/ports.ts';
import { capture, type Command } from '../commands.ts';
import { waitFor } from '../wait.ts';
import { startProcess, type Process } from './process.ts';

export interface Proxy extends Process {
  readonly port: number;
  /** By its own metrics. Undefined for a proxy that has none. */
  requestsCounted?(): Promise<number>;
}

/** The add-on's interceptor or ours: they take the same variables. */
export async function startInterceptor(
  command: Command,
  kubeconfig: string,
  namespace: string,
  env: object = {},
): Promise<Proxy> {
  const [port = 0, admin, metrics] = await freePorts(3);
  const proxy = await start(command, port, `http://127.0.0.1:${admin}/readyz`, {
    KUBECONFIG: kubeconfig,
    KEDA_HTTP_WATCH_NAMESPACE: namespace,
    KEDA_HTTP_PROXY_PORT: String(port),
    KEDA_HTTP_ADMIN_PORT: String(admin),
    KEDA_HTTP_DIRECT_POD_ROUTING: 'true',
    OTEL_PROM_EXPORTER_PORT: String(metrics),
    ...env,
  });
  // As a scaler would. The add-on has no such stream, and is spared its scaler's polls.
  get(`http://127.0.0.1:${admin}${loadPath}`, (response) => response.resume().on('error', () => {})).on(
    'error',
    () => {},
  );
  return {
    ...proxy,
    async requestsCounted() {
      const text = await (await fetch(`http://127.0.0.1:${metrics}/metrics`)).text();
      const counts = text.matchAll(/^interceptor_request_count_total\{.*\} (\S+)$/gm);
      return counts.reduce((sum, [, count]) => sum + Number(count), 0);
    },
  };
}

/** A proxy for `app`. */
export function startNginx(command: Command, folder: string, app: string): Promise<Proxy> {
  return runNginx(command, folder, '127.0.0.1', {
    http: `upstream app { server ${app}; keepalive 200; keepalive_requests 100000000; }`,
    location: `proxy_pass http://app; proxy_http_version 1.1;
      proxy_set_header Connection ""; proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;`,
  });
}

/** A TCP proxy for `app`, which has to answer HTTP. */
export async function startNginxStream(command: Command, folder: string, app: string): Promise<Proxy> {
  const [port = 0] = await freePorts(1);
  const file = join(folder, `nginx-${port}.conf`);
  const config = `load_module /usr/lib/nginx/modules/ngx_stream_module.so;
    daemon off; master_process off; pid ${file}.pid; events { worker_connections 4096; }
    stream { server { listen 127.0.0.1:${port}; proxy_pass ${app}; } }`;
  writeFileSync(file, config);
  return start([...command, '-e', 'stderr', '-c', file], port, `http://127.0.0.1:${port}/`, {});
}

/** An app that costs less than any proxy. Behind a slower one the proxies idle, and pay for each wake-up. */
export function startQuickApp(command: Command, folder: string, host: string): Promise<Proxy> {
  return runNginx(command, folder, host, { http: '', location: 'return 200 "hello\\n";' });
}

export async function pathOf(tool: string): Promise<string> {
  const path = await capture(['sh', '-c', `PATH=$PATH:/usr/sbin command -v ${tool}`]).catch(() => {
    throw new Error(`This benchmark needs ${tool}: apt-get install wrk nginx`);
  });
  return path.trim();
}

async function runNginx(
  command: Command,
  folder: string,
  host: string,
  directives: Readonly<Record<'http' | 'location', string>>,
): Promise<Proxy> {
  const [port = 0] = await freePorts(1);
  const file = join(folder, `nginx-${port}.conf`);
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (use) => `${use}_temp_path ${folder};`,
  );
  const config = `daemon off; master_process off; pid ${file}.pid; events { worker_connections 4096; }
    http {
      access_log off; keepalive_requests 100000000; ${temporary.join(' ')} ${directives.http}
      server { listen ${host}:${port}; location / { ${directives.location} } }
    }`;
  writeFileSync(file, config);
  return start([...command, '-e', 'stderr', '-c', file], port, `http://${host}:${port}/`, {});
}

async function start(command: Command, port: number, probe: string, env: object): Promise<Proxy> {
  const running = startProcess(command, env);
  try {
    await running.until(waitFor(command.join(' '), async () => (await fetch(probe)).ok));
  } catch (error) {
    await running.stop();
    throw error;
  }
  return { ...running, port };
}
