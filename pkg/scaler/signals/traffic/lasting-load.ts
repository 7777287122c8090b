// Tells requests that more pods would help from a spike that is over before a pod could start.
import { loadIntervalMs } from '../../../contract/interceptor-load.ts';

/** One route's requests at all the interceptors. */
export interface OpenRequests {
  readonly open: number;
  /** Those that no pod has. Undefined if an interceptor is too old to say. */
  readonly held: number | undefined;
  /** The mean time that the others have been at the app. */
  readonly ageMs: number;
  /** How long one has taken at a pod that was not crowded. */
  readonly durationMs: number | undefined;
}

export interface SlowWorkFacts extends OpenRequests {
  /** How many requests all the replicas together are meant to have. */
  readonly capacity: number;
  /** They are waiting for a first pod, and more than one pod's share of them came together. */
  readonly coldBurst: boolean;
  /** A first pod has only just become ready, and may be slow for a moment. */
  readonly justStarted: boolean;
}

/** Below this a request's time says more about the network and a cold cache than about the app. */
const slowMs = 200;
/** That requests have ended is told only at the next tick, so until then they merely seem to be open. */
const stuckMs = loadIntervalMs + 50;
/** Hardly any pod is ready sooner. */
const podStartMs = 750;
/** Requests that are quick count once they have been this many for this long. */
export const sustainedMs = 3000;

/** Whether the pods that there are would still be busy with the open requests when another was ready. */
export function isSlowWork(facts: SlowWorkFacts): boolean {
  const { open, held, ageMs, durationMs, capacity, coldBurst, justStarted } = facts;
  if (held === undefined) return false;
  const inFlight = open - held;
  // An app that has never answered may be slow, and pods that start together cost no more time than one.
  if (durationMs === undefined && coldBurst) return true;
  if (durationMs !== undefined && durationMs >= slowMs && (open * durationMs) / capacity >= podStartMs)
    return true;
  // A new pod of a quick app works off the pile, however long it takes over its first answers.
  if (justStarted && durationMs !== undefined && durationMs < slowMs) return false;
  // Whatever it did before, it is not answering now.
  const stuck = inFlight > 0 && ageMs >= (justStarted ? podStartMs : stuckMs);
  return stuck && (open * ageMs) / inFlight >= podStartMs;
}

/** Requests that wait for a first pod. Any steady trickle piles up, so the size of the pile says little. */
export class Pile {
  readonly #before = new Trough(slowMs);
  /** The most that came so close together that even a quick app would have had them open at once. */
  together = 0;

  note(count: number): void {
    this.#before.note(count);
    this.together = Math.max(this.together, count - this.#before.read());
  }
}

/** The least that a count has been in the last `spanMs`. */
export class Trough {
  readonly #spanMs: number;
  /** Rising, and oldest first. The last is the present count. */
  readonly #steps = [{ count: 0, until: Infinity }];

  constructor(spanMs: number = sustainedMs) {
    this.#spanMs = spanMs;
  }

  note(count: number): void {
    const present = this.#steps.at(-1);
    if (present) present.until = performance.now();
    while ((this.#steps.at(-1)?.count ?? -1) >= count) this.#steps.pop();
    this.#steps.push({ count, until: Infinity });
  }

  read(): number {
    const horizon = performance.now() - this.#spanMs;
    while ((this.#steps[0]?.until ?? Infinity) <= horizon) this.#steps.shift();
    return this.#steps[0]?.count ?? 0;
  }

  /** For how long the count has been nearer to what it is now than to the least. */
  get risenForMs(): number {
    const halfway = (this.read() + (this.#steps.at(-1)?.count ?? 0)) / 2;
    const below = this.#steps.findLast(({ count }) => count < halfway);
    return performance.now() - (below?.until ?? -Infinity);
  }
}
