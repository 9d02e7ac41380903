// The stretches in which only one step ran, which more cores would not shorten.

import type { ProcessRow, ProcessSpan } from '../metrics/process-table.js';
import { addTo } from './groups.js';
import { type TimeRange, WHOLE_TIME } from './spans.js';
import { endOf, type RowsAndSpans } from './use.js';

export interface SerialStretch extends TimeRange {
  /** The processes that took turns in it, and for how many seconds each was the only step. */
  readonly steps: ReadonlyMap<ProcessRow, number>;
  /** What all processes used in it. One step with many threads can use more than one core. */
  readonly cpuSeconds: number;
}

// Rates are whole thousandths of a core and times are whole microseconds. So adding and removing them leaves no
// remainder, and V8 allocates nothing for them.
const SECOND = 1e6;
const CORE = 1000;
/** Below this, nothing is computing, and the steps are whichever processes have no child to wait for. */
const IDLE_RATE = 0.05 * CORE;
/** The square of the sum of the rates, over the sum of their squares, counts steps. 1.3 is shares of 87% and 13%. */
const MOST_STEPS = 1.3;
const SHORTEST = 0.1 * SECOND;
/** A stretch goes on across brief overlaps, such as a shell's pipelines, while they are at most this much of it. */
const MOST_OVERLAP_SHARE = 0.1;

/** A time for which a process computed at one rate, and either had living children throughout or had none. */
interface Piece {
  readonly row: ProcessRow;
  readonly from: number;
  readonly to: number;
  readonly rate: number;
  readonly isChildless: boolean;
}

const NONE: readonly never[] = [];

/** Cuts lives into pieces, one life after another, and keeps what falls within a range. */
class Cutter {
  readonly pieces: Piece[] = [];
  readonly #from: number;
  readonly #to: number;
  /** The starts and ends, in turn, of the times in which this process had no living child. */
  #childless: number[] = [];
  /** How far its life has been cut, and the first of those times that is not over by then. */
  #at = 0;
  #next = 0;

  constructor(fromSeconds: number, toSeconds: number) {
    this.#from = Math.round(fromSeconds * SECOND);
    this.#to = Math.round(toSeconds * SECOND);
  }

