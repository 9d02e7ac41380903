import { describeReason } from '../metrics/reasons.js';
import type { ChildKind } from '../metrics/table.js';
import type { Usage } from '../metrics/usage.js';
import type { Column } from './columns.js';
import type { Target } from './target.js';
import { setPath } from './to-usage.js';

/** One reading of one target. */
export interface Row extends Usage {
  target: Target;
  timeSeconds: number;
  tick: number;
}

/**
 * The readings of one schedule since its last batch: of the targets themselves, or of their children of one kind.
 * Each array has `length` entries, one for each row.
 */
export interface Batch {
  readonly length: number;
  readonly intervalSeconds: number;
  /** @internal Set if the rows are those of children. */
  readonly childKind?: ChildKind;
  /** When each row was read, on the monotonic clock, from the monitor's `startedAt`. */
  readonly timeSeconds: Float64Array;
  /** The interval in which each was read, from 0. Where a target's ticks step by more than 1, there is a gap. */
  readonly ticks: Float64Array;
  readonly targetIds: Uint32Array;
  /** By column name. NaN is an absent value: the target's `unavailable` says why. */
  readonly columns: Readonly<Record<string, Float64Array>>;
  /** By an event's column name: the share of the time since the target's last row for which it was counting. */
  readonly coverage: Readonly<Record<string, Float64Array>>;
  /** A target is in `began` no later than its first row, and in `ended` no sooner than its last. */
  readonly began: readonly Target[];
  readonly ended: readonly Target[];
  /** Targets whose `name`, `method` or `unavailable` has changed. */
  readonly changed: readonly Target[];
  /** The same readings as objects. Nothing is built until this is called. */
  rows(): Row[];
}

export interface BatchLayout {
  readonly childKind?: ChildKind;
  readonly intervalSeconds: number;
  readonly metrics: readonly Column[];
  readonly events: readonly Column[];
}

const DOUBLE = Float64Array.BYTES_PER_ELEMENT;

export const widthOf = ({ metrics, events }: BatchLayout) => metrics.length + 2 * events.length;

/** The last array of a delivered table. */
export function targetIdsIn(table: ArrayBuffer, width: number): Uint32Array {
  const rowBytes = (2 + width) * DOUBLE;
  const length = table.byteLength / (rowBytes + Uint32Array.BYTES_PER_ELEMENT);
  return new Uint32Array(table, length * rowBytes, length);
}

export class TableBatch implements Batch {
  readonly length: number;
  readonly intervalSeconds: number;
  readonly childKind: ChildKind | undefined;
  readonly timeSeconds: Float64Array;
  readonly ticks: Float64Array;
  readonly targetIds: Uint32Array;
  readonly columns: Record<string, Float64Array> = {};
  readonly coverage: Record<string, Float64Array> = {};
  began: readonly Target[] = [];
  ended: readonly Target[] = [];
  changed: readonly Target[] = [];
  readonly #layout: BatchLayout;
  readonly #targets: ReadonlyMap<number, Target>;

  constructor(table: ArrayBuffer, layout: BatchLayout, targets: ReadonlyMap<number, Target>) {
    this.targetIds = targetIdsIn(table, widthOf(layout));
    const { length } = this.targetIds;
    let taken = 0;
    const nextColumn = () => new Float64Array(table, taken++ * length * DOUBLE, length);
    this.length = length;
    this.intervalSeconds = layout.intervalSeconds;
    this.childKind = layout.childKind;
    this.timeSeconds = nextColumn();
    this.ticks = nextColumn();
    for (const { name } of layout.metrics) this.columns[name] = nextColumn();
    for (const { name } of layout.events) {
      this.columns[name] = nextColumn();
      this.coverage[name] = nextColumn();
    }
    this.#layout = layout;
    this.#targets = targets;
  }

  rows(): Row[] {
    return Array.from(this.targetIds, (id, index) => this.#row(this.#targets.get(id) as Target, index));
  }

  #row(target: Target, index: number): Row {
    const at = (column: Float64Array | undefined) => column?.[index] ?? Number.NaN;
    const row: Row = { target, timeSeconds: at(this.timeSeconds), tick: at(this.ticks) };
    const unavailable: Record<string, string> = {};
    for (const { name, unit } of [...this.#layout.metrics, ...this.#layout.events]) {
      const value = at(this.columns[name]);
      if (Number.isNaN(value)) {
        unavailable[name] = target.unavailable[name] ?? describeReason({ kind: 'target-ended' });
      } else if (name in this.coverage) {
        row.perf ??= {};
        row.perf[name.slice('perf.'.length)] = { value, unit, coverage: at(this.coverage[name]) };
      } else {
        setPath(row, name, value);
      }
    }
    row.unavailable = unavailable;
    return row;
  }
}
