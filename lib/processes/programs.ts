// Rankings of rows. They take a table's rows, or those that `useWithin` gives for a range.
import { baseName } from '../common/text.js';
import type { ProcessRow } from '../metrics/process-table.js';

const LONGEST_NAME = 15;

/** The kernel's name for a process, which for a script is the script's. Its arguments complete one that was cut. */
export function programOf({ name, argv }: Pick<ProcessRow, 'name' | 'argv'>): string {
  if (name.length < LONGEST_NAME || !argv) return name;
  const words = argv.slice(0, 3).map(baseName);
  return words.find((word) => word.startsWith(name) && !word.includes(' ')) ?? name;
}

const dearerFirst = (one: { cpuSeconds?: number }, other: { cpuSeconds?: number }) =>
  (other.cpuSeconds ?? -1) - (one.cpuSeconds ?? -1);

/** The processes that used the most CPU time, dearest first. */
export function dearestSteps(rows: readonly ProcessRow[], count: number): ProcessRow[] {
  // Sorting a few at a time, and only those that beat the last of the best so far, spares sorting them all.
  let best: ProcessRow[] = [];
  let leastSeconds = 0;
  for (const row of rows) {
    if ((row.cpuSeconds ?? 0) <= leastSeconds || best.push(row) < 2 * count) continue;
    best = best.sort(dearerFirst).slice(0, count);
    leastSeconds = best.at(-1)?.cpuSeconds ?? 0;
  }
  return best.sort(dearerFirst).slice(0, count);
}

/** A figure is absent if none of the program's processes has it. */
export interface ProgramTotal {
  readonly program: string;
  processes: number;
  cpuSeconds?: number;
  /** Of its largest process. */
  peakRssBytes?: number;
  readBytes?: number;
  writeBytes?: number;
  /** The figures that some of its processes lack, or have too low. */
  readonly atLeast: Set<ProcessFigure>;
}

export type ProcessFigure = 'cpuSeconds' | 'peakRssBytes' | 'readBytes' | 'writeBytes';

/** Dearest first. */
export function totalsByProgram(rows: readonly ProcessRow[]): ProgramTotal[] {
  const totals = new Map<string, ProgramTotal>();
  for (const row of rows) {
    const program = programOf(row);
    let total = totals.get(program);
    if (!total) {
      total = { program, processes: 0, atLeast: new Set() };
      totals.set(program, total);
    }
    total.processes++;
    const { cpuSeconds, peakRssBytes, readBytes, writeBytes, atLeast } = row;
    if (atLeast) for (const figure of atLeast) total.atLeast.add(figure);
    if (cpuSeconds === undefined) total.atLeast.add('cpuSeconds');
    else total.cpuSeconds = (total.cpuSeconds ?? 0) + cpuSeconds;
    if (peakRssBytes === undefined) total.atLeast.add('peakRssBytes');
    else total.peakRssBytes = Math.max(total.peakRssBytes ?? 0, peakRssBytes);
    if (readBytes === undefined) total.atLeast.add('readBytes');
    else total.readBytes = (total.readBytes ?? 0) + readBytes;
    if (writeBytes === undefined) total.atLeast.add('writeBytes');
    else total.writeBytes = (total.writeBytes ?? 0) + writeBytes;
  }
  return [...totals.values()].sort(
    (one, other) => dearerFirst(one, other) || other.processes - one.processes,
  );
}
