import type { ConsumerInfo } from '@nats-io/jetstream';
import { millis } from '@nats-io/transport-node';
import equal from 'fast-deep-equal';
import clamp from 'lodash/clamp.js';
import { sleep, waitAtMost } from '../../../framework/runtime/backoff.ts';
import type { Logger } from '../../../framework/runtime/log.ts';
import type { Consumer, Message, Receiver } from '../broker.ts';
import type { Capacity } from '../capacity.ts';
import { Intake, pauseAfter } from '../intake.ts';
import { BrokerFailure } from '../errors.ts';
import type { Received } from '../queue.ts';
import { Acknowledgements } from './acknowledgements.ts';
import { ensureDurable } from './durable.ts';
import { explain } from './errors.ts';
import { requestTimeoutMs, type Link, type Session } from './link.ts';
import { cameBack, originHeader, originOf } from './loops.ts';
import { pull, toReceived, type PullEnd, type PullRequest, type StreamMessage } from './pull.ts';
import type { JetStreamSettings } from './settings.ts';
import { unpark, Parking, silenceMs } from './parking.ts';

const pullMs = 10_000;
/** Under `max_deliver` a stop waits for the pull to end, as a message sent to one that is cut off spends a delivery. */
const limitedPullMs = 2000;
const shortestPullMs = 1000;
/** The server counts a message's subject and reply subject too. */
const envelopeBytes = 1024;
const tooLargePauseMs = 5000;
const ownOutputDelayMs = 60_000;
const refusal =
  "JetStream refuses or ignores pulls; let the user publish to $JS.API.CONSUMER.MSG.NEXT.>, and check the consumer's limits";

/** The durable, as one session has found it. */
interface FoundDurable {
  readonly session: Session;
  readonly durable: ConsumerInfo;
  /** Only under `max_deliver`. */
  readonly parking: Parking | undefined;
}

/** Pulls only what there is room for, so the rest stays available to other replicas. */
export class JetStreamReceiver implements Receiver {
  readonly #capacity: Capacity;
  readonly #intake: Intake;
  readonly #acknowledgements: Acknowledgements;
  readonly #stopping = new AbortController();
  #pulling: Promise<unknown> | undefined;
  #failures = 0;
  #refusals = 0;

  constructor(link: Link, settings: JetStreamSettings, consumer: Consumer<Received>, log: Logger) {
    this.#capacity = consumer.capacity;
    this.#intake = new Intake(consumer);
    this.#acknowledgements = new Acknowledgements(link, this.#intake);
    void this.#run(link, settings, log);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await waitAtMost(requestTimeoutMs, this.#pulling);
  }

  close(): Promise<void> {
    return this.#acknowledgements.close();
  }

