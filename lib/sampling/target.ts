import type { Cgroups } from '../cgroup/cgroups.js';
import type { ChildKind } from '../metrics/table.js';

/** A workload as the one who started it knows it. Metrics come from its cgroups, or else from its tree. */
export interface WorkloadTarget {
  readonly name: string;
  readonly cgroups?: Cgroups;
  /** The root of its process tree. The workload ends with this process. */
  readonly pid?: number;
  /** @internal The root is our subreaper: leave out what it uses itself, and count what it has reaped. */
  readonly rootIsLauncher?: boolean;
  /** @internal Its first process is held before exec. Events are then counted from the exec, as `run` counts them. */
  readonly isBeforeExec?: boolean;
}

/** What to watch. A cgroup is a directory, or a path as /proc/PID/cgroup shows it. A GPU is an index or a UUID. */
export type TargetSpec =
  | { readonly pid: number; readonly descendants?: boolean }
  | { readonly cgroup: string }
  | { readonly cgroupsUnder: string }
  | { readonly host: true }
  | { readonly gpu: number | string }
  | { readonly target: WorkloadTarget };

/** One thing that is being watched. The monitor keeps this object up to date. */
export interface Target {
  /** Its value in a batch's `targetIds`. One monitor never uses an id twice. */
  readonly id: number;
  readonly kind: 'tree' | 'process' | 'cgroup' | 'host' | 'container' | 'gpu' | ChildKind;
  /** Only for a child, such as one CPU of the host or one thread of a tree: the id of the target that has it. */
  readonly parent?: number;
  /** A process's name, a cgroup's path, the host's name, a container's id or a child's name. This is users' text. */
  readonly name: string;
  /** That of a thread is the thread's own id. */
  readonly pid?: number;
  /** How each part is read, as in `{ cpu: 'cgroup-v2' }`. */
  readonly method: Readonly<Record<string, string>>;
  /** By column: why it was last absent. */
  readonly unavailable: Readonly<Record<string, string>>;
}

/** A target as the monitor that keeps it up to date sees it. */
export interface OwnTarget extends Target {
  name: string;
  readonly method: Record<string, string>;
  readonly unavailable: Record<string, string>;
}

/** Returns whether that changed it. */
export function updateField<Key extends string>(
  fields: Record<Key, string>,
  key: Key,
  value: string,
): boolean {
  if (fields[key] === value) return false;
  fields[key] = value;
  return true;
}
