// The stretches in which only one step ran, which more cores would not shorten.
import type { ProcessRow, ProcessSpan } from '../metrics/process-table.js';
import { joined, type TimeRange, WHOLE_TIME } from './spans.js';
import { endOf, livesWithin, type RowsAndSpans } from './use.js';

export interface SerialStretch extends TimeRange {
  /** The processes that took turns in it, by how long each was the only step, longest first. */
  readonly steps: readonly { readonly row: ProcessRow; readonly seconds: number }[];
  /** What all processes used in it. One step with many threads can use more than one core. */
  readonly cpuSeconds: number;
}

/** Rates are whole thousandths of a core, so that adding and removing them leaves no remainder. */
const CORE = 1000;
/** Below this, nothing is computing, and the steps are whichever processes have no child to wait for. */
const IDLE_RATE = 0.05 * CORE;
/** The square of the sum of the rates, over the sum of their squares, counts steps. 1.3 is shares of 87% and 13%. */
const MOST_STEPS = 1.3;
const SHORTEST_SECONDS = 0.1;
/** A stretch goes on across brief overlaps, such as a shell's pipelines, while they are at most this much of it. */
const MOST_OVERLAP_SHARE = 0.1;

/** A time for which a process computed at one rate or, without a rate, had no living child. */
interface Piece extends TimeRange {
  readonly row: ProcessRow;
  readonly rate?: number;
}

