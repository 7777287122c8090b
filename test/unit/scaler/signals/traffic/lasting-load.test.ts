import { expect } from 'chai';
import { isSlowWork, sustainedMs, Trough } from '../../../../../pkg/scaler/signals/traffic/lasting-load.ts';
import { useFakeClock } from '../../../../support/clock.ts';

describe('open requests are worth more pods', () => {
  for (const [title, facts, slow] of [
    ['when an app that has never answered is starting', { held: 60, coldBurst: true }, true],
    ['but not when they have trickled in meanwhile', { held: 60, coldBurst: false }, false],
    ['when they have been slow before', { held: 60, durationMs: 2000 }, true],
    ['but not when they have been quick', { open: 600, held: 600, durationMs: 1 }, false],
    ['nor after one slow first answer', { open: 600, held: 600, durationMs: 80 }, false],
    ['nor when few are left for the second round', { open: 20, held: 5, durationMs: 250 }, false],
    ['when a pod that was quick does not answer', { held: 45, ageMs: 300, durationMs: 1 }, true],
    ['but not at once', { held: 45, ageMs: 100 }, false],
    [
      'nor when the pod has them all and may be nearly done',
      { open: 600, held: 0, ageMs: 300, durationMs: 1 },
      false,
    ],
    [
      'nor in the first moments of a pod',
      { open: 600, held: 500, ageMs: 1500, durationMs: 1, justStarted: true },
      false,
    ],
    ['nor on the word of an old interceptor', { held: undefined }, false],
  ]) {
    it(title, () => expect(isSlowWork({ open: 60, ageMs: 0, capacity: 10, ...facts })).to.equal(slow));
  }
});

describe('a trough', () => {
  const tick = useFakeClock();

  it('is the least of the last seconds', async () => {
    const [trough, seen] = [new Trough(), []];
    for (const count of [50, 30, 60, 70, 80, 5]) {
      trough.note(count);
      await tick(sustainedMs / 2);
      seen.push(trough.read());
    }
    expect(seen).to.eql([0, 30, 30, 60, 70, 5]);
  });
});
