import type { NatsConnection } from '@nats-io/transport-node';
import { waitAtMost } from '../../../framework/runtime/backoff.ts';
import { pauseAfter, type Intake } from '../intake.ts';
import { explain } from './errors.ts';
import { requestTimeoutMs, type Link } from './link.ts';

const mostAttempts = 8;

/** Keeps a message pending, and undelivered, for ten years. */
export const park = '-NAK 87600h';

export interface MessageLease {
  readonly sequence: number;
  readonly reply: string;
  /** It is kept by `park`, as it would be dropped if it timed out. */
  readonly parked: boolean;
  /** Where the server is to answer a renewal. */
  readonly notice: string | undefined;
}

/**
 * Keeps messages leased and settles them. It speaks to their reply subjects itself, as the client's methods
 * are tied to the connection that brought the message, and an acknowledgement is good on any.
 */
export class Acknowledgements {
  readonly #link: Link;
  readonly #intake: Intake;
  readonly #held = new Set<MessageLease>();
  readonly #unconfirmed = new Set<Promise<void>>();
  readonly #closed = new AbortController();
  #extender: NodeJS.Timeout | undefined;
  #lastPull: { readonly cutOff: AbortSignal; readonly gone: Promise<unknown> } | undefined;

  constructor(link: Link, intake: Intake) {
    this.#link = link;
    this.#intake = intake;
  }

  /** Extends every lease now, since a lost connection may have eaten into them, and then in good time. */
  extendWithin(ackWaitMs: number): void {
    clearInterval(this.#extender);
    this.#extender = setInterval(() => void this.#extend(), Math.min(ackWaitMs / 3, 60_000)).unref();
    void this.#extend();
  }

  hold(lease: MessageLease): void {
    this.#held.add(lease);
  }

  holds(sequence: number): boolean {
    return this.#held.values().some((lease) => lease.sequence === sequence);
  }

  acknowledge(lease: MessageLease): void {
    this.#settle(lease, '+ACK');
  }

  leaveParked(lease: MessageLease): void {
    this.#settle(lease, park);
  }

  /** Once a pull is `cutOff`, releases wait until it is `gone` from the server. */
  releaseAfter(cutOff: AbortSignal, gone: Promise<unknown>): void {
    this.#lastPull = { cutOff, gone };
  }

  /** `notice` is answered first. */
  release(lease: MessageLease, delayMs: number, notice?: string): void {
    this.#settle(lease, delayMs > 0 ? `-NAK ${Math.ceil(delayMs)}ms` : '-NAK', notice);
  }

  async close(): Promise<void> {
    clearInterval(this.#extender);
    await waitAtMost(requestTimeoutMs, Promise.all(this.#unconfirmed), this.#closed.signal);
    this.#closed.abort();
  }

  async #extend(): Promise<void> {
    if (this.#held.size === 0) return;
    try {
      const { connection } = await this.#link.session();
      for (const lease of this.#held) renew(connection, lease);
    } catch {
      // The receiver reports a lost connection, and the next round tries again.
    }
  }

  #settle(lease: MessageLease, verdict: string, notice?: string): void {
    this.#held.delete(lease);
    const confirmed = this.#confirm(lease, verdict, notice).then(
      () => void this.#unconfirmed.delete(confirmed),
    );
    this.#unconfirmed.add(confirmed);
  }

  /** Giving up is safe: the message comes again. */
  async #confirm(lease: MessageLease, verdict: string, notice: string | undefined): Promise<void> {
    const { signal } = this.#closed;
    if (verdict !== '+ACK' && this.#lastPull?.cutOff.aborted) await this.#lastPull.gone;
    for (let attempt = 1; attempt <= mostAttempts && !signal.aborted; attempt++) {
      try {
        const { connection } = await this.#link.session();
        if (notice) renew(connection, { ...lease, notice });
        await connection.request(lease.reply, verdict, { timeout: requestTimeoutMs });
        return this.#intake.succeeded('settle');
      } catch (error) {
        if (attempt > 1) this.#intake.failedOnce('settle', explain(error));
        await pauseAfter(attempt, signal);
      }
    }
  }
}

export function renew(connection: NatsConnection, { reply, parked, notice }: MessageLease): void {
  connection.publish(reply, parked ? park : '+WPI', notice ? { reply: notice } : undefined);
}
