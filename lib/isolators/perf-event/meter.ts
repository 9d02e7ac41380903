import { withDeadline } from '../../common/deadline.js';
import type { Reason } from '../../metrics/reasons.js';
import type { Usage } from '../../metrics/usage.js';
import type { CounterTarget } from '../../native/perf.js';
import type { Counters, PerfReading } from '../../perf/counters.js';
import type { EventSet } from '../../perf/event-set.js';

/** Counts for one container. */
export interface Meter {
  usage(): Usage | Promise<Usage>;
  /** Can hang, so give it a deadline. */
  close(): Promise<void>;
}

export function toUsage(
  { perf, unavailable, durationSeconds, method }: PerfReading,
  timestamp: number,
): Usage {
  return {
    perf,
    perfWindow: { timestamp, durationSeconds },
    method: method ? { perf: method } : {},
    unavailable,
  };
}

/** Stands in where no counter could be opened. */
export function failedMeter(events: EventSet, reason: Reason): Meter {
  return { usage: () => ({ unavailable: events.allUnavailable(reason) }), close: async () => {} };
}

/** Counters that open too late are closed again. */
export async function openInTime(
  events: EventSet,
  target: CounterTarget,
  deadlineMs: number,
): Promise<Counters> {
  const opening = events.open(target);
  try {
    return await withDeadline(opening, deadlineMs, 'opening perf counters');
  } catch (error) {
    opening.then((late) => late.close()).catch(() => {});
    throw error;
  }
}
