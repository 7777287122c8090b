import type { Received } from '../../brokers/queue.ts';
import type { ErrorRecord } from './record.ts';

/** The records of one message. Most messages have one. */
export interface Assembly {
  readonly count: number;
  /** By number. */
  readonly records: Map<number, ErrorRecord>;
  /** The one whose arrival made it whole. The call is made for that one. */
  last?: Received;
  /** That call, while it is open. */
  call?: Promise<unknown>;
  /** `removed` once its records may go, and `kept` if they have to stay. */
  outcome?: 'removed' | 'kept';
  /** Called with the outcome, one for each part that is held. */
  waiting?: Map<unknown, () => void>;
}

/** Joins the records of messages that were too large for one. */
export class Parts {
  readonly #byMessage = new Map<string, Assembly>();

  /** Those that still lack a part. */
  get incomplete(): Assembly[] {
    return this.open.filter(({ last, outcome }) => !last && !outcome);
  }

  /** Those whose records may not go. */
  get open(): Assembly[] {
    return [...this.#byMessage.values()].filter(({ outcome }) => outcome !== 'removed');
  }

  /** A part that was written twice joins the assembly that has it already. */
  add(record: ErrorRecord, received: Received): Assembly {
    const { MessageID, MessagePart: part } = record.FunctionHTTPRequest;
    if (!part) return { count: 1, records: new Map([[1, record]]), last: received };
    const key = `${part.Of} ${part.Digest} ${MessageID}`;
    const assembly: Assembly = this.#byMessage.get(key) ?? { count: part.Of, records: new Map() };
    this.#byMessage.set(key, assembly);
    if (assembly.outcome) return assembly;
    assembly.records.set(part.Number, record);
    // The record that made it whole may have been handed back, and have come again.
    const isLast = assembly.last
      ? assembly.last.id === received.id
      : assembly.records.size === assembly.count;
    if (isLast) assembly.last = received;
    return assembly;
  }
}

export function inOrder({ records }: Assembly): ErrorRecord[] {
  return [...records].toSorted(([one], [other]) => one - other).map(([, record]) => record);
}

export function settle(assembly: Assembly, outcome: Assembly['outcome']): void {
  assembly.outcome = outcome;
  assembly.records.clear();
  for (const wake of assembly.waiting?.values() ?? []) wake();
  assembly.waiting?.clear();
}
