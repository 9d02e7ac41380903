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
  /** Of the children that it has waited for. */
  readonly reapedCpuSeconds: number;
  readonly rssBytes: number;
  /** An older process has the same address space, as the parent has after vfork. A sum should count it once. */
  readonly sharesMemory: boolean;
  /** A zombie has none. */
  readonly threads: number;
  /** With those of reaped children. NaN if they cannot be read, and 0 from `readProcesses`. */
  readonly readBytes: number;
  readonly writeBytes: number;
  readonly name: string;
}

interface PackedRecords {
  readonly numbers: Float64Array;
  /** Each ends in a zero. */
  readonly names: string;
}

type ProcessTableHandle = { readonly brand: 'ProcessTableHandle' };

/** No call keeps the process alive. */
interface ProcessTableBinding {
  readProcesses(pids: readonly number[]): Promise<PackedRecords>;
  openProcessTable(): ProcessTableHandle;
  readProcessTable(table: ProcessTableHandle): Promise<PackedRecords>;
}

function binding(): ProcessTableBinding {
  const addon = loadAddon<ProcessTableBinding>();
  requireOwnProc();
  return addon;
}

function unpack({ numbers, names }: PackedRecords): ProcessRecord[] {
  let taken = 0;
  const next = () => numbers[taken++] ?? Number.NaN;
  return names
    .split('\0')
    .slice(0, -1)
    .map((name) => ({
      pid: next(),
      errno: next(),
      parentPid: next(),
      timeSeconds: next(),
      startSeconds: next(),
      ageSeconds: next(),
      cpuSeconds: next(),
      reapedCpuSeconds: next(),
      rssBytes: next(),
      sharesMemory: next() === 1,
      threads: next(),
      readBytes: next(),
      writeBytes: next(),
      name,
    }));
}

/** A record for each pid, in order. It can hang, so give it a deadline. */
export const readProcesses = (pids: readonly number[]) => binding().readProcesses(pids).then(unpack);

/** Gives a function that reads every visible process. Call it once at a time, under a deadline. */
export function openProcessTable(): () => Promise<ProcessRecord[]> {
  const handle = binding().openProcessTable();
  return () => binding().readProcessTable(handle).then(unpack);
}
