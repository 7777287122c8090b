import { readBoolean, readPorts } from '../pkg/dataplane/delivery/config.ts';
import { deliveryTrace } from '../pkg/dataplane/delivery/reporting/trace.ts';
import { brokerSettings, readConnectorConfig } from '../pkg/dataplane/delivery/function/config.ts';
import { FunctionHandler } from '../pkg/dataplane/delivery/function/handler.ts';
import { serveDeliveries, serveHeld } from '../pkg/dataplane/delivery/serve.ts';
import { logFields, sourceOf } from '../pkg/dataplane/delivery/reporting/source.ts';
import { BacklogCounter } from '../pkg/dataplane/brokers/backlog.ts';
import { brokerFacts, loadBroker } from '../pkg/dataplane/brokers/registry.ts';
import { keepHeapSmall } from './heap.ts';
import { startTelemetry } from './process.ts';

/** `ebbtide connector`: one message queue to a function. */
export async function run(signal: AbortSignal): Promise<void> {
  keepHeapSmall();
  const { env } = process;
  const ports = readPorts(env);
  await using telemetry = await startTelemetry('connector');
  const source = sourceOf('MessageQueueTrigger', env.SOURCE_NAMESPACE, env.SOURCE_NAME);
  const logger = telemetry.log.child(logFields(source));
  if (readBoolean(env, 'HOLD')) return serveHeld(ports, logger, signal);

  const config = readConnectorConfig(env);
  const log = logger.child({ type: config.type, topic: config.topic });
  const broker = await loadBroker(config.type);
  const settings = brokerSettings(env);
  const connection = broker.connect(settings, log);
  const system = brokerFacts(config.type)?.messagingSystem ?? config.type;
  try {
    await serveDeliveries(
      {
        receive: connection.receive,
        positions: connection.positions?.bind(connection),
        backlog: broker.backlog && new BacklogCounter(broker, settings),
        handler: new FunctionHandler(config, (message) => connection.publish(message), log),
        limits: { messages: connection.prefetch, bytes: config.bytesToHold },
        concurrency: connection.concurrency,
        parallelism: connection.parallelism?.bind(connection),
        // The handler retries by Fission's rule, not Knative's.
        settings: { retry: 0 },
        ports,
        log,
        source,
        trace: telemetry.tracer && deliveryTrace(telemetry.tracer, { system, topic: config.topic, source }),
      },
      signal,
    );
  } finally {
    await connection.close();
  }
}
