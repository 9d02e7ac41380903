// Rankings of rows. They take a table's rows, or those that `useWithin` gives for a range.
import type { ProcessRow } from '../metrics/process-table.js';

const LONGEST_NAME = 15;

export const baseName = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

/** The kernel's name for a process, which for a script is the script's. Its arguments complete one that was cut. */
export function programOf({ name, argv = [] }: Pick<ProcessRow, 'name' | 'argv'>): string {
  if (name.length < LONGEST_NAME) return name;
  const words = argv.slice(0, 3).map(baseName);
  return words.find((word) => word.startsWith(name) && !word.includes(' ')) ?? name;
}

const dearerFirst = (one: { cpuSeconds?: number }, other: { cpuSeconds?: number }) =>
  (other.cpuSeconds ?? -1) - (one.cpuSeconds ?? -1);

/** The processes that used the most CPU time, dearest first. */
export function dearestSteps(rows: readonly ProcessRow[], count: number): ProcessRow[] {
  return rows
    .filter(({ cpuSeconds = 0 }) => cpuSeconds > 0)
    .sort(dearerFirst)
    .slice(0, count);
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

export type ProcessFigure = (typeof FIGURES)[number];
const FIGURES = ['cpuSeconds', 'peakRssBytes', 'readBytes', 'writeBytes'] as const;

/** Dearest first. */
export function totalsByProgram(rows: readonly ProcessRow[]): ProgramTotal[] {
  const totals = new Map<string, ProgramTotal>();
  for (const row of rows) {
    const program = programOf(row);
    const total = totals.get(program) ?? { program, processes: 0, atLeast: new Set() };
    totals.set(program, total);
    total.processes++;
    for (const figure of FIGURES) {
      const value = row[figure];
      if (value === undefined || row.atLeast?.includes(figure)) total.atLeast.add(figure);
      if (value === undefined) continue;
      const before = total[figure] ?? 0;
      total[figure] = figure === 'peakRssBytes' ? Math.max(before, value) : before + value;
    }
  }
  return [...totals.values()].sort(
    (one, other) => dearerFirst(one, other) || other.processes - one.processes,
  );
}
