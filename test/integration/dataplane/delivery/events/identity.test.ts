import { generateKeyPairSync, verify } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { startAdapter } from '../../../../support/adapter.ts';
import { selfSignedCertificate } from '../../../../support/certificates.ts';
import { freePort } from '../../../../../pkg/framework/testing/ports.ts';
import { eventually } from '../../../../support/eventually.ts';
import { startSink } from '../../../../support/sink.ts';
import { refusal, startStrictPubSub } from '../../../../support/strict-pubsub/index.ts';

const email = 'puller@p.iam.gserviceaccount.com';
const unauthenticated = refusal('UNAUTHENTICATED', 'Request had invalid credentials.');
const [topic, subscription] = ['projects/p/topics/orders', 'projects/p/subscriptions/orders'];

function newKey() {
  const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const pem = privateKey.export({ type: 'pkcs8', format: 'pem' });
  const fields = { type: 'service_account', client_email: email, private_key_id: 'k1', private_key: pem };
  return { publicKey, file: JSON.stringify(fields) };
}

/** Checks a self-signed JWT as https://google.aip.dev/auth/4111 describes it. */
const signedBy = (publicKey) => (token) => {
  const [header, claims, signature] = token.split('.');
  const read = (part) => JSON.parse(Buffer.from(part, 'base64url').toString());
  const { iss, sub, aud, iat, exp } = read(claims);
  const isGood =
    verify('sha256', Buffer.from(`${header}.${claims}`), publicKey, Buffer.from(signature, 'base64url')) &&
    read(header).alg === 'RS256' &&
    read(header).kid === 'k1' &&
    iss === email &&
    sub === email &&
    aud === 'https://pubsub.googleapis.com/' &&
    Math.abs(iat - Date.now() / 1000) < 60 &&
    exp === iat + 3600;
  return isGood ? undefined : unauthenticated;
};

