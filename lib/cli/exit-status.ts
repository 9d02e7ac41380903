import { signalNumber } from '../common/signals.js';
import type { RunResult } from '../containers/run-result.js';

const EXIT_TIME_LIMIT = 124;
export const EXIT_OUR_FAILURE = 125;

export function exitStatusOf({ limitation, signal, exitCode }: RunResult): number {
  if (limitation === 'timeout' || limitation === 'cpu-time') return EXIT_TIME_LIMIT;
  if (signal) return 128 + signalNumber(signal);
  // The OOM killer took a child, and the first process exited well before the container was ended.
  if (limitation === 'memory' && exitCode === 0) return 128 + signalNumber('SIGKILL');
  return exitCode ?? EXIT_OUR_FAILURE;
}
