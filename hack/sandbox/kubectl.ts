import { Pod } from '../../pkg/framework/kube/kinds.ts';
import { capture } from '../commands.ts';
import { waitFor } from '../wait.ts';
import { poller } from './client.ts';
import { assertInSandbox } from './layout.ts';

function run(args: string[], input?: string): Promise<string> {
  assertInSandbox();
  return capture(['kubectl', ...args], input);
}

const asList = (items: readonly object[]): string =>
  JSON.stringify({ apiVersion: 'v1', kind: 'List', items });

export function kubectl(...args: string[]): Promise<string> {
  return run(args);
}

/** `kubectl get`, parsed. */
export async function get<T>(...args: string[]): Promise<T> {
  return JSON.parse(await run(['get', '--output=json', ...args])) as T;
}

export async function apply(...objects: object[]): Promise<void> {
  await run(['apply', '--server-side', '--force-conflicts', '--filename=-'], asList(objects));
}

/** Deletes the objects that exist, and waits until they are gone. */
export async function remove(...objects: object[]): Promise<void> {
  await run(['delete', '--ignore-not-found', '--timeout=120s', '--filename=-'], asList(objects));
}

/** Has them deleted, without waiting for it. */
export async function dropNamespaces(...names: string[]): Promise<void> {
  await run(['delete', 'namespace', ...names, '--wait=false']);
}

/** Waits until every Deployment in the namespace runs its current template. */
export async function rolledOut(namespace: string): Promise<void> {
  await run(['rollout', 'status', 'deployment', `--namespace=${namespace}`, '--timeout=180s']);
}

export async function pods(namespace: string, selector: string = ''): Promise<Pod[]> {
  return [...(await poller().list(Pod, { namespace, labelSelector: selector })).items];
}

export async function podsGone(namespace: string, selector: string): Promise<void> {
  await waitFor(
    `pods ${selector} in ${namespace} to end`,
    async () => (await pods(namespace, selector)).length === 0,
  );
}
