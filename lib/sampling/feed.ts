import { hasOwnProc } from '../common/process-identity.js';
import type { Methods } from '../metrics/method.js';
import { describeReason, type Reason } from '../metrics/reasons.js';
import type { SourceSpec } from '../native/source.js';
import type { PerfEvent } from '../perf/event.js';
import type { EventSet } from '../perf/event-set.js';
import { type ColumnPlan, describeAbsence } from './plan.js';
import type { Subject } from './subject.js';

/** How one target's columns are filled on one schedule: by the plan's sources, and by those of GPUs and events. */
export interface Feed {
  readonly sources: SourceSpec[];
  /** By part, as in a `Usage`. */
  readonly method: Methods;
  /** By name, the columns and families that no source fills. */
  readonly unavailable: Record<string, string>;
  /** By their index in a status, those that one does, and how to word the reasons that it gives. */
  readonly filled: Map<number, { name: string; describe(reason: Reason): string }>;
  /** For each of the schedule's families, the columns of its children. */
  readonly families: readonly (readonly ColumnPlan[])[];
  /** Called once the target has ended. */
  release?: () => void;
}

export function noteColumn(
  feed: Feed,
  index: number,
  name: string,
  column: ColumnPlan,
  absence?: Reason,
): void {
  if (absence) feed.unavailable[name] = describeAbsence(column, absence);
  else feed.filled.set(index, { name, describe: (reason) => describeAbsence(column, reason) });
}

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
