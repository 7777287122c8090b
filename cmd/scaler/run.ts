import { hostname } from 'node:os';
import { loadKubeConfig, namespaceOf } from '../../pkg/framework/kube/config.ts';
import { confinedTo } from '../../pkg/framework/kube/client.ts';
import { createKubeClient } from '../../pkg/framework/kube/http-client.ts';
import { parseBoolean } from '../../pkg/framework/runtime/formats.ts';
import { routeKindsWithout } from '../../pkg/contract/routes/route.ts';
import { runScaler } from '../../pkg/scaler/scaler.ts';
import { parseTenantRules, TenantPolicy, tenantPolicyVariable } from '../../pkg/tenancy/policy.ts';
import { withObjectBudgets } from '../../pkg/tenancy/object-budgets.ts';
import { kindModules, kindNames } from '../../pkg/kinds/index.ts';
import { keepHeapSmall } from '../heap.ts';
import { startTelemetry } from '../process.ts';
import type { ScalerFlags } from './command.ts';

export async function run(flags: ScalerFlags, signal: AbortSignal): Promise<void> {
  keepHeapSmall();
  const { OTEL_PROM_EXPORTER_ENABLED, POD_NAME } = process.env;
  await using telemetry = await startTelemetry('scaler', flags.zapLogLevel);
  const tenants = new TenantPolicy(parseTenantRules(process.env[tenantPolicyVariable]), {
    inPod: 'KUBERNETES_SERVICE_HOST' in process.env,
  });
  const config = loadKubeConfig();
  const client = confinedTo(
    withObjectBudgets(createKubeClient(config, 'ebbtide-scaler'), kindNames),
    flags.watchNamespaces,
  );
  const namespace = flags.namespace ?? namespaceOf(config);
  const serves = (kind: string): boolean =>
    flags.dedicated === undefined ? !flags.disableKinds?.includes(kind) : kind === 'HTTPScaledObject';
  const interceptors = {
    namespace: flags.interceptorNamespace ?? namespace,
    name: flags.interceptorService,
    port: flags.interceptorPort,
  };
  try {
    await runScaler(
      {
        ...flags,
        ...telemetry,
        client,
        namespace,
        tenants,
        modules: kindModules,
        serves,
        metricsPort: parseBoolean(OTEL_PROM_EXPORTER_ENABLED) === false ? undefined : flags.metricsPort,
        interceptors: [...routeKindsWithout(), 'ScaledWorkload'].some(serves) ? interceptors : undefined,
        podName: POD_NAME || hostname(),
        env: process.env,
      },
      signal,
    );
    telemetry.log.info('stopped');
  } finally {
    client.close();
  }
}
