import type { Reason } from '../metrics/reasons.js';
import { loadAddon } from './addon.js';
import { requireOwnProc } from './proc.js';

export type ProcessWatchHandle = { readonly brand: 'ProcessWatchHandle' };

/** Why a feed of the kernel's events could not be used. `what` is the call or the file that failed. */
export interface FeedFailure {
  readonly code: string;
  readonly what: string;
}

/** lib/sampling/process-batch.ts unpacks it. */
export interface PackedProcesses {
  readonly timeSeconds: number;
  readonly rows: Float64Array;
  /** For each row: its name, its arguments with a zero after each, and its user's name. */
  readonly texts: readonly (string | undefined)[];
  readonly spans: Float64Array;
  readonly lostRecords: number;
  readonly failure?: Reason;
}

/** No call keeps the process alive, and those that give a promise can hang. */
interface ProcessWatchBinding {
  createProcessWatch(options: {
    /** The root of a tree, or 0. With no cgroup either, the host is watched. */
    pid: number;
    rootIsLauncher: boolean;
    cgroup: string;
    feeds: readonly string[];
    intervalNs: number;
    firstIntervalNs: number;
    epochNs: bigint;
    readsArguments: boolean;
    readsPeaks: boolean;
    isThrifty: boolean;
  }): ProcessWatchHandle;
  /** Gives the failures of the first feeds. The next one is in use, or with none left, polling. */
  openProcessWatch(watch: ProcessWatchHandle): Promise<FeedFailure[]>;
  readProcessWatch(watch: ProcessWatchHandle): Promise<void>;
  finishProcessWatch(watch: ProcessWatchHandle): Promise<void>;
  peakOfProcesses(watch: ProcessWatchHandle): number;
  takeProcesses(watch: ProcessWatchHandle): PackedProcesses;
}

export function processWatchBinding(): ProcessWatchBinding {
  const addon = loadAddon<ProcessWatchBinding>();
  requireOwnProc();
  return addon;
}