describe('adapter: identity, against local servers', () => {
  const cleanups = [];
  let folder, certificate, key, keyFile, sink;

  before(() => {
    folder = mkdtempSync(join(tmpdir(), 'ebbtide-identity-'));
    certificate = selfSignedCertificate();
    writeFileSync(join(folder, 'ca.pem'), certificate.cert);
    key = newKey();
    keyFile = join(folder, 'key.json');
  });
  after(() => rmSync(folder, { recursive: true }));
  beforeEach(async () => (sink = kept(await startSink())));
  afterEach(() => Promise.all(cleanups.splice(0).map((running) => running.stop('SIGKILL'))));

  function kept(running) {
    cleanups.push(running);
    return running;
  }

  async function start(authorize, env = { GOOGLE_APPLICATION_CREDENTIALS: keyFile }) {
    const pubsub = kept(await startStrictPubSub({ certificate }));
    await pubsub.createTopic(topic);
    await pubsub.createSubscription(subscription, topic);
    await pubsub.publish(topic, [{ data: 'hello' }]);
    pubsub.faults.intercept = ({ token }) => authorize(token);
    const adapter = await startAdapter({
      NODE_EXTRA_CA_CERTS: join(folder, 'ca.pem'),
      PUBSUB_ENDPOINT: pubsub.endpoint,
      PROJECT_ID: 'p',
      PUBSUB_TOPIC_ID: 'orders',
      PUBSUB_SUBSCRIPTION_ID: 'orders',
      ADAPTER_TYPE: 'pubsub_pull',
      SINK_URI: sink.url,
      ...env,
    });
    return { pubsub, adapter: kept(adapter) };
  }

  const acknowledges = (pubsub) => eventually(() => expect(pubsub.backlog(subscription)).to.be.empty);
  const reports = (adapter, reason, text) =>
    eventually(() => {
      const { pulling, problem } = adapter.reports.at(-1);
      expect({ pulling, reason: problem?.reason }).to.deep.equal({ pulling: false, reason });
      expect(problem.message).to.include(text);
    });

  it('signs its calls with a key file, and tells Pub/Sub its limits', async () => {
    writeFileSync(keyFile, key.file);
    const env = { GOOGLE_APPLICATION_CREDENTIALS: keyFile, MAX_OUTSTANDING_MESSAGES: '7' };
    const { pubsub, adapter } = await start(signedBy(key.publicKey), env);
    await acknowledges(pubsub);
    expect(sink.requests[0].body.toString()).to.equal('hello');
    expect(pubsub.calls[0].request).to.include({
      subscription,
      maxOutstandingMessages: 7,
      maxOutstandingBytes: adapter.logs[0].limits.bytes,
    });
    // The token is added to the call's own headers, not put in their place.
    const routes = new Set(pubsub.calls.map(({ route }) => route));
    expect([...routes]).to.deep.equal(['subscription=projects%2Fp%2Fsubscriptions%2Forders']);
  });

  it('reports a broken key and then a refused one, stays up, and recovers with the right one', async () => {
    writeFileSync(keyFile, '{"private_key": "very secret');
    const { pubsub, adapter } = await start(signedBy(key.publicKey));
    await reports(adapter, 'AuthenticationFailed', 'the key is not a JSON object');
    expect(adapter.reports.filter(({ pulling }) => pulling)).to.deep.equal([]);

    writeFileSync(keyFile, newKey().file);
    await reports(adapter, 'AuthenticationFailed', 'Request had invalid credentials');
    expect(await adapter.health()).to.equal(200);

    writeFileSync(keyFile, key.file);
    await acknowledges(pubsub);
    expect(adapter.reports.at(-1)).to.include({ pulling: true }).and.not.to.have.property('problem');
    expect(JSON.stringify([adapter.logs, adapter.reports, adapter.stderr()])).not.to.match(
      /very secret|PRIVATE/,
    );
  });

  it('names the role when permission is denied', async () => {
    writeFileSync(keyFile, key.file);
    const { adapter } = await start(() => refusal('PERMISSION_DENIED', 'User not authorized.'));
    await reports(adapter, 'PermissionDenied', 'roles/pubsub.subscriber');
  });

  it('sends no token to a server that it does not trust', async () => {
    writeFileSync(keyFile, key.file);
    const tokens = [];
    const env = { GOOGLE_APPLICATION_CREDENTIALS: keyFile, NODE_EXTRA_CA_CERTS: undefined };
    const { adapter } = await start((token) => void tokens.push(token), env);
    await reports(adapter, 'PubSubUnavailable', 'localhost');
    expect(tokens).to.deep.equal([]);
  });

  it('never says that it is pulling while Pub/Sub cannot be reached', async () => {
    const { adapter } = await start(() => {}, { PUBSUB_EMULATOR_HOST: `127.0.0.1:${await freePort()}` });
    await reports(adapter, 'PubSubUnavailable', 'cannot be reached');
    expect(adapter.reports.filter(({ pulling }) => pulling)).to.deep.equal([]);
    expect(await adapter.stop()).to.equal(0);
  });

  /** `denial()` yields the status with which the metadata server refuses a token, if it does. */
  async function startWithWorkloadIdentity(denial) {
    const metadata = kept(
      await startSink(({ url, headers }) => {
        const flavor = { 'metadata-flavor': 'Google', 'content-type': 'application/json' };
        if (!url.startsWith('/computeMetadata/v1/instance/service-accounts/default/token')) return 404;
        const refused = headers['metadata-flavor'] === 'Google' ? denial() : 403;
        if (refused) return { status: refused, headers: flavor };
        const token = { access_token: 'pod-token', expires_in: 3599, token_type: 'Bearer' };
        return { headers: flavor, body: JSON.stringify(token) };
      }),
    );
    return start((token) => (token === 'pod-token' ? undefined : unauthenticated), {
      GCE_METADATA_HOST: new URL(metadata.url).host,
      // Makes Google's library take itself to be on Google Cloud, with probing still off.
      K_SERVICE: 'test',
    });
  }

  it('uses workload identity, once the metadata server grants it', async () => {
    let denial = 403;
    const { pubsub, adapter } = await startWithWorkloadIdentity(() => denial);
    await reports(adapter, 'AuthenticationFailed', 'no access token');
    denial = undefined;
    await acknowledges(pubsub);
  });

  it('reports no problem while the metadata server has yet to hear of a new pod', async () => {
    const refusals = [404, 404, 404];
    const { pubsub, adapter } = await startWithWorkloadIdentity(() => refusals.shift());
    await acknowledges(pubsub);
    expect(adapter.logs.filter(({ reason }) => reason)).to.deep.equal([]);
  });
});
