import { loadAddon } from './addon.js';
import { requireOwnProc } from './proc.js';

/** One process by itself. */
export interface ProcessRecord {
  readonly pid: number;
  /** If not 0, it could not be read and the rest means nothing. */
  readonly errno: number;
  readonly parentPid: number;
  /** When it was read, on the monotonic clock. */
  readonly timeSeconds: number;
  /** Since boot, in the kernel's ticks. With the pid, it identifies the process. */
  readonly startSeconds: number;
  readonly ageSeconds: number;
  readonly cpuSeconds: number;
  readonly rssBytes: number;
}

/** No call keeps the process alive. */
interface ProcessTableBinding {
  readProcesses(pids: readonly number[]): Promise<Float64Array>;
}

function binding(): ProcessTableBinding {
  const addon = loadAddon<ProcessTableBinding>();
  requireOwnProc();
  return addon;
}

function unpack(numbers: Float64Array): ProcessRecord[] {
  const records: ProcessRecord[] = [];
  let taken = 0;
  const next = () => numbers[taken++] as number;
  while (taken < numbers.length) {
    records.push({
      pid: next(),
      errno: next(),
      parentPid: next(),
      timeSeconds: next(),
      startSeconds: next(),
      ageSeconds: next(),
      cpuSeconds: next(),
      rssBytes: next(),
    });
  }
  return records;
}

/** A record for each pid, in order. It can hang, so give it a deadline. */
export const readProcesses = (pids: readonly number[]) => binding().readProcesses(pids).then(unpack);
