import merge from 'lodash/merge.js';
import { Deployment } from '../../pkg/framework/kube/kinds.ts';
import { waitFor } from '../wait.ts';
import { ebbtideNamespace } from './chart.ts';
import { existing, kindOf } from './client.ts';
import { deployed } from './deployed.ts';
import { apply, pods } from './kubectl.ts';
import { type AnyManifest, simpleDeployment, simpleService } from './manifests.ts';
import { conditionOf, type StoredSource } from './sources.ts';

export const sharedProxy = `http://keda-add-ons-http-interceptor-proxy.${ebbtideNamespace}.svc.cluster.local:8080`;
export const sharedScaler = `keda-add-ons-http-external-scaler.${ebbtideNamespace}:9090`;

/** For a ScaledObject's spec. These are the HPA's defaults, but whoever sets them is left to the HPA. */
export const leftToHpa = {
  advanced: {
    horizontalPodAutoscalerConfig: {
      behavior: {
        scaleUp: {
          stabilizationWindowSeconds: 0,
          selectPolicy: 'Max',
          policies: [
            { type: 'Pods', value: 4, periodSeconds: 15 },
            { type: 'Percent', value: 100, periodSeconds: 15 },
          ],
        },
      },
    },
  },
};

export interface AppName {
  readonly name: string;
  readonly namespace: string;
}

/** A Deployment, its Service and the route to them, all of one name. */
export interface HttpApp extends AppName {
  readonly host: string;
  read(): Promise<StoredSource>;
  condition(type: string): Promise<ReturnType<typeof conditionOf>>;
  replicas(): Promise<number | undefined>;
  /** Waits until the route is Ready. */
  ready(): Promise<void>;
  /** Waits until the Deployment is at zero and its last pod is gone. */
  asleep(): Promise<void>;
}

export const hostOf = ({ name, namespace }: AppName): string => `${name}.${namespace}.example`;

/** The test app at zero replicas. `container` overrides fields of its container. */
export function appWorkload(id: AppName, container: object = {}): AnyManifest[] {
  const readinessProbe = { tcpSocket: { port: 8080 }, periodSeconds: 1 };
  const deployment = simpleDeployment(
    id,
    { image: deployed().appImage, readinessProbe, ...container },
    { replicas: 0 },
  );
  return [
    merge(deployment, { spec: { template: { spec: { terminationGracePeriodSeconds: 10 } } } }),
    simpleService(id, 8080),
  ];
}

export function httpScaledObject(id: AppName, overrides: object = {}): AnyManifest {
  const manifest = {
    apiVersion: 'http.keda.sh/v1alpha1',
    kind: 'HTTPScaledObject',
    metadata: { ...id, annotations: { 'ebbtide.dev/polling-interval': '3' } },
    spec: {
      hosts: [hostOf(id)],
      scaleTargetRef: { name: id.name, service: id.name, port: 80 },
      replicas: { min: 0, max: 2 },
      scaledownPeriod: 5,
      scalingMetric: { concurrency: { targetValue: 5 } },
    },
  };
  return merge(manifest, overrides);
}

/** An InterceptorRoute, and the ScaledObject that its user would write, with `scaling` merged into its spec. */
export function interceptorRoute(
  id: AppName,
  {
    scalerAddress = sharedScaler,
    scalingMetric = { concurrency: { targetValue: 5 } },
    scaling = {},
  }: { scalerAddress?: string; scalingMetric?: object; scaling?: object } = {},
): [AnyManifest, AnyManifest] {
  const spec = {
    scaleTargetRef: { name: id.name },
    maxReplicaCount: 2,
    pollingInterval: 3,
    cooldownPeriod: 2,
    advanced: {
      horizontalPodAutoscalerConfig: { behavior: { scaleDown: { stabilizationWindowSeconds: 0 } } },
    },
    triggers: [{ type: 'external-push', metadata: { scalerAddress, interceptorRoute: id.name } }],
  };
  return [
    {
      apiVersion: 'http.keda.sh/v1beta1',
      kind: 'InterceptorRoute',
      metadata: id,
      spec: { target: { service: id.name, port: 80 }, rules: [{ hosts: [hostOf(id)] }], scalingMetric },
    },
    { apiVersion: 'keda.sh/v1alpha1', kind: 'ScaledObject', metadata: id, spec: merge(spec, scaling) },
  ];
}

export async function applyHttpApp(
  workload: AnyManifest[],
  route: AnyManifest,
  ...others: AnyManifest[]
): Promise<HttpApp> {
  await apply(...workload, route, ...others);
  const { name, namespace = 'default' } = route.metadata;
  const read = (): Promise<StoredSource> => existing(kindOf(route), { namespace, name });
  const condition: HttpApp['condition'] = async (type) => conditionOf(await read(), type);
  const replicas = async (): Promise<number | undefined> =>
    (await existing(Deployment, { namespace, name })).spec?.replicas;

  async function isReady(): Promise<boolean> {
    const ready = await condition('Ready');
    if (ready && ready.status !== 'True') throw new Error(`${ready.reason}: ${ready.message}`);
    return ready !== undefined;
  }
  const isAsleep = async (): Promise<boolean> =>
    (await replicas()) === 0 && (await pods(namespace, `app=${name}`)).length === 0;

  return {
    name,
    namespace,
    host: hostOf({ name, namespace }),
    read,
    condition,
    replicas,
    async ready() {
      await waitFor(`${route.kind} ${name} to be Ready`, isReady);
    },
    async asleep() {
      await waitFor(`app ${name} to sleep`, isAsleep);
    },
  };
}
