// What a sampler and a probe share: the sources of a target, and what a reading says besides its numbers.
import type { Reason } from '../metrics/reasons.js';
import type { CounterGroup } from './perf.js';

/** Where JavaScript leaves values for a source to pick up. */
export type PostboxHandle = { readonly brand: 'PostboxHandle' };

/** The cgroup to read for each kind of statistic. `members` is where processes and threads are counted. */
export type CgroupSources = {
  readonly [Source in 'cpuacct' | 'cpu' | 'memory' | 'io' | 'pids' | 'members' | 'unified']?: {
    readonly path: string;
    readonly version: 1 | 2;
    readonly hierarchy: string;
  };
};

export interface TreeRoot {
  readonly pid: number;
  readonly descendants: boolean;
  readonly rootIsLauncher: boolean;
  /** Its events are then counted from its next exec. */
  readonly isBeforeExec?: boolean;
}

/** How many columns a target has, and for each family of its children the names of their metrics. */
export interface RowLayout {
  readonly columns: number;
  readonly families: readonly {
    readonly family: string;
    readonly metrics: readonly string[];
    /** The metrics that are kept absent, because gVisor invents them. */
    readonly placeholders?: readonly string[];
  }[];
}

/** Metrics by name, and the column that each goes to. */
export interface MetricColumns {
  readonly metrics: readonly string[];
  readonly columns: readonly number[];
}

/** From `firstColumn`, each event has two columns: its total and its coverage. */
interface EventColumns {
  readonly groups: readonly CounterGroup[];
  readonly countsPerUnit: readonly number[];
  readonly firstColumn: number;
}

/** A target's sources are read in order, and it ends when any of them does. */
export type SourceSpec =
  | ({ kind: 'process'; bpfFromProcesses?: number } & TreeRoot & MetricColumns)
  | { kind: 'pid'; pid: number }
  | ({ kind: 'cgroup'; cgroups: CgroupSources; directory: string; keepsFiles: boolean } & MetricColumns)
  | ({ kind: 'host' } & MetricColumns)
  /** The network namespace of `pid`, of the processes in the first of these files to list any, or of the host. */
  | ({ kind: 'network'; pid?: number; pidLists: readonly string[] } & MetricColumns)
  | { kind: 'posted'; postbox: PostboxHandle; columns: readonly number[] }
  | ({ kind: 'perf' } & (TreeRoot | { cgroup: string }) & EventColumns);

export interface TargetStatus {
  /** By column, why it was last absent. After the columns, why each family last could not be listed. */
  readonly absences: readonly (Reason | undefined)[];
  /** Empty unless the kernel names the target. */
  readonly name: string;
  readonly userModeOnly: boolean;
  readonly usesBpf: boolean;
}
