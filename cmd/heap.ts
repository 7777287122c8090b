import { setFlagsFromString } from 'node:v8';

/** Keeps resident memory close to what is live. V8 sizes its heap for the machine, whatever the pod is meant to take. */
export function keepHeapSmall(): void {
  // Under steady load V8 would grow its young generation by tens of MiB.
  setFlagsFromString('--semi-space-growth-factor=1');
  // It would also let garbage reach three times what is live before a full collection.
  setFlagsFromString('--heap-growing-percent=50');
  // So small a young generation is swept sooner than helper threads are woken.
  setFlagsFromString('--no-parallel-scavenge');
}
