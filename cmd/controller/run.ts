import { hostname } from 'node:os';
import pick from 'lodash/pick.js';
import { loadKubeConfig, namespaceOf } from '../../pkg/framework/kube/config.ts';
import { confinedTo } from '../../pkg/framework/kube/client.ts';
import { createKubeClient } from '../../pkg/framework/kube/http-client.ts';
import { parseAdapterSettings } from '../../pkg/base/adapter/settings.ts';
import { loadOperator } from '../../pkg/base/operator.ts';
import { kindModules, kindNames } from '../../pkg/kinds/index.ts';
import { messageOf } from '../../pkg/framework/runtime/log.ts';
import { createRegistry } from '../../pkg/framework/runtime/metrics.ts';
import { inheritedVariables } from '../../pkg/framework/runtime/otel/settings.ts';
import { connectScalerReports } from '../../pkg/base/reports/report-client.ts';
import { apiAudiences } from '../../pkg/tenancy/audiences.ts';
import { parseTenantRules, TenantPolicy, tenantPolicyVariable } from '../../pkg/tenancy/policy.ts';
import { withObjectBudgets } from '../../pkg/tenancy/object-budgets.ts';
import { addOnVariables } from './add-on.ts';
import { serveControllerAdmin } from './admin.ts';
import type { ControllerFlags } from './command.ts';
import { keepHeapSmall } from '../heap.ts';
import { startTelemetry } from '../process.ts';

/** Adapters get these as the controller has them. */
const handedOn = [
  'PUBSUB_EMULATOR_HOST',
  'PUBSUB_ENDPOINT',
  'LOG_LEVEL',
  'METADATA_SERVER_DETECTION',
  'AWS_EC2_METADATA_DISABLED',
  ...inheritedVariables,
];

export async function run(flags: ControllerFlags, signal: AbortSignal): Promise<void> {
  keepHeapSmall();
  const { env } = process;
  const adapter = { ...adapterSettings(flags), image: flags.image, env: pick(env, handedOn) };
  await using telemetry = await startTelemetry('controller', flags.zapLogLevel);
  const { log, tracer } = telemetry;
  const { scaler, leaseTiming, ...addOn } = addOnVariables(env);
  const tenantPolicy = parseTenantRules(env[tenantPolicyVariable]);
  const config = loadKubeConfig();
  const namespace = flags.namespace ?? addOn.namespace ?? namespaceOf(config);
  const scalerAddress =
    flags.scalerAddress ??
    (scaler
      ? `${scaler.service}.${namespace}:${scaler.port}`
      : `ebbtide-scaler.${namespace}.svc.${flags.clusterDomain}:9090`);

  const registry = createRegistry();
  await using cleanup = new AsyncDisposableStack();
  const client = confinedTo(
    withObjectBudgets(createKubeClient(config, 'ebbtide-controller'), kindNames),
    flags.watchNamespaces,
  );
  cleanup.defer(() => client.close());
  const operator = await loadOperator(kindModules, {
    client,
    log,
    registry,
    tracer,
    env,
    flags: { ...flags },
    namespace,
    // Outside a pod, one machine may run several.
    identity: env.POD_NAME || `${hostname()}-${process.pid}`,
    leaseTiming,
    clusterDomain: flags.clusterDomain,
    tenants: new TenantPolicy(tenantPolicy, { apiAudiences: await apiAudiences(config) }),
    adapter,
    scalerAddress,
    connectScaler: (address, only) => connectScalerReports(address, log, only),
  });

  const shown = pick(flags, 'image', 'clusterDomain', 'disableKinds', 'watchNamespaces');
  const admin = await serveControllerAdmin(flags, {
    registry,
    operator,
    config: { ...shown, namespace, scalerAddress, leaseTiming, tenantPolicy },
  });
  cleanup.defer(() => admin.close());
  log.info({ adminPort: admin.port }, 'listening');
  await operator.run(signal);
  log.info('stopped');
}

function adapterSettings({ adapterConfig }: ControllerFlags): ReturnType<typeof parseAdapterSettings> {
  try {
    return parseAdapterSettings(adapterConfig);
  } catch (cause) {
    throw new Error(`--adapter-config: ${messageOf(cause)}`, { cause });
  }
}
