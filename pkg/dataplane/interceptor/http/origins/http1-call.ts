import type { Socket } from 'node:net';
import { Writable } from 'node:stream';
import type { ClientConnection, ResponseReceiver } from '../../../http1/client-connection.ts';
import type { ParsedHead } from '../../../http1/response-head.ts';
import type { RequestBody } from '../clients/request-body.ts';
import { responseHead, withoutHeader, type HeaderList, type ResponseHead } from '../headers.ts';
import type { OriginCall, CallListener, OriginRequest } from './call.ts';

/** A connection, for the length of one call. */
export interface LentConnection {
  readonly connection: ClientConnection;
  /** Reading stops while the call is `paused`, until this. */
  readOn(): void;
  /** `keepAliveMs` is how long the app keeps an idle connection. */
  giveBack(keepAliveMs: number): void;
  /** Takes the connection for good, as an ordinary socket. */
  takeSocket(): Socket;
}

const token = /^[\w!#$%&'*+.^`|~-]+$/;
const notInTarget = /[^!-~\x80-\xff]/;
const notInValue = /[^\t -~\x80-\xff]/;
/** Some servers refuse these without a length. */
const usuallyWithBody = new Set(['POST', 'PUT', 'PATCH']);
/** Past this, a new connection costs little beside the upload. */
const largeUploadBytes = 64 * 1024;

export class Http1Call implements OriginCall, ResponseReceiver {
  paused = false;
  readonly #request: OriginRequest;
  #requestHead: string;
  #listener: CallListener | undefined;
  #lease: LentConnection | undefined;
  #head: ParsedHead | undefined;
  #uploading = false;
  #uploadedBytes = 0;

  /** Throws if HTTP/1.1 cannot express the request. */
  constructor(request: OriginRequest, headers: HeaderList, listener: CallListener) {
    this.#request = request;
    this.#requestHead = requestHead(request, headers);
    this.#listener = listener;
  }

  start(lease: LentConnection): void {
    if (!this.#listener) return lease.giveBack(Infinity);
    this.#lease = lease;
    const { method, upgrade } = this.#request;
    const body = upgrade ? undefined : this.#request.body;
    const whole = body?.whole();
    const asked = upgrade ? 'upgrade' : 'body';
    lease.connection.send(this.#requestHead, whole, this, method === 'HEAD' ? 'head' : asked);
    this.#requestHead = '';
    if (body && !whole) this.#upload(body, lease.connection.socket);
    else this.#listener.onSent();
  }

  resume(): void {
    if (!this.paused || !this.#listener) return;
    this.paused = false;
    this.#lease?.readOn();
  }

  cancel(): void {
    if (this.#finish()) this.#lease?.connection.close();
  }

  onInformation(head: ParsedHead): void {
    this.#listener?.onInformation(relayed(head));
  }

  onHead(head: ParsedHead): void {
    this.#head = head;
    // The parser is about to refuse a body that it cannot frame, and the client can still be told so.
    const isRefused = typeof head.framing === 'object' && this.#request.method !== 'HEAD';
    if (head.status !== 101 && !isRefused) this.#listener?.onHead(relayed(head));
  }

  onBody(bytes: Buffer): void {
    if (this.#listener?.onData(bytes) === false) this.paused = true;
  }

  onUnfinished(bytes: number): void {
    this.#listener?.onUnfinished(bytes);
  }

  onAnswered(trailers: HeaderList | undefined, surplus: Buffer | undefined): void {
    const [head, lease] = [this.#head as ParsedHead, this.#lease as LentConnection];
    if (head.status === 101) return this.#switchProtocols(head, lease, surplus);
    const listener = this.#finish();
    // The app answered without waiting for the rest of the body.
    if (this.#uploading || this.#mayBeUnread(head)) lease.connection.close();
    else lease.giveBack(head.keepAliveMs);
    listener?.onEnd(trailers);
  }

  onBroken(error: Error): void {
    this.#finish()?.onFailure(error, this.#lease ? 'sent' : 'unsent');
  }

  /**
   * A refused body may be written and yet still lie in the kernel's buffers. If the app then hangs up on it, it
   * would be the next request on this connection that fails.
   */
  #mayBeUnread({ status }: ParsedHead): boolean {
    return status === 413 || (status >= 300 && this.#uploadedBytes > largeUploadBytes);
  }

  #upload(body: RequestBody, socket: Socket): void {
    const chunked = body.length === undefined;
    const length = body.length ?? Infinity;
    this.#uploading = length > 0;
    const sink = new Writable({
      write: (chunk: Buffer, _encoding, done) => {
        if (!this.#listener || chunk.length === 0) return done();
        this.#uploadedBytes += chunk.length;
        this.#uploading = this.#uploadedBytes < length;
        if (!chunked) return void socket.write(chunk, () => done());
        socket.cork();
        socket.write(`${chunk.length.toString(16)}\r\n`, 'latin1');
        socket.write(chunk);
        socket.write('\r\n', 'latin1', () => done());
        socket.uncork();
      },
    });
    body.sendTo(sink, (trailers) => sink.end(() => this.#endUpload(socket, chunked ? trailers : undefined)));
  }

  #endUpload(socket: Socket, trailers: HeaderList | undefined): void {
    if (!this.#listener) return;
    try {
      if (trailers) socket.write(`0\r\n${fieldLines(trailers)}\r\n`, 'latin1');
    } catch (error) {
      this.#lease?.connection.close();
      return this.onBroken(error as Error);
    }
    if (trailers) this.#uploading = false;
    this.#listener.onSent();
  }

  #switchProtocols(head: ParsedHead, lease: LentConnection, early: Buffer | undefined): void {
    const protocol = head.headers.get('upgrade');
    if (!protocol) {
      lease.connection.close();
      return this.onBroken(new Error('the app switched protocols without naming one'));
    }
    const answer = relayed(head);
    answer.headers.push('Connection', 'Upgrade', 'Upgrade', protocol);
    const socket = lease.takeSocket();
    if (early) socket.unshift(early);
    this.#finish()?.onUpgrade(answer, socket);
  }

  #finish(): CallListener | undefined {
    const listener = this.#listener;
    this.#listener = undefined;
    return listener;
  }
}

function relayed({ status, statusText, fields }: ParsedHead): ResponseHead {
  return responseHead(status, statusText, fields);
}

function requestHead({ method, target, host, body, upgrade }: OriginRequest, headers: HeaderList): string {
  if (!token.test(method) || notInTarget.test(target))
    throw new Error('HTTP/1.1 cannot express the method or the path');
  const chunked = body !== undefined && body.length === undefined;
  const fields = ['Host', host].concat(chunked ? headers : withoutHeader(headers, 'trailer'));
  if (upgrade) fields.push('Connection', 'Upgrade', 'Upgrade', upgrade);
  if (chunked) fields.push('Transfer-Encoding', 'chunked');
  else if (body || usuallyWithBody.has(method)) fields.push('Content-Length', String(body?.length ?? 0));
  return `${method} ${target} HTTP/1.1\r\n${fieldLines(fields)}\r\n`;
}

/** Checked, because HTTP/2 and tracing are sources of headers too. */
function fieldLines(fields: HeaderList): string {
  let lines = '';
  for (let index = 0; index < fields.length; index += 2) {
    const name = fields[index] as string;
    const value = fields[index + 1] as string;
    if (!token.test(name) || notInValue.test(value))
      throw new Error(`HTTP/1.1 cannot express the header ${JSON.stringify(name)}`);
    lines += `${name}: ${value}\r\n`;
  }
  return lines;
}
