import { expect } from 'chai';
import { Subject } from 'rxjs';
import { Base } from '../../../../pkg/base/base.ts';
import { ScalerWatch } from '../../../../pkg/base/reports/scaler-watch.ts';

const metadata = { namespace: 'shop', name: 'orders', uid: 'one' };
const scaledObject = { metadata, spec: {}, status: { conditions: [{ type: 'Ready', status: 'True' }] } };

/** `ScalerReady` of an object that was Ready, when no pass has stored a verdict on any of `reports`. */
function verdictAfter(reports, uid = metadata.uid) {
  const [changes$, targets] = [new Subject(), new Map()];
  const watch = new ScalerWatch({ view: () => ({ reachable: true, targets }), changes$ }, 'Source');
  watch.triggers$.subscribe();
  for (const fields of reports) {
    const report = { kind: 'Source', ...metadata, wakeUnanswered: false, kedaHeard: false, ...fields };
    targets.set(report.uid, report);
    changes$.next(report);
  }
  let state = { status: 'True' };
  const conditions = { get: () => state, mark: (_type, next) => (state = next) };
  new Base(watch).markScaler({ metadata: { ...metadata, uid } }, scaledObject, { conditions });
  return state.reason ?? state.status;
}

describe('a wake that KEDA has left unanswered', () => {
  const unanswered = { wakeUnanswered: true };

  it("is still held against KEDA when the controller's own wake has ended it", () => {
    expect(verdictAfter([unanswered, {}, {}])).to.equal('KedaNotResponding');
  });

  it('is forgotten once KEDA is heard, also by a new scaler', () => {
    expect(verdictAfter([unanswered, {}, { kedaHeard: true }, {}])).to.equal('True');
  });

  it('says nothing of a later object of the same name', () => {
    expect(verdictAfter([unanswered, { uid: 'two' }], 'two')).to.equal('True');
  });
});
