// The process table: a row for each process, and what each used over time. docs/processes.md explains the fields.

/** How processes were found: by BPF, by perf's records of forks and exits, or by reading /proc on ticks. */
export type ProcessTableMethod = 'bpf' | 'perf' | 'polling';

/** One process. Its figures are its own, without its children's. */
export interface ProcessRow {
  /** Names it within one table, where a pid can be used twice. */
  id: number;
  /** The row of the process that started it, if that has one. */
  parentId?: number;
  pid: number;
  parentPid: number;
  /** As the kernel has it, in 15 bytes at most. This and `argv` are users' text. */
  name: string;
  /** After its last exec. One that never called exec has its parent's, or the title that it gave itself. */
  argv?: string[];
  /** Set if `argv` was cut at 16 KiB. */
  argvTruncated?: true;
  /** The effective user. */
  uid?: number;
  user?: string;
  /** Since the run or the recording began. It is negative for a process that is older. */
  startSeconds: number;
  /** Absent while it lives. */
  endSeconds?: number;
  /** Both are absent while it lives, or if its status is unknown. Otherwise one of them is null. */
  exitCode?: number | null;
  signal?: string | null;
  cpuSeconds?: number;
  peakRssBytes?: number;
  readBytes?: number;
  writeBytes?: number;
  /** The figures that were last read before it ended, and so may be too low. */
  atLeast?: readonly ('cpuSeconds' | 'peakRssBytes' | 'readBytes' | 'writeBytes')[];
  /** Why each absent field is absent. `exitCode` speaks for `signal` too. */
  unavailable?: Readonly<Record<string, string>>;
}

/**
 * What one process used in a span of time. Amounts are gains, so they add up. A process that did nothing has no
 * span, and holds the memory that it last did. NaN is an absent value.
 */
export interface ProcessSpan {
  /** Its row's. */
  readonly id: number;
  /** The two are equal, and nothing is gained, in the first span of a process that is older than the watch. */
  readonly fromSeconds: number;
  readonly toSeconds: number;
  readonly cpuSeconds: number;
  readonly readBytes: number;
  readonly writeBytes: number;
  /**
   * What the kernel says that its reaped descendants used, beyond what their rows account for. A gain is negative
   * when a row comes late and explains an earlier one.
   */
  readonly unseenCpuSeconds: number;
  readonly unseenReadBytes: number;
  readonly unseenWriteBytes: number;
  /** The rest are as of `toSeconds`. A process that has ended has no memory, and 0 threads. */
  readonly rssBytes: number;
  readonly threads: number;
  /** An older process has the same address space, as the parent has after vfork. A sum should count it once. */
  readonly sharesMemory: boolean;
  /** Its parent's row now, or 0 if that has none. It differs from the row's `parentId` once it is an orphan. */
  readonly parentId: number;
  /** It has been reaped, or has left the cgroup. A zombie has not. */
  readonly isGone: boolean;
}

/** What has happened since the last batch. */
export interface ProcessBatch {
  /** When it was read. */
  readonly timeSeconds: number;
  /**
   * A row comes when its process is first seen, after its parent's, and again whenever its name, arguments or user
   * change. It comes for the last time with `endSeconds`, in the batch of its last span, or when the watch closes.
   * Each replaces the earlier one with its id. Its figures are totals over its life so far.
   */
  readonly rows: readonly ProcessRow[];
  /** In order of time for each process. */
  readonly spans: readonly ProcessSpan[];
  /** Kernel records that were lost since the last batch. Some processes may then have no row. */
  readonly lostRecords: number;
  /** Why a reading since the last batch was not whole, if one was not. */
  readonly failure?: string;
}

/** A whole table, as summaries, pages and traces take it. */
export interface ProcessTable {
  readonly method: ProcessTableMethod;
  /** Why the better methods were not used, in one sentence. */
  readonly fallbackReason?: string;
  /** The latest of each, in order of id. A parent comes before its children. */
  readonly rows: readonly ProcessRow[];
  /** In order of time for each process. Neighbours may have been merged. */
  readonly spans: readonly ProcessSpan[];
  readonly lostRecords: number;
  /** CPU time that no row accounts for. */
  readonly unaccountedCpuSeconds?: number;
}
