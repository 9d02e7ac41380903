import { IsometerError } from '../common/errors.js';
import { hasOwnProc } from '../common/process-identity.js';
import { describeReason } from '../metrics/reasons.js';

/** Refuses to go on where /proc/PID would be some other process, or none. */
export function requireOwnProc(): void {
  if (!hasOwnProc()) throw new IsometerError('PROCESS_UNREADABLE', describeReason({ kind: 'foreign-proc' }));
}
