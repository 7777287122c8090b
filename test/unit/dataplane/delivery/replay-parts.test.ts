import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect } from 'chai';
import { ReplayHandler } from '../../../../pkg/dataplane/delivery/replay/handler.ts';

function part(Number, text) {
  const MessagePart = { Number, Of: 3, Digest: 'same', Base64: btoa(text) };
  const record = {
    FunctionHTTPRequest: { Message: '', MessageID: 'large', MessagePart },
    FunctionHTTPResponse: { StatusCode: 400, ErrorString: 'refused' },
  };
  return { id: `${Number}`, body: Buffer.from(JSON.stringify(record)), headers: [], deliveries: 1 };
}

describe('the parts of a message that is replayed from a queue', () => {
  it('stay until the function has answered, and then go in the same turn', async () => {
    const answer = Promise.withResolvers();
    const [bodies, gone] = [[], []];
    const inner = { deliver: ({ body }) => (bodies.push(String(body)), answer.promise) };
    const handler = new ReplayHandler({ config: { sourceName: 'orders' }, form: 'queue', inner });
    const context = () => ({ makeWay() {}, pause: () => new Promise(() => {}) });
    for (const one of [part(1, 'a'), part(2, 'b'), part(3, 'c')])
      void handler.deliver(one, {}, context()).then(() => gone.push(one.id));
    await nextTurn();
    expect([bodies, gone]).to.eql([['abc'], []]);

    answer.resolve();
    await nextTurn();
    expect(gone).to.have.members(['1', '2', '3']);
    expect(handler.held).to.equal(0);
  });
});
