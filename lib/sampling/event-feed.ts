import { hasOwnProc } from '../common/process-identity.js';
import { describeReason, type Reason } from '../metrics/reasons.js';
import type { PerfEvent } from '../perf/event.js';
import type { EventSet } from '../perf/event-set.js';
import type { Feed } from './feed.js';
import type { Subject } from './subject.js';

export const columnNameOf = ({ name }: PerfEvent) => `perf.${name}`;

function whyNoScope({ kind, process }: Subject): Reason {
  if (kind === 'host') return { kind: 'no-events-for-host' };
  return { kind: process ? 'foreign-proc' : 'no-perf-controller' };
}

/** Counts on the subject's cgroup if it has one, and otherwise on its threads and all that they start. */
export function feedEvents(feed: Feed, subject: Subject, set: EventSet, firstColumn: number): void {
  const cgroup = subject.cgroups?.perf_event?.path;
  const scope = cgroup ? { cgroup } : hasOwnProc() && subject.process;
  const onCgroup = cgroup !== undefined;
  set.events.forEach((event, index) => {
    const name = columnNameOf(event);
    const describe = (reason: Reason) => describeReason(set.diagnose(reason, event, onCgroup));
    if (scope && !event.unavailable) feed.filled.set(firstColumn + 2 * index, { name, describe });
    else feed.unavailable[name] = describeReason(event.unavailable ?? whyNoScope(subject));
  });
  if (!scope || set.events.every((event) => event.unavailable)) return;
  feed.method.perf = onCgroup ? 'cgroup' : 'per-task';
  const countsPerUnit = set.events.map(({ measure }) => 1 / (measure?.scale ?? 1));
  feed.sources.push({ kind: 'perf', ...scope, groups: set.plan(onCgroup), countsPerUnit, firstColumn });
}
