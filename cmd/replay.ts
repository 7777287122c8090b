import { loadBroker } from '../pkg/dataplane/brokers/registry.ts';
import { brokerSettings, readConnectorConfig } from '../pkg/dataplane/delivery/function/config.ts';
import { replay } from '../pkg/dataplane/delivery/replay/replay.ts';
import { keepHeapSmall } from './heap.ts';
import { startTelemetry } from './process.ts';

/** `ebbtide connector --replay`: a trigger's error records to its function. `ebbtide replay` runs it in a pod. */
export async function run(dryRun: boolean, signal: AbortSignal): Promise<void> {
  keepHeapSmall();
  await using telemetry = await startTelemetry('connector');
  const config = readConnectorConfig(process.env);
  const options = {
    config,
    broker: await loadBroker(config.type),
    settings: brokerSettings(process.env),
    dryRun,
  };
  const report = (line: object): void => void process.stdout.write(`${JSON.stringify(line)}\n`);
  const { ending, failed } = await replay({ ...options, log: telemetry.log, report }, signal);
  if (ending !== 'complete' || failed > 0) process.exitCode = 1;
}
