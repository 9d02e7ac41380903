import { withDeadline } from '../common/deadline.js';
import { gapOf, type Reason } from '../metrics/reasons.js';
import type { CounterTarget } from '../native/perf.js';
import { type EventCatalog, machineCatalog } from './catalog.js';
import { whyFailed } from './reasons.js';
import { paranoidLevel, readText } from './sysfs.js';

const PROBE_DEADLINE_MS = 10_000;

export type PerfAbility =
  | { readonly available: true }
  | { readonly available: false; readonly reason: string; readonly fix?: string };

export interface PerfProbe {
  /** `kernel.perf_event_paranoid`, where the kernel has it. */
  readonly paranoid: number | undefined;
  readonly software: PerfAbility;
  readonly hardware: PerfAbility;
  readonly kernelMode: PerfAbility;
  readonly cgroup: PerfAbility;
  readonly tracepoints: PerfAbility;
}

/** Opens one event, and gives the reason if that does not work. Give it a deadline. */
export async function whyUncountable(
  catalog: EventCatalog,
  event: string,
  target: CounterTarget,
): Promise<Reason | undefined> {
  const counters = await catalog.find(event).open(target);
  await counters.close();
  return counters.events[0]?.unavailable;
}

/** The controller is on the v2 hierarchy unless a v1 one has taken it. */
export function findPerfHierarchy(): string | undefined {
  const mounts = readText('/proc/self/mounts') ?? '';
  return (/^\S+ (\S+) cgroup \S*\bperf_event\b/m.exec(mounts) ?? /^\S+ (\S+) cgroup2 /m.exec(mounts))?.[1];
}

const gap = (reason: Reason): PerfAbility => ({ available: false, ...gapOf(reason) });

/** What can be counted here, found by opening an event of each kind. */
export async function probePerf(catalog = machineCatalog): Promise<PerfProbe> {
  // Counters that wait for an exec never start, so they cost this process nothing.
  const self = { tasks: [process.pid], startOnExec: true };
  const probe = async (event: string, target: CounterTarget = self): Promise<PerfAbility> => {
    const attempt = whyUncountable(catalog, event, target);
    const reason = await withDeadline(attempt, PROBE_DEADLINE_MS, `opening ${event}`).catch(whyFailed);
    return reason === undefined ? { available: true } : gap(reason);
  };
  const cgroup = findPerfHierarchy();
  return {
    paranoid: paranoidLevel(),
    software: await probe('task-clock'),
    hardware: await probe('instructions'),
    kernelMode: await probe('page-faults:k'),
    cgroup: cgroup === undefined ? gap({ kind: 'no-perf-hierarchy' }) : await probe('cpu-clock', { cgroup }),
    tracepoints: await probe('sched:sched_switch'),
  };
}
