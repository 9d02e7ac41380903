import type { Entry, Readings } from './entries.js';

export interface Selection {
  readonly fromSeconds: number;
  readonly toSeconds: number;
  /** Targets whose pid is one of these, or whose name holds one. Empty for all. */
  readonly targets: readonly string[];
}

function pickRows(readings: Readings, rows: readonly number[]): Readings {
  const pick = (values: ArrayLike<number>) => Float64Array.from(rows, (row) => values[row] as number);
  const pickAll = (columns: Readings['columns']) =>
    Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, pick(values)]));
  return {
    type: 'readings',
    length: rows.length,
    timeSeconds: pick(readings.timeSeconds),
    ticks: pick(readings.ticks),
    targetIds: Uint32Array.from(pick(readings.targetIds)),
    columns: pickAll(readings.columns),
    coverage: pickAll(readings.coverage),
  };
}

/** Whoever takes these entries has been told of a target before any of its readings. */
export function* select(
  entries: Iterable<Entry>,
  { fromSeconds, toSeconds, targets }: Selection,
): Generator<Entry> {
  const chosen = new Set<number>();
  const isInRange = (seconds: number) => seconds >= fromSeconds && seconds <= toSeconds;
  for (const entry of entries) {
    if (entry.type === 'readings') {
      const rows: number[] = [];
      for (let row = 0; row < entry.length; row++) {
        if (chosen.has(entry.targetIds[row] as number) && isInRange(entry.timeSeconds[row] as number))
          rows.push(row);
      }
      if (rows.length > 0) yield rows.length === entry.length ? entry : pickRows(entry, rows);
    } else if (entry.type === 'target') {
      if (
        targets.length === 0 ||
        targets.some((text) => entry.name.includes(text) || `${entry.pid}` === text)
      )
        chosen.add(entry.id);
      if (chosen.has(entry.id)) yield entry;
    } else if (entry.type === 'ended') {
      if (chosen.delete(entry.id)) yield entry;
    } else if (entry.type !== 'lost' || isInRange(entry.timeSeconds)) {
      yield entry;
    }
  }
}
