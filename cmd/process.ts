import { hostname } from 'node:os';
import { createLogger, type Logger } from '../pkg/framework/runtime/log.ts';
import type { Otel } from '../pkg/framework/runtime/otel/sdk.ts';
import { readOtelSettings } from '../pkg/framework/runtime/otel/settings.ts';

export interface Telemetry extends Omit<Otel, 'stop'>, AsyncDisposable {
  readonly log: Logger;
}

/** The log of a long-running process, and its OpenTelemetry exports if the environment asks for any. */
export async function startTelemetry(component: string, level?: string): Promise<Telemetry> {
  const { env } = process;
  const log = createLogger(component, level ?? (env.LOG_LEVEL || undefined));
  logWhatNodeWouldPrint(log);
  const settings = readOtelSettings(env);
  if (!settings) return { log, tracer: undefined, pushMetrics() {}, async [Symbol.asyncDispose]() {} };

  const [{ startOtel }, { default: manifest }] = await Promise.all([
    import('../pkg/framework/runtime/otel/sdk.ts'),
    import('../package.json', { with: { type: 'json' } }),
  ]);
  const service = {
    'service.name': `ebbtide-${component}`,
    'service.version': manifest.version,
    'service.instance.id': env.POD_NAME || hostname(),
  };
  const otel = await startOtel(settings, service, log);
  return { ...otel, log, [Symbol.asyncDispose]: () => otel.stop() };
}

/** Left to Node, warnings and crashes are several lines of plain text. */
function logWhatNodeWouldPrint(log: Logger): void {
  process.removeAllListeners('warning');
  process.on('warning', (warning) => log.warn({ err: warning, reason: warning.name }, 'Node warns'));
  if (!log.isLevelEnabled('fatal')) return;
  process.on('uncaughtException', (error: unknown) => {
    log.fatal({ err: error, stack: error instanceof Error ? error.stack : undefined }, 'crashed');
    process.exit(1);
  });
}
