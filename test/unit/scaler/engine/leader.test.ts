import { expect } from 'chai';
import { Registry } from 'prom-client';
import { Subject } from 'rxjs';
import { ScalerMetrics } from '../../../../pkg/scaler/history/metrics.ts';
import { kedaSilentAfterMs, Leader } from '../../../../pkg/scaler/engine/leader.ts';
import { heartbeatMs } from '../../../../pkg/contract/report-protocol.ts';
import { useFakeClock } from '../../../support/clock.ts';
import { FakeAdapters, FakeBroker, log, sourcesOn, stateFor } from '../fakes.ts';

describe("the scaler's leader", () => {
  const tick = useFakeClock(() => leader.stop());
  const ref = { name: 'orders' };
  let specs, catalog, metrics, broker, leader;

  beforeEach(() => {
    specs = new Map();
    catalog = {
      changes$: new Subject(),
      keys: () => [...specs.keys()],
      get: (key) => specs.get(key),
      keyFor: ({ name }) => name,
      isTooNew: async () => false,
    };
    metrics = new ScalerMetrics(new Registry());
    broker = new FakeBroker();
    leader = new Leader({ catalog, sources: sourcesOn(new FakeAdapters()), metrics, log });
  });

  function set(key, spec) {
    if (spec) specs.set(key, spec);
    else specs.delete(key);
    catalog.changes$.next(key);
    return tick();
  }

  function collect(observable) {
    const seen = [];
    const subscription = observable.subscribe((value) => seen.push(value));
    return Object.assign(seen, { close: () => subscription.unsubscribe() });
  }

  it('pushes on a stream that was opened before its target was known', async () => {
    const pushes = collect(leader.wakes(ref));
    broker.publish();
    await set('orders', stateFor(broker));
    expect(pushes).to.have.length(1);
    expect(collect(leader.reports$)[0].changed[0].kedaHeard).to.equal(true);
  });

  it('pushes a pending wake on each new stream, and on no other target', async () => {
    broker.publish();
    await set('orders', stateFor(broker));
    expect(collect(leader.wakes(ref))).to.have.length(1);
    expect(collect(leader.wakes({ name: 'other' }))).to.have.length(0);
  });

  it('streams a snapshot, changes, removals and heartbeats', async () => {
    await set('orders', stateFor(broker, { replicas: 1 }));
    const updates = collect(leader.reports$);
    await leader.isActive(ref);
    await set('orders', undefined);
    await tick(heartbeatMs);
    expect(updates.map(({ changed, removed }) => [changed.map((one) => one.kedaHeard), removed])).to.eql([
      [[false], []],
      [[true], []],
      [[], ['uid-1']],
      [[], []],
    ]);
  });

  it('calls KEDA silent after a minute with no call and no stream', async () => {
    const updates = collect(leader.reports$);
    const stream = collect(leader.wakes(ref));
    await tick(2 * kedaSilentAfterMs);
    expect(updates.some(({ kedaSilent }) => kedaSilent)).to.equal(false);
    stream.close();
    await tick(heartbeatMs);
    expect(updates.at(-1).kedaSilent).to.equal(true);
  });

  it('starts afresh, counters included, for a new source of the same name', async () => {
    broker.publish();
    await set('orders', stateFor(broker));
    expect([...metrics.exposition()].join('')).to.match(/wakes_total.*name="orders"\} 1/);
    await set('orders', stateFor(new FakeBroker(), { uid: 'uid-2' }));
    expect([broker.releases, await leader.isActive(ref)]).to.eql([1, false]);
    expect([...metrics.exposition()].join('')).to.match(/wakes_total.*name="orders"\} 0/);
    await set('orders', undefined);
    expect([...metrics.exposition()].join('')).not.to.contain('name="orders"');
  });

  it('keeps a target that throws from the others', async () => {
    const create = () => expect.fail('broken');
    await set('broken', stateFor(broker, { uid: 'uid-2', scaling: { create } }));
    broker.publish();
    await set('orders', stateFor(broker));
    expect(await leader.isActive(ref)).to.equal(true);
  });
});
