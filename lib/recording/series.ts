import type { Header, RecordedColumn } from './entries.js';

/** What a report shows of a column: a gauge's level, or a counter's rate. */
export interface Series {
  readonly name: string;
  /** A rate's ends in `/s`. */
  readonly unit: string;
  readonly isRate: boolean;
  /** Its value is their sum, times `scale`. */
  readonly columns: readonly string[];
  readonly scale: number;
  readonly intervalSeconds: number;
  /** A rate over less time than this would be mostly noise. */
  readonly shortestSeconds: number;
  /** A rate above this is impossible: one of its readings came late, or took long. */
  readonly highestRate: number;
}

export const CPU_COLUMNS = ['cpu.userSeconds', 'cpu.systemSeconds'];
/** CPU time advances at scheduler ticks. Over 1 ms, one busy core reads as 0, 0, 0 and 4. */
const SHORTEST_CPU_SECONDS = 0.008;

function seriesOfColumn({ name, unit, kind, intervalSeconds }: RecordedColumn, cpus: number): Series {
  const isRate = kind === 'counter';
  const baseUnit = unit === 'ms' ? 'seconds' : unit;
  return {
    name,
    unit: isRate ? `${baseUnit}/s` : baseUnit,
    isRate,
    columns: [name],
    scale: unit === 'ms' ? 1e-3 : 1,
    intervalSeconds,
    shortestSeconds: Math.max(intervalSeconds / 2, CPU_COLUMNS.includes(name) ? SHORTEST_CPU_SECONDS : 0),
    highestRate: CPU_COLUMNS.includes(name) ? cpus * 1.01 : Number.POSITIVE_INFINITY,
  };
}

/** One for each column. `cpu`, which is user and system time together, comes first, and those two last. */
export function seriesOf({ columns, cpus }: Header): Series[] {
  const all = columns.map((column) => seriesOfColumn(column, cpus));
  const [user, system] = CPU_COLUMNS.map((name) => all.find((series) => series.name === name));
  if (!user || user.intervalSeconds !== system?.intervalSeconds) return all;
  const others = all.filter((series) => series !== user && series !== system);
  return [{ ...user, name: 'cpu', columns: CPU_COLUMNS }, ...others, user, system];
}
