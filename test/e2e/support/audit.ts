import { readFileSync, statSync } from 'node:fs';
import { ebbtideNamespace } from '../../../hack/sandbox/chart.ts';
import { auditLog } from '../../../hack/sandbox/layout.ts';

export const controllerUser = `system:serviceaccount:${ebbtideNamespace}:ebbtide-controller`;

/**
 * Starts counting at the API server, in the namespace `onlyIn` or else everywhere. `by(user)` lists the write
 * requests since, refused ones included.
 */
export function recordWrites(onlyIn?) {
  const start = statSync(auditLog).size;
  return {
    by(user) {
      const log = readFileSync(auditLog);
      if (log.length < start) throw new Error('The audit log was rotated while writes were being counted');
      // The first line may have been half written at the start, and the last may be now.
      const lines = log
        .subarray(log.lastIndexOf('\n', start - 1) + 1)
        .toString()
        .split('\n')
        .slice(0, -1);
      return lines
        .map((line) => JSON.parse(line))
        .filter((entry) => entry.user.username === user && (!onlyIn || entry.objectRef?.namespace === onlyIn))
        .map(({ verb, objectRef: { resource, subresource, namespace, name } = {}, responseStatus }) => ({
          verb,
          resource: subresource ? `${resource}/${subresource}` : resource,
          namespace,
          name,
          code: responseStatus?.code,
        }));
    },
  };
}
