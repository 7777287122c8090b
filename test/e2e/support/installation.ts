// For tests that install, upgrade and remove Ebbtide by the commands in the manual.
import { setTimeout as sleep } from 'node:timers/promises';
import { capture } from '../../../hack/commands.ts';
import { inCheckout } from '../../../hack/paths.ts';
import { ebbtideNamespace } from '../../../hack/sandbox/chart.ts';
import { commandsUnder } from '../../support/manual.ts';

export const shell = (script, input?, cwd = inCheckout()) =>
  capture(['bash', '-ec', `set -o pipefail; cd "$0"\n${script}`, cwd], input);

export const follow = (heading) => shell(commandsUnder('operations.md', heading)[0]);

/** Leaves nothing of Ebbtide, whether or not it is installed. */
export async function removeEbbtide() {
  const releases = await capture(['helm', 'list', '--short', `--namespace=${ebbtideNamespace}`]);
  if (releases.split('\n').includes('ebbtide')) await follow('Remove everything');
  await follow('Remove what is left');
}

/** Gives `send` a few messages ten times a second until stopped, or for four minutes. `send` yields IDs. */
export function keepPublishing(label, send) {
  const [ids, bodies] = [[], []];
  let rounds = 2400;
  const running = (async () => {
    while (rounds-- > 0) {
      const batch = [0, 1].map((index) => `${label} ${bodies.length + index}`);
      ids.push(...(await send(...batch)));
      bodies.push(...batch);
      await sleep(100);
    }
  })();
  return { ids, bodies, stop: () => ((rounds = 0), running) };
}

/** Those of `bodies` that a trigger's function has not accepted. */
export async function undelivered(trigger, bodies) {
  const accepted = new Set(
    (await trigger.calls()).flatMap(({ data, status }) => (status === 202 ? [data] : [])),
  );
  return bodies.filter((body) => !accepted.has(body));
}
