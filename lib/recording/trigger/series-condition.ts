import { formatQuantity } from '../../export/quantity.js';
import { labelOf } from '../../export/wording.js';
import type { Entry, Header, Mark, Readings, TargetNote } from '../entries.js';
import type { Condition } from './condition.js';
import { comparisonsOf, type Expression, type SeriesThreshold } from './expression.js';
import { type SeriesPoint, type Stretch, type StretchFinder, stretchFinder } from './stretches.js';

/** Readings that are further apart than this many intervals have a gap between them. */
const GAP_INTERVALS = 1.5;
/** Readings are not exactly an interval apart, so a stretch may be short by this many. */
const JITTER_INTERVALS = 0.1;

/** One comparison, for one target. */
interface Watch {
  readonly finder: StretchFinder;
  last: SeriesPoint;
  /** When the condition last held, in observed time. */
  heldSeconds: number;
}

interface WatchedTarget {
  note: TargetNote;
  readonly watches: Map<SeriesThreshold, Watch>;
}

/** Fires once for each episode in which an expression holds for a target. It keeps nothing of one that has ended. */
export class SeriesCondition implements Condition {
  readonly #expression: Expression;
  readonly #header: Header;
  readonly #comparisons: readonly SeriesThreshold[];
  readonly #rearmSeconds: number;
  readonly #targets = new Map<number, WatchedTarget>();
  #hadValue = false;
  #whyAbsent: string | undefined;

  /** An episode ends when the expression has not held for `rearmSeconds`. Throws if its series is not recorded. */
  constructor(expression: Expression, header: Header, rearmSeconds: number) {
    this.#expression = expression;
    this.#header = header;
    this.#comparisons = comparisonsOf(expression, header);
    this.#rearmSeconds = rearmSeconds;
  }

  get obstacle(): string | undefined {
    if (this.#hadValue) return undefined;
    const { text, name } = this.#expression;
    const reason = this.#whyAbsent;
    return `the trigger "${text}" cannot fire while no target has a value of ${name}${reason ? ` (${reason})` : ''}`;
  }

  check(entry: Entry): Mark[] {
    if (entry.type === 'readings')
      return this.#comparisons.flatMap((comparison) => this.#read(entry, comparison));
    if (entry.type === 'ended') return this.#end(entry.id);
    if (entry.type === 'target') this.#describe(entry);
    return [];
  }

  #describe(note: TargetNote): void {
    this.#targets.set(note.id, { note, watches: this.#targets.get(note.id)?.watches ?? new Map() });
    for (const { series } of this.#comparisons)
      this.#whyAbsent = note.unavailable[series.columns[0] as string] ?? this.#whyAbsent;
  }

  #read(
    { childKind, length, targetIds, timeSeconds, columns }: Readings,
    comparison: SeriesThreshold,
  ): Mark[] {
    const { series } = comparison;
    const marks: Mark[] = [];
    for (let row = 0; childKind === comparison.childKind && row < length; row++) {
      const target = this.#targets.get(targetIds[row] as number);
      const value =
        series.scale * series.columns.reduce((sum, name) => sum + (columns[name]?.[row] ?? Number.NaN), 0);
      if (!target || !Number.isFinite(value)) continue;
      const seconds = timeSeconds[row] as number;
      const watch =
        target.watches.get(comparison) ??
        this.#watch(target, comparison, { seconds, observedSeconds: 0, value });
      const step = seconds - watch.last.seconds;
      const observed = step > GAP_INTERVALS * series.intervalSeconds ? series.intervalSeconds : step;
      watch.last = { seconds, observedSeconds: watch.last.observedSeconds + observed, value };
      marks.push(...this.#judge(watch.finder.read(watch.last), watch, target.note, comparison));
    }
    return marks;
  }

  #watch({ note, watches }: WatchedTarget, comparison: SeriesThreshold, first: SeriesPoint): Watch {
    const finder = stretchFinder(this.#expression.operator, comparison, note.kind, this.#header);
    const watch = { finder, last: first, heldSeconds: -Infinity };
    watches.set(comparison, watch);
    this.#hadValue = true;
    return watch;
  }

  #end(id: number): Mark[] {
    const target = this.#targets.get(id);
    if (!target) return [];
    this.#targets.delete(id);
    return [...target.watches].flatMap(([comparison, watch]) =>
      this.#judge(watch.finder.finish?.(), watch, target.note, comparison),
    );
  }

  #judge(
    stretch: Stretch | undefined,
    watch: Watch,
    target: TargetNote,
    { series }: SeriesThreshold,
  ): Mark[] {
    if (!stretch) return [];
    const { from, to, value } = stretch;
    const { text, forSeconds } = this.#expression;
    if (to.observedSeconds - from.observedSeconds < forSeconds - JITTER_INTERVALS * series.intervalSeconds)
      return [];
    const isNew = from.observedSeconds - watch.heldSeconds >= this.#rearmSeconds;
    watch.heldSeconds = to.observedSeconds;
    if (!isNew) return [];
    const parent = this.#targets.get(target.parent ?? -1)?.note;
    const label = [...(parent ? [parent] : []), target].map(labelOf).join(' / ');
    return [
      {
        fromSeconds: from.seconds,
        toSeconds: to === from ? undefined : to.seconds,
        text: `${text}: ${label} had ${series.name} at ${formatQuantity(value, series.unit)}`,
      },
    ];
  }
}
