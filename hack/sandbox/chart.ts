import merge from 'lodash/merge.js';
import { capture } from '../commands.ts';
import { inCheckout } from '../paths.ts';
import { deployed } from './deployed.ts';
import { apply, rolledOut } from './kubectl.ts';
import { network, noMetadataServerEnv, projectId, pubSubFrontPort } from './layout.ts';
import { restrictedNamespace } from './manifests.ts';

export const ebbtideNamespace = 'ebbtide';

/** What the chart needs to run in the sandbox. */
export function sandboxValues(): object {
  const [repository, tag] = deployed().ebbtideImage.split(':');
  return {
    image: { repository, tag, pullPolicy: 'Never' },
    projectId,
    pubsub: { emulatorHost: `${network.nodeAddress}:${pubSubFrontPort}` },
    controller: { env: noMetadataServerEnv },
    scaler: { env: noMetadataServerEnv },
    interceptor: { env: noMetadataServerEnv },
  };
}

/** One node gains nothing from standbys, and each would cost every test a start-up. */
export const noStandbys = { controller: { replicas: 1 }, scaler: { replicas: 1 } };

/** Installs or upgrades the chart with the sandbox's values and `overrides`, and waits until it runs. */
export async function installChart(overrides: object = {}): Promise<void> {
  await apply(restrictedNamespace(ebbtideNamespace));
  const release = ['ebbtide', inCheckout('config/chart'), `--namespace=${ebbtideNamespace}`];
  await capture(
    ['helm', 'upgrade', '--install', ...release, '--force-conflicts', '--values=-'],
    JSON.stringify(merge(sandboxValues(), noStandbys, overrides)),
  );
  await rolledOut(ebbtideNamespace);
}
