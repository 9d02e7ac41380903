import { constants } from 'node:os';
import { type Absence, codeOfAbsence } from '../native/reading.js';
import type { PerfEvent } from '../perf/event.js';
import type { EventSet } from '../perf/event-set.js';
import { NEVER_COUNTED, TOO_FEW_DESCRIPTORS } from '../perf/reasons.js';
import type { Feed } from './feed.js';
import type { Subject } from './subject.js';

export const columnNameOf = ({ name }: PerfEvent) => `perf.${name}`;

function describeCountingFailure(absence: Absence): string {
  if (absence.errno === 0) return NEVER_COUNTED;
  if (absence.errno === constants.errno.EMFILE) return TOO_FEW_DESCRIPTORS;
  if (absence.errno === constants.errno.ENXIO)
    return 'a CPU went offline or came online: add the target again';
  if (absence.errno === constants.errno.ESRCH) return 'its threads ended before they could be counted';
  return `cannot count it: ${codeOfAbsence(absence)}`;
}

/** Counts on the subject's cgroup if it has one, and otherwise on its threads and all that they start. */
export function feedEvents(feed: Feed, subject: Subject, set: EventSet, firstColumn: number): void {
  const cgroup = subject.cgroups?.perf_event?.path;
  const scope = cgroup ? { cgroup } : subject.process;
  const onCgroup = cgroup !== undefined;
  const noScope =
    subject.kind === 'host'
      ? 'events are counted for cgroups and processes, not for the host'
      : 'the cgroup has no perf_event controller';
  set.events.forEach((event, index) => {
    const name = columnNameOf(event);
    const describe = (absence: Absence) =>
      absence.file === 'perf_event_open'
        ? set.whyNotOpened(absence.errno, event, onCgroup)
        : describeCountingFailure(absence);
    if (scope && !event.unavailable) feed.filled.set(firstColumn + 2 * index, { name, describe });
    else feed.unavailable[name] = event.unavailable ?? noScope;
  });
  if (!scope || set.events.every((event) => event.unavailable)) return;
  feed.method.perf = onCgroup ? 'cgroup' : 'per-task';
  const countsPerUnit = set.events.map(({ measure }) => 1 / (measure?.scale ?? 1));
  feed.sources.push({ kind: 'perf', ...scope, groups: set.plan(onCgroup), countsPerUnit, firstColumn });
}
