/** How a container's peak resident memory is found. */
export type PeakRssPlan =
  /** The sum over its processes is sampled. */
  | {
      readonly method: 'sampled-rss';
      readonly intervalMs: number | 'adaptive';
      /** While this gives a peak, something else is sampling the same sum. NaN means that its samples failed. */
      readonly peakElsewhere?: () => number | undefined;
    }
  /** The kernel's peak of its largest process is taken at the end, so nothing runs beside the workload. */
  | { readonly method: 'largest-process' };

/** What is measured of a container, and what it is made ready for. It pays for nothing else. */
export interface Plan {
  /** `totals` are CPU time, peak memory, I/O and counters. The result of `run` also has pressure, and a benchmark's does not. */
  readonly figures: 'all' | 'totals' | 'totals-and-pressure';
  readonly peakRss?: PeakRssPlan;
  /** Counters on a cgroup also cover processes that join it, and can be reopened by a later owner. */
  readonly events: 'per-task' | 'cgroup';
  /**
   * The limits that its cgroups hold. With `none`, no isolator writes to them. With `fixed` it gets a controller
   * only where a limit needs one. With `resizable` it gets all, so that an update can set any limit.
   */
  readonly cgroupLimits: 'none' | 'fixed' | 'resizable';
  /** The command runs as the caller's own child would: in its session, and with its access to GPUs. */
  readonly foreground: boolean;
}

/** The plan of a containerizer's container. Its resident memory is sampled only if it names an interval. */
export function containerPlan(sampleIntervalMs?: number): Plan {
  return {
    figures: 'all',
    peakRss: sampleIntervalMs ? { method: 'sampled-rss', intervalMs: sampleIntervalMs } : undefined,
    events: 'cgroup',
    cgroupLimits: 'resizable',
    foreground: false,
  };
}

/** The plan of one command that `run` or `bench` waits for. */
export function runPlan(peakRss: PeakRssPlan, hasCgroupLimits: boolean, hasPressure: boolean): Plan {
  return {
    figures: hasPressure ? 'totals-and-pressure' : 'totals',
    peakRss,
    events: 'per-task',
    cgroupLimits: hasCgroupLimits ? 'fixed' : 'none',
    foreground: true,
  };
}

/** The part of a `ContainerInfo` that a plan decides. Users' isolators see the plan only as `oneShot`. */
export const planned = (plan: Plan) => ({ plan, oneShot: plan.foreground });
