// What a profile holds. docs/profiling.md explains it, and docs/recording.md has it as a file format.

/** `jit` is code that another JIT than V8's made. A `mark` is no function: it says what is missing from a stack. */
export const FRAME_KINDS = ['native', 'kernel', 'javascript', 'jit', 'mark'] as const;
export type FrameKind = (typeof FRAME_KINDS)[number];

/** The names of marks. */
export const MARKS = {
  /** The root of a stack in which a caller could not be found. */
  broken: '[broken stack]',
  /** The root of a stack that is deeper than what was copied. */
  cut: '[cut stack]',
} as const;

/** A function. Two are the same if all their fields are. The name and the file are users' text. */
export interface Frame {
  /** One that has no symbol is named by its file and its address there, as in `liblzma.so.5+0x1a2b0`. */
  readonly name: string;
  readonly kind: FrameKind;
  /** The binary, or for JavaScript the source file. */
  readonly file?: string;
  /** Only for JavaScript: where the function begins, from 1. */
  readonly line?: number;
}

/** A thread under one pair of names. After an exec or a rename it is another. */
export interface ProfiledThread {
  readonly pid: number;
  readonly tid: number;
  readonly process: string;
  readonly name: string;
  /** Only if a tree was profiled: the process at its root. */
  readonly rootPid?: number;
  /** Only if a cgroup or the host was profiled: its path as /proc/PID/cgroup showed it, where that could be read. */
  readonly cgroup?: string;
}

/** How the samples were taken. */
export interface ProfileMethod {
  /** `cpu-clock`, or what `--profile-event` named. */
  readonly event: string;
  /** What weights count: time on a CPU, or events. */
  readonly unit: 'nanoseconds' | 'count';
  /** As it was asked for. Each sample has a weight of its own, which never comes from this. */
  readonly rateHz: number;
  /** With `tasks`, each thread has a timer of its own, so what it uses after its last whole period is not sampled. */
  readonly follows: 'tasks' | 'cgroup' | 'cpus';
  /** The most of a stack that was copied. */
  readonly stackBytes: number;
  /** `kernel`: why what happens in kernel mode has no samples. */
  readonly unavailable: { readonly kernel?: string };
}

/** The tables that samples point into. Stacks form a tree, in which each is one frame called from an earlier stack. */
export interface StackTables {
  readonly frames: readonly Frame[];
  readonly threads: readonly ProfiledThread[];
  /** By stack: its innermost frame. */
  readonly leaves: ArrayLike<number>;
  /** By stack: the stack that called it, which has a lower index, or -1. */
  readonly callers: ArrayLike<number>;
}

/** The samples of about a second. It has tables of its own, so any one can be read without the others. */
export interface ProfileChunk extends StackTables {
  readonly leaves: readonly number[];
  readonly callers: readonly number[];
  readonly fromSeconds: number;
  readonly toSeconds: number;
  /** By sample: the microseconds since the one before it, or since `fromSeconds`. */
  readonly stepMicros: readonly number[];
  readonly sampleStacks: readonly number[];
  readonly sampleThreads: readonly number[];
  readonly weights: readonly number[];
  /** Records that the kernel dropped, and samples for which the output had no room. */
  readonly lost: number;
}

/** Chunks joined, with each frame, thread and stack once. Samples are in order of time. */
export interface Profile extends StackTables {
  /** By sample: when it was taken. Its weight is of what came just before. */
  readonly seconds: Float64Array;
  readonly sampleStacks: Int32Array;
  readonly sampleThreads: Int32Array;
  readonly weights: Float64Array;
}

/** The profile of a recording, or of the part that was chosen. */
export interface RecordedProfile extends Profile {
  readonly method: ProfileMethod;
  readonly fromSeconds: number;
  readonly toSeconds: number;
  readonly lost: number;
}