function grouped<T>(items: readonly T[], keyOf: (item: T) => number | undefined): Map<number, T[]> {
  const groups = new Map<number, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined && !groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

function childlessTimes(row: ProcessRow, children: ProcessRow[], lastSeconds: number): Piece[] {
  const times: Piece[] = [];
  const end = row.endSeconds ?? lastSeconds;
  let fromSeconds = row.startSeconds;
  for (const child of children.sort((one, other) => one.startSeconds - other.startSeconds)) {
    const toSeconds = Math.min(child.startSeconds, end);
    if (toSeconds > fromSeconds) times.push({ row, fromSeconds, toSeconds });
    fromSeconds = Math.max(fromSeconds, child.endSeconds ?? lastSeconds);
  }
  if (end > fromSeconds) times.push({ row, fromSeconds, toSeconds: end });
  return times;
}

/** What is learned of a process after its end comes in a second span for the same time. */
function withoutOverlaps(spans: readonly ProcessSpan[]): ProcessSpan[] {
  const apart: ProcessSpan[] = [];
  for (const span of spans) {
    const earlier = apart.at(-1);
    if (earlier && span.fromSeconds < earlier.toSeconds) apart[apart.length - 1] = joined(earlier, span);
    else apart.push(span);
  }
  return apart;
}

/**
 * A span does not say when within it the process ran. A parent is taken to have run while it had no child, as far
 * as that explains its CPU time, so a shell that starts one command after another never seems to run beside them.
 */
function addRates(pieces: Piece[], row: ProcessRow, spans: readonly ProcessSpan[], alone: readonly Piece[]) {
  const add = (fromSeconds: number, toSeconds: number, cores: number) => {
    const rate = Math.round(cores * CORE);
    if (rate > 0 && toSeconds > fromSeconds) pieces.push({ row, fromSeconds, toSeconds, rate });
  };
  let first = 0;
  for (const span of withoutOverlaps(spans)) {
    const { fromSeconds, cpuSeconds } = span;
    const toSeconds = Math.min(span.toSeconds, row.endSeconds ?? span.toSeconds);
    if (!(cpuSeconds > 0) || toSeconds <= fromSeconds) continue;
    while (first < alone.length && (alone[first] as Piece).toSeconds <= fromSeconds) first++;
    const parts: [from: number, to: number][] = [];
    for (let at = first, time = alone[at]; time && time.fromSeconds < toSeconds; time = alone[++at])
      parts.push([Math.max(time.fromSeconds, fromSeconds), Math.min(time.toSeconds, toSeconds)]);
    const aloneSeconds = parts.reduce((sum, [from, to]) => sum + to - from, 0);
    const beside = Math.max(cpuSeconds - aloneSeconds, 0) / (toSeconds - fromSeconds);
    let at = fromSeconds;
    for (const [from, to] of parts) {
      add(at, from, beside);
      add(from, to, beside + Math.min(cpuSeconds / aloneSeconds, 1));
      at = to;
    }
    add(at, toSeconds, beside);
  }
}

function piecesOf({ rows, spans }: RowsAndSpans, range: TimeRange): Piece[] {
  const lastSeconds = endOf({ rows, spans }, range);
  const childrenOf = grouped(rows, ({ parentId }) => parentId);
  const spansOf = grouped(spans, ({ id }) => id);
  const pieces: Piece[] = [];
  for (const row of rows) {
    if (!livesWithin(row, range)) continue;
    const alone = childlessTimes(row, childrenOf.get(row.id) ?? [], lastSeconds);
    for (const time of alone) pieces.push(time);
    addRates(pieces, row, spansOf.get(row.id) ?? [], alone);
  }
  return pieces.filter((piece) => piece.toSeconds > range.fromSeconds && piece.fromSeconds < range.toSeconds);
}

/** What is going on at one moment. */
class Moment {
  rate = 0;
  #squares = 0;
  readonly #computing = new Set<Piece>();
  readonly #childless = new Set<Piece>();

  change(piece: Piece, sign: 1 | -1): void {
    const { rate = 0 } = piece;
    this.rate += sign * rate;
    this.#squares += sign * rate * rate;
    // A slower piece is never the only step, and a host can have thousands of them.
    if (rate > 0 && rate < IDLE_RATE / 2) return;
    const set = rate > 0 ? this.#computing : this.#childless;
    if (sign > 0) set.add(piece);
    else set.delete(piece);
  }

  get onlyStep(): ProcessRow | undefined {
    if (this.#childless.size === 1 && this.rate < IDLE_RATE) return [...this.#childless][0]?.row;
    if (this.rate < IDLE_RATE || this.rate ** 2 > MOST_STEPS * this.#squares) return undefined;
    let fastest: Piece | undefined;
    for (const piece of this.#computing) if ((piece.rate ?? 0) > (fastest?.rate ?? 0)) fastest = piece;
    return fastest?.row;
  }
}

/** Calls `visit` for each time in which nothing changes. */
function sweep(pieces: readonly Piece[], visit: (from: number, to: number, moment: Moment) => void): void {
  const starts = pieces.toSorted((one, other) => one.fromSeconds - other.fromSeconds);
  const ends = pieces.toSorted((one, other) => one.toSeconds - other.toSeconds);
  const moment = new Moment();
  let now = starts[0]?.fromSeconds ?? 0;
  for (let started = 0, ended = 0; ended < ends.length; ) {
    const start = starts[started];
    const end = ends[ended] as Piece;
    const isStart = start !== undefined && start.fromSeconds < end.toSeconds;
    const next = isStart ? start.fromSeconds : end.toSeconds;
    if (next > now) visit(now, next, moment);
    now = next;
    moment.change(isStart ? start : end, isStart ? 1 : -1);
    if (isStart) started++;
    else ended++;
  }
}

/** A stretch while it is being found. CPU times are running totals of all processes. */
interface Run {
  readonly fromSeconds: number;
  toSeconds: number;
  readonly cpuBefore: number;
  cpuAfter: number;
  /** For how long more than one step ran in it. */
  readonly overlapSeconds: number;
  readonly secondsOf: Map<ProcessRow, number>;
}

const lengthOf = ({ fromSeconds, toSeconds }: TimeRange) => toSeconds - fromSeconds;

function addSeconds(secondsOf: Map<ProcessRow, number>, row: ProcessRow, seconds: number): void {
  secondsOf.set(row, (secondsOf.get(row) ?? 0) + seconds);
}

/** Joins the last two runs for as long as what parts them is brief beside both. */
function joinLast(runs: Run[]): void {
  while (runs.length > 1) {
    const [earlier, later] = runs.slice(-2) as [Run, Run];
    const gap = later.fromSeconds - earlier.toSeconds;
    const overlapSeconds = earlier.overlapSeconds + gap + later.overlapSeconds;
    if (gap > Math.min(SHORTEST_SECONDS, lengthOf(earlier), lengthOf(later))) return;
    if (overlapSeconds > MOST_OVERLAP_SHARE * (later.toSeconds - earlier.fromSeconds)) return;
    const [small, large] = [earlier, later].sort(
      (one, other) => one.secondsOf.size - other.secondsOf.size,
    ) as [Run, Run];
    for (const [row, seconds] of small.secondsOf) addSeconds(large.secondsOf, row, seconds);
    runs.splice(-2, 2, {
      ...later,
      fromSeconds: earlier.fromSeconds,
      cpuBefore: earlier.cpuBefore,
      overlapSeconds,
      secondsOf: large.secondsOf,
    });
  }
}

/**
 * In order of time, and each at least 0.1 s long. A step runs alone while it uses nearly all the CPU time that is
 * being used. While none is, as in a download, it runs alone if every other process is waiting for a child.
 */
export function serialStretches(table: RowsAndSpans, range: TimeRange = WHOLE_TIME): SerialStretch[] {
  const runs: Run[] = [];
  let cpuAfter = 0;
  sweep(piecesOf(table, range), (start, end, moment) => {
    const fromSeconds = Math.max(start, range.fromSeconds);
    const toSeconds = Math.min(end, range.toSeconds);
    if (toSeconds <= fromSeconds) return;
    const cpuBefore = cpuAfter;
    cpuAfter += (moment.rate / CORE) * (toSeconds - fromSeconds);
    const row = moment.onlyStep;
    if (!row) return;
    if (runs.at(-1)?.toSeconds !== fromSeconds) {
      joinLast(runs);
      runs.push({ fromSeconds, toSeconds, cpuBefore, cpuAfter, overlapSeconds: 0, secondsOf: new Map() });
    }
    const run = Object.assign(runs.at(-1) as Run, { toSeconds, cpuAfter });
    addSeconds(run.secondsOf, row, toSeconds - fromSeconds);
  });
  joinLast(runs);
  return runs
    .filter((run) => lengthOf(run) >= SHORTEST_SECONDS)
    .map(({ fromSeconds, toSeconds, cpuBefore, cpuAfter, secondsOf }) => {
      const steps = [...secondsOf].map(([row, seconds]) => ({ row, seconds }));
      steps.sort((one, other) => other.seconds - one.seconds);
      return { fromSeconds, toSeconds, cpuSeconds: cpuAfter - cpuBefore, steps };
    });
}