  cut(row: ProcessRow, children: ProcessRow[] | undefined, spans: readonly ProcessSpan[] = NONE): void {
    const start = Math.round(row.startSeconds * SECOND);
    const end = Math.round((row.endSeconds ?? Number.POSITIVE_INFINITY) * SECOND);
    if (start >= this.#to || end <= this.#from) return;
    this.#childless = children ? childlessTimes(start, end, children) : [start, end];
    this.#at = start;
    this.#next = 0;
    for (let index = 0; index < spans.length; ) {
      let { fromSeconds, toSeconds, cpuSeconds } = spans[index++] as ProcessSpan;
      // What is learned of a process after its end comes in a second span for the same time.
      for (let late = spans[index]; late && late.fromSeconds < toSeconds; late = spans[++index]) {
        toSeconds = late.toSeconds;
        cpuSeconds = (cpuSeconds || 0) + (late.cpuSeconds || 0);
      }
      const from = Math.round(fromSeconds * SECOND);
      const to = Math.min(Math.round(toSeconds * SECOND), end);
      if (from > this.#at) this.#cutTo(row, from, 0, 0);
      if (cpuSeconds > 0 && to > this.#at) this.#spend(row, to, cpuSeconds * SECOND);
    }
    if (end > this.#at) this.#cutTo(row, end, 0, 0);
  }

  /**
   * A span does not say when within it the process ran. A parent is taken to have run while it had no child, as far
   * as that explains its CPU time, so a shell that starts one command after another never seems to run beside them.
   */
  #spend(row: ProcessRow, to: number, cpu: number): void {
    const times = this.#childless;
    const from = this.#at;
    let childless = 0;
    for (let next = this.#next; next < times.length && (times[next] as number) < to; next += 2)
      childless += Math.min(times[next + 1] as number, to) - Math.max(times[next] as number, from);
    const beside = cpu > childless ? (cpu - childless) / (to - from) : 0;
    const alone = cpu > childless ? beside + 1 : cpu / childless;
    this.#cutTo(row, to, Math.round(alone * CORE), Math.round(beside * CORE));
  }

  #cutTo(row: ProcessRow, limit: number, childlessRate: number, parentRate: number): void {
    const times = this.#childless;
    for (let at = this.#at; at < limit; at = this.#at) {
      const start = times[this.#next] ?? limit;
      const isChildless = start <= at;
      const change = isChildless ? (times[this.#next + 1] as number) : start;
      if (isChildless && change <= limit) this.#next += 2;
      this.#at = Math.min(change, limit);
      const from = Math.max(at, this.#from);
      const to = Math.min(this.#at, this.#to);
      const rate = isChildless ? childlessRate : parentRate;
      if (to > from && (isChildless || rate > 0)) this.pieces.push({ row, from, to, rate, isChildless });
    }
  }
}

function childlessTimes(start: number, end: number, children: ProcessRow[]): number[] {
  const times: number[] = [];
  let from = start;
  for (const child of children.sort((one, other) => one.startSeconds - other.startSeconds)) {
    const to = Math.min(Math.round(child.startSeconds * SECOND), end);
    if (to > from) times.push(from, to);
    from = Math.max(from, Math.round((child.endSeconds ?? Number.POSITIVE_INFINITY) * SECOND));
  }
  if (end > from) times.push(from, end);
  return times;
}

function piecesOf(table: RowsAndSpans, range: TimeRange): Piece[] {
  const childrenOf = new Map<number, ProcessRow[]>();
  const spansOf = new Map<number, ProcessSpan[]>();
  for (const row of table.rows) if (row.parentId) addTo(childrenOf, row.parentId, row);
  for (const span of table.spans) addTo(spansOf, span.id, span);
  const cutter = new Cutter(range.fromSeconds, endOf(table, range));
  for (const row of table.rows) cutter.cut(row, childrenOf.get(row.id), spansOf.get(row.id));
  return cutter.pieces;
}

/** The piece with the highest rate among those that last beyond `now`. The others are removed from the list. */
function fastestOf(pieces: Piece[], now: number): Piece | undefined {
  let fastest: Piece | undefined;
  for (let at = pieces.length - 1; at >= 0; at--) {
    const piece = pieces[at] as Piece;
    if (piece.to > now) {
      if (!fastest || piece.rate > fastest.rate) fastest = piece;
    } else {
      const last = pieces.pop() as Piece;
      if (last !== piece) pieces[at] = last;
    }
  }
  return fastest;
}

/** A stretch while it is being found. CPU times are running totals of all processes, as rate times time. */
interface Run {
  readonly from: number;
  to: number;
  readonly cpuBefore: number;
  cpuAfter: number;
  /** For how long more than one step ran in it. */
  readonly overlap: number;
  readonly secondsOf: Map<ProcessRow, number>;
}

/** The times in which exactly one step ran. */
function runsOf(pieces: Piece[]): Run[] {
  const starts = pieces.sort((one, other) => one.from - other.from);
  const ends = starts.toSorted((one, other) => one.to - other.to);
  const runs: Run[] = [];
  // These two lists may still hold pieces that have ended.
  const computing: Piece[] = [];
  const childless: Piece[] = [];
  let run: Run | undefined;
  let [now, cpu, rate, squares, childlessCount] = [starts[0]?.from ?? 0, 0, 0, 0, 0];
  for (let started = 0, ended = 0; ended < ends.length; ) {
    const start = starts[started];
    const end = ends[ended] as Piece;
    const isStart = start !== undefined && start.from < end.to;
    const next = isStart ? start.from : end.to;
    if (next > now) {
      const isIdle = rate < IDLE_RATE;
      const isOne = isIdle ? childlessCount === 1 : rate * rate <= MOST_STEPS * squares;
      const row = isOne && fastestOf(isIdle ? childless : computing, now)?.row;
      const cpuBefore = cpu;
      cpu += rate * (next - now);
      if (row) {
        if (run?.to !== now) {
          joinLast(runs);
          run = { from: now, to: next, cpuBefore, cpuAfter: cpu, overlap: 0, secondsOf: new Map() };
          runs.push(run);
        }
        run.to = next;
        run.cpuAfter = cpu;
        run.secondsOf.set(row, (run.secondsOf.get(row) ?? 0) + (next - now) / SECOND);
      }
      now = next;
    }
    if (isStart) {
      started++;
      rate += start.rate;
      squares += start.rate * start.rate;
      // A slower piece is never the only step, and a host can have thousands of them.
      if (2 * start.rate >= IDLE_RATE) computing.push(start);
      if (start.isChildless) {
        childless.push(start);
        childlessCount++;
      }
    } else {
      ended++;
      rate -= end.rate;
      squares -= end.rate * end.rate;
      if (end.isChildless) childlessCount--;
    }
  }
  joinLast(runs);
  return runs;
}

/** Joins the last two runs for as long as what parts them is brief beside both. */
function joinLast(runs: Run[]): void {
  while (runs.length > 1) {
    const earlier = runs[runs.length - 2] as Run;
    const later = runs[runs.length - 1] as Run;
    const gap = later.from - earlier.to;
    const overlap = earlier.overlap + gap + later.overlap;
    if (gap > Math.min(SHORTEST, earlier.to - earlier.from, later.to - later.from)) return;
    if (overlap > MOST_OVERLAP_SHARE * (later.to - earlier.from)) return;
    const { secondsOf } = earlier.secondsOf.size < later.secondsOf.size ? later : earlier;
    (secondsOf === later.secondsOf ? earlier : later).secondsOf.forEach((seconds, row) => {
      secondsOf.set(row, (secondsOf.get(row) ?? 0) + seconds);
    });
    const { from, cpuBefore } = earlier;
    runs.splice(-2, 2, { from, to: later.to, cpuBefore, cpuAfter: later.cpuAfter, overlap, secondsOf });
  }
}

/**
 * In order of time, and each at least 0.1 s long. A step runs alone while it uses nearly all the CPU time that is
 * being used. While none is, as in a download, it runs alone if every other process is waiting for a child.
 */
export function serialStretches(table: RowsAndSpans, range: TimeRange = WHOLE_TIME): SerialStretch[] {
  return runsOf(piecesOf(table, range))
    .filter(({ from, to }) => to - from >= SHORTEST)
    .map(({ from, to, cpuBefore, cpuAfter, secondsOf }) => ({
      fromSeconds: from / SECOND,
      toSeconds: to / SECOND,
      cpuSeconds: (cpuAfter - cpuBefore) / (CORE * SECOND),
      steps: secondsOf,
    }));
}