  async #run(link: Link, settings: JetStreamSettings, log: Logger): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      try {
        const session = await link.session();
        await this.#pullFrom(session, await ensureDurable(session, settings, log));
      } catch (error) {
        // One failure is routine: a server restarts, or another replica wins a race to set the durable up.
        if (++this.#failures > 1 && !signal.aborted) this.#intake.cannotPull(explain(error));
        await pauseAfter(this.#failures, signal);
      }
    }
  }

  /** Returns at a stop, or once the durable has been edited. */
  async #pullFrom(session: Session, durable: ConsumerInfo): Promise<void> {
    const { signal } = this.#stopping;
    const { ack_wait = 0, backoff = [], max_deliver = -1 } = durable.config;
    const parking =
      max_deliver > 0 ? new Parking(session, durable, this.#acknowledgements, this.#intake) : undefined;
    const source = { session, durable, parking };
    const ended = new AbortController();
    try {
      // A failure here is also one of the pulls, and then this starts again.
      if (parking) await parking.start(ended.signal);
      else unpark(session, durable, ended.signal).catch(() => undefined);
      this.#acknowledgements.extendWithin(millis(Math.min(ack_wait, ...backoff)));
      // While pulls are being refused, finding the durable proves nothing.
      if (this.#refusals < 2) this.#intake.pulling();

      for (let readAt = performance.now(); await this.#intake.waitForRoom(signal);) {
        if (performance.now() - readAt > silenceMs(durable)) {
          const { config } = await session.manager.consumers.info(durable.stream_name, durable.name);
          if (!equal(config, durable.config)) return;
          readAt = performance.now();
        }
        const abandoned = parking && (await parking.next());
        if (signal.aborted) return;
        if (abandoned) this.#take(source, abandoned);
        else await this.#pullOnce(source);
      }
    } finally {
      ended.abort();
    }
  }

  async #pullOnce(source: FoundDurable): Promise<void> {
    const { signal } = this.#stopping;
    const { session, durable, parking } = source;
    const { connection } = session;
    const take = (delivery: StreamMessage): void => {
      if (delivery.count === 1) parking?.caughtUp();
      this.#take(source, delivery);
    };
    const pulling = pull(connection, durable, this.#request(source), take, parking ? undefined : signal);
    // A pull that is cut off stays listed until the durable is next read. If a released message meets it, nats-server
    // 2.9 keeps that one for `ack_wait` and delivers an acknowledged one again.
    this.#pulling = pulling
      .then(async (end) => {
        if (end === 'ended') await session.manager.consumers.info(durable.stream_name, durable.name);
      })
      .catch(() => undefined);
    if (!parking) this.#acknowledgements.releaseAfter(signal, this.#pulling);
    const end = await pulling.catch((error: unknown): PullEnd => {
      if (connection.isClosed() || ++this.#refusals < 2) throw error;
      throw new BrokerFailure('BrokerRefused', refusal);
    });
    if (connection.isClosed()) throw new Error('the connection was lost');
    if (signal.aborted) return;
    this.#recover();
    if (end === 'expired') parking?.caughtUp();
    if (end !== 'too large') return this.#intake.succeeded('size');

    const { stream_name: stream, name } = durable;
    const { delivered } = await session.manager.consumers.info(stream, name);
    const { reason, message } = this.#capacity.tooLarge(
      `the consumer's next message after ${stream}/${delivered.stream_seq}, which holds up those behind it,`,
    );
    this.#intake.failed('size', new BrokerFailure(reason, message));
    await sleep(tooLargePauseMs, signal);
  }

  #request({ session, durable, parking }: FoundDurable): PullRequest {
    const { max_batch, max_bytes, max_expires } = durable.config;
    const { largestMessage } = this.#capacity;
    const maxPayload = session.connection.info?.max_payload ?? 2 ** 20;
    const longestMs = parking ? limitedPullMs : pullMs;
    const expiresMs = max_expires ? clamp(millis(max_expires), shortestPullMs, longestMs) : longestMs;
    if (maxPayload <= largestMessage) {
      const room = this.#intake.room(maxPayload);
      return { messages: Math.min(room, max_batch || room), bytes: undefined, expiresMs };
    }
    // One at a time, so that no other message meets the bound: an older server spends a delivery of one that does.
    return { messages: 1, bytes: Math.min(largestMessage + envelopeBytes, max_bytes || Infinity), expiresMs };
  }

  #take(source: FoundDurable, delivery: StreamMessage): void {
    const message = this.#toMessage(source, delivery);
    const { stream_name: stream, name } = source.durable;
    this.#recover();
    if (delivery.headers?.get(originHeader) !== originOf(stream, name)) return this.#intake.accept([message]);
    message.release(ownOutputDelayMs);
    this.#intake.failedOnce('loop', cameBack(message.id), ownOutputDelayMs);
  }

  #recover(): void {
    this.#failures = this.#refusals = 0;
    this.#intake.pulling();
  }

  #toMessage({ durable, parking }: FoundDurable, delivery: StreamMessage): Message<Received> {
    const acknowledgements = this.#acknowledgements;
    const payload = toReceived(durable.stream_name, delivery);
    const { id, body, headers } = payload;
    const size = headers.reduce((sum, [name, value]) => sum + name.length + value.length, body.length);
    const facts = { id, size, orderingKey: undefined, payload };
    if (parking) return { ...facts, ...parking.hold(delivery) };
    const lease = { sequence: delivery.sequence, reply: delivery.reply, parked: false, notice: undefined };
    acknowledgements.hold(lease);
    return {
      ...facts,
      acknowledge: () => acknowledgements.acknowledge(lease),
      release: (delayMs) => acknowledgements.release(lease, delayMs),
    };
  }
}
