import { expect } from 'chai';
import { freePort } from '../../../../../pkg/framework/testing/ports.ts';
import { startServer } from '../../../../support/brokers/index.ts';
import { strictServer } from '../../../../../hack/sandbox/pubsub-server.ts';

describe("the strict server's REST calls", () => {
  let server, port;
  before(async () => {
    port = await freePort();
    const [program, ...args] = strictServer;
    server = await startServer(program, [...args, '--host=127.0.0.1', `--port=${port}`], { port });
  });
  after(() => server?.stop());

  async function call(method, path, body) {
    const response = await fetch(`http://127.0.0.1:${port}/v1/projects/${path}`, {
      method,
      ...(body && { body: typeof body === 'string' ? body : JSON.stringify(body) }),
    });
    return { code: response.status, ...(await response.json()) };
  }

  it('carry a message from a topic to its subscription', async () => {
    await call('PUT', 'p/topics/orders');
    const made = await call('PUT', 'p/subscriptions/orders', { topic: 'projects/p/topics/orders' });
    expect(made).to.include({ ackDeadlineSeconds: 10, messageRetentionDuration: '604800s' });
    const message = { data: 'AP8=', attributes: { shop: 'north' } };
    const { messageIds } = await call('POST', 'p/topics/orders:publish', { messages: [message] });
    const { receivedMessages } = await call('POST', 'p/subscriptions/orders:pull', { maxMessages: 9 });
    expect(receivedMessages).to.have.length(1);
    expect(receivedMessages[0].message).to.deep.include({ ...message, messageId: messageIds[0] });
    const ackIds = [receivedMessages[0].ackId];
    expect(await call('POST', 'p/subscriptions/orders:acknowledge', { ackIds })).to.eql({ code: 200 });
  });

  it('list every subscription, although one is deleted between two pages', async () => {
    await call('PUT', 'paged/topics/orders');
    for (const id of ['aaa', 'bbb', 'ccc', 'ddd'])
      await call('PUT', `paged/subscriptions/${id}`, { topic: 'projects/paged/topics/orders' });
    const { nextPageToken } = await call('GET', 'paged/subscriptions');
    await call('DELETE', 'paged/subscriptions/aaa');
    const { subscriptions } = await call('GET', `paged/subscriptions?pageToken=${nextPageToken}`);
    expect(subscriptions.map(({ name }) => name)).to.eql(['projects/paged/subscriptions/ddd']);
  });

  for (const { what, request, code, cause } of [
    { what: 'a missing topic', request: ['GET', 'p/topics/absent'], code: 404, cause: 'absent' },
    {
      what: 'broken JSON',
      request: ['POST', 'p/topics/orders:publish', '{'],
      code: 400,
      cause: 'Invalid JSON',
    },
    {
      what: 'a misspelt field',
      request: ['POST', 'p/topics/orders:publish', { mesages: [] }],
      code: 400,
      cause: 'mesages',
    },
    {
      what: 'a call that it lacks',
      request: ['GET', 'p/snapshots'],
      code: 501,
      cause: 'GET /v1/projects/p/snapshots',
    },
  ]) {
    it(`refuse ${what}`, async () => {
      const refused = await call(...request);
      expect(refused.code).to.equal(code);
      expect(refused.error.message).to.include(cause);
    });
  }
});
