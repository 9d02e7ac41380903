import type { Counters } from '../../perf/counters.js';
import type { EventSet } from '../../perf/event-set.js';

/** Where a container's windows get their counters. */
export interface WindowSource {
  /** How many windows may be stuck in the kernel before no more are tried. It bounds threads and descriptors. */
  readonly mostStuck: number;
  begin(): Promise<Counters>;
  end(counters: Counters): Promise<void>;
  close(): Promise<void>;
}

/** Holds nothing between windows. Each has fresh counters, so one that hangs need not stop the next. */
export function cgroupWindows(events: EventSet, cgroup: string): WindowSource {
  return {
    mostStuck: 2,
    begin: () => events.open({ cgroup }),
    end: (counters) => counters.close(),
    close: async () => {},
  };
}

/** Inherited counters would lose the descendants if reopened, so a window is the difference of two reads. */
export function taskWindows(counters: Counters): WindowSource {
  return {
    mostStuck: 1,
    begin: () => counters.restart().then(() => counters),
    end: async () => {},
    close: () => counters.close(),
  };
}
