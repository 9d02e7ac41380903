import { readdirSync } from 'node:fs';
import { codeOf, IsometerError } from '../common/errors.js';
import { hasOwnProc } from '../common/process-identity.js';
import { describeReason } from '../metrics/reasons.js';
import { perfBinding } from '../native/perf.js';
import type { Counters } from './counters.js';
import type { EventSet } from './event-set.js';

const ATTEMPTS = 20;

const listThreads = () => readdirSync('/proc/self/task').map(Number);

export function openOnCallingThread(events: EventSet): Promise<Counters> {
  return events.open({ tasks: [perfBinding().callingThread()], startOnExec: false, follows: 'nothing' });
}

/** A thread that starts meanwhile may or may not have inherited counters, so then it begins again. */
export async function openOnAllThreads(events: EventSet): Promise<Counters> {
  if (!hasOwnProc()) {
    throw new IsometerError(
      'MONITOR_FAILED',
      `cannot list the threads to count: ${describeReason({ kind: 'foreign-proc' })}`,
    );
  }
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const tasks = listThreads();
    try {
      const opened = await events.open({ tasks, startOnExec: false, follows: 'threads' });
      if (listThreads().every((thread) => tasks.includes(thread))) return opened;
      await opened.close();
    } catch (error) {
      if (codeOf(error) !== 'ESRCH') throw error;
    }
  }
  throw new IsometerError(
    'MONITOR_FAILED',
    'threads kept starting and ending while the counters were being opened. Call counters() at a quieter moment.',
  );
}
