import { columnsOf, type Header, type RecordedColumn } from './entries.js';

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
}

export const CPU_COLUMNS = ['cpu.userSeconds', 'cpu.systemSeconds'];
export const TASK_CLOCK = 'perf.task_clock';

function seriesOfColumn({ name, unit, kind, intervalSeconds }: RecordedColumn): Series {
  const isRate = kind === 'counter';
  const baseUnit = unit === 'ms' ? 'seconds' : unit;
  return {
    name,
    unit: isRate ? `${baseUnit}/s` : baseUnit,
    isRate,
    columns: [name],
    scale: unit === 'ms' ? 1e-3 : 1,
    intervalSeconds,
  };
}

/** One for each column of a family. `cpu`, which is user and system time together, comes first, and those two last. */
export function seriesOf(header: Header, childKind?: string): Series[] {
  const all = columnsOf(header, childKind).map(seriesOfColumn);
  const [user, system] = CPU_COLUMNS.map((name) => all.find((series) => series.name === name));
  if (!user || user.intervalSeconds !== system?.intervalSeconds) return all;
  const others = all.filter((series) => series !== user && series !== system);
  return [{ ...user, name: 'cpu', columns: CPU_COLUMNS }, ...others, user, system];
}
