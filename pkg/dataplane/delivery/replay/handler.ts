import { randomUUID } from 'node:crypto';
import type { FailedMessage } from '../../../contract/replay.ts';
import type { Problem } from '../../../framework/apis/conditions.ts';
import { Unpublishable, type ErrorTopic, type Outgoing, type Received } from '../../brokers/queue.ts';
import type { ConnectorConfig } from '../function/config.ts';
import type { AttemptContext, Call, Failure, Handler } from '../handler.ts';
import { inOrder, Parts, settle, type Assembly } from './parts.ts';
import { messageOf, readErrorRecord, type ErrorRecord } from './record.ts';

export interface ReplayHandlerOptions {
  readonly config: ConnectorConfig;
  readonly form: ErrorTopic['form'];
  /** The connector's own. It is absent in a dry run. */
  readonly inner: Handler<Received> | undefined;
  readonly publish: (message: Outgoing) => Promise<void>;
  readonly onFailure: (failure: FailedMessage) => void;
}

/** A pause cannot be cut short, and keeps its record in memory. */
const recheckMs = 100;

/**
 * Gives each error record's message to the connector's handler. A record that has to stay is held until the replay
 * ends. In a log that would keep the position from passing it, so there it is written again at the end of the log.
 */
export class ReplayHandler implements Handler<Received> {
  readonly endpoints: Handler<Received>['endpoints'];
  readonly callsMs: number;
  readonly keepsOrder = true;
  readonly counts = { replayed: 0, failed: 0, skipped: 0 };
  /** Records that nothing is being done with. */
  held = 0;
  readonly #options: ReplayHandlerOptions;
  readonly #id = randomUUID();
  readonly #parts = new Parts();
  readonly #assemblies = new WeakMap<Received, Assembly>();

  constructor(options: ReplayHandlerOptions) {
    this.#options = options;
    this.endpoints = options.inner?.endpoints ?? [];
    this.callsMs = options.inner?.callsMs ?? 0;
  }

  get problem(): Problem | undefined {
    return this.#options.inner?.problem;
  }

  /** A log's reader has passed records that have to stay: all in a dry run, and parts that wait for the rest. */
  get hasPassedOpen(): boolean {
    return !this.#options.inner || this.#parts.open.length > 0;
  }

  async deliver(received: Received, call: Call, context: AttemptContext): Promise<Failure | undefined> {
    const { config, form, inner } = this.#options;
    const record = readErrorRecord(received.body, config.sourceName);
    if (record?.ReplayID === this.#id) return this.#hold(context);
    if (!record || !inner) {
      this.list(record, received.id);
      return form === 'queue' ? this.#hold(context) : undefined;
    }

    const assembly = this.#assemblies.get(received) ?? this.#parts.add(record, received);
    this.#assemblies.set(received, assembly);
    if (assembly.last !== received) return form === 'queue' ? this.#holdPart(assembly, context) : undefined;
    const calling = inner
      .deliver(messageOf(inOrder(assembly), received.id), call, context)
      .then((failure) => {
        if (failure) return failure;
        settle(assembly, 'removed');
        this.counts.replayed++;
        return undefined;
      });
    assembly.call = calling.catch(() => {});
    return calling;
  }

  readonly deadLetter = async (
    received: Received,
    failure: Failure,
    _call: Call,
    context: AttemptContext,
  ): Promise<Failure | undefined> => {
    // At a stop the loop also comes here with records that have no verdict.
    await context.pause(0);
    const assembly = this.#assemblies.get(received);
    if (!assembly) return failure;
    await this.#keep(assembly, received, failure);
    return assembly.outcome === 'removed' ? undefined : this.#hold(context);
  };

  /** Counts a record without replaying it. */
  list(record: ErrorRecord | undefined, id: string): void {
    if (!record) {
      this.counts.skipped++;
      return;
    }
    const { MessagePart: part = { Number: 1, Of: 1 } } = record.FunctionHTTPRequest;
    if (part.Number > 1) return;
    const { StatusCode: status, ErrorString: error } = record.FunctionHTTPResponse;
    const message = messageOf([record], id);
    this.counts.replayed++;
    this.#options.onFailure({ id: message.id, bytes: message.body.length * part.Of, status, error });
  }

  /** For when every record has been read. True if there was a message that lacks a part. */
  async giveUpOnParts(): Promise<boolean> {
    const { incomplete } = this.#parts;
    const source = { id: this.#id, body: Buffer.alloc(0), headers: [], deliveries: 1 };
    for (const assembly of incomplete)
      await this.#keep(assembly, source, { reason: 'some of its parts are missing' });
    return incomplete.length > 0;
  }

  close(): void {
    this.#options.inner?.close();
  }

  async #keep(assembly: Assembly, source: Received, { reason, response }: Failure): Promise<void> {
    const records = inOrder(assembly);
    const moved = this.#options.form !== 'queue' && (await this.#append(records, source));
    const { id, body } = messageOf(records, source.id);
    settle(assembly, moved ? 'removed' : 'kept');
    this.counts.failed++;
    this.#options.onFailure({ id, bytes: body.length, status: response?.status ?? 0, error: reason });
  }

  async #append(records: readonly ErrorRecord[], source: Received): Promise<boolean> {
    const { errorTopic: topic, contentType } = this.#options.config;
    const common = {
      kind: 'error',
      topic,
      contentType,
      source,
      requestHeaders: [],
      responseHeaders: () => [],
    } as const;
    try {
      for (const record of records)
        await this.#options.publish({
          ...common,
          body: Buffer.from(JSON.stringify({ ...record, ReplayID: this.#id })),
        });
      return true;
    } catch (error) {
      if (error instanceof Unpublishable) return false;
      throw error;
    }
  }

  /** A stop waits for the message's call, so its parts have to as well, or they would be left over. */
  async #holdPart(assembly: Assembly, context: AttemptContext): Promise<undefined> {
    const isRemoved = (): boolean => assembly.outcome === 'removed';
    // The parts go at the same moment: a kill in between would leave some that can never be joined.
    const wait = (): Promise<void> =>
      new Promise((resolve, reject) => {
        (assembly.waiting ??= new Map()).set(context, resolve);
        context.pause(recheckMs).then(resolve, reject);
      });
    return this.#hold(context, isRemoved, wait).catch(async (error: unknown) => {
      await assembly.call;
      if (!isRemoved()) throw error;
      return undefined;
    });
  }

  /** Unless it becomes `free`, this ends when the loop hands the record back. */
  async #hold(
    context: AttemptContext,
    free?: () => boolean,
    wait = (): Promise<void> => context.pause(Infinity),
  ): Promise<undefined> {
    context.makeWay();
    this.held++;
    try {
      while (!free?.()) await wait();
      return undefined;
    } finally {
      this.held--;
    }
  }
}
