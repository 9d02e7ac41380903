// From what the tests found in one thread to its bursts, each of which has one explanation.
import { type Cluster, LONGEST_WAIT_SECONDS } from './clusters.js';
import type { Explainer, Explanation } from './explainer.js';
import { isFork } from './roles.js';
import { frameAt, hasFrame, Tally } from './tally.js';
import { findChanges, findRises, isRise, type Sampling } from './thread-scans.js';

/** Parts of one burst lie no further apart than this many of its own steps from sample to sample. */
const LONGEST_GAP_STEPS = 10;
/** What may stand for a sample in place of the frame that explains it. */
const [UNEXPLAINED, NO_FUNCTION, ROUTINE] = [-1, -2, -3];

/** Shares of a CPU for a rise or a collection. For a change, shares of the thread's samples. */
export interface Shift {
  readonly of: 'cpu' | 'collection' | 'kernel' | 'function';
  readonly usual: number;
  readonly during: number;
}

export interface ThreadBurst {
  readonly fromSeconds: number;
  readonly toSeconds: number;
  /** The samples that it has beyond the usual. */
  readonly excess: number;
  readonly shift: Shift;
  readonly explanation: Explanation;
}

interface Piece {
  readonly first: number;
  last: number;
  /** For a change, the rare frame that gave it away. */
  readonly frame?: number;
  readonly explanation: Explanation;
}

const countExplained = (frames: Int32Array) =>
  frames.reduce((sum, one) => sum + Number(one !== UNEXPLAINED), 0);

/** A busy thread rises like this whenever its rivals for a CPU let up. */
const isMild = ({ usual, during }: Shift) => usual >= 0.06 && during < 5 * usual;

export class ThreadBursts {
  readonly times: Float64Array;
  /** The share of a CPU that the thread uses outside its rises. */
  readonly #usualShare: number;
  readonly #samples: Int32Array;
  readonly #sampling: Sampling;
  readonly #explainer: Explainer;
  readonly #rises: readonly Cluster[];

  /** Samples of an event other than CPU time come at no fixed pace, so they cannot show a rise. */
  constructor(samples: Int32Array, sampling: Sampling, explainer: Explainer, isCpuTime: boolean) {
    this.#samples = samples;
    this.#sampling = sampling;
    this.#explainer = explainer;
    this.times = new Float64Array(samples).map((sample) => sampling.profile.seconds[sample] as number);
    const { rises = [], usualShare = 1 } = isCpuTime ? findRises(this.times, sampling) : {};
    this.#rises = rises;
    this.#usualShare = usualShare;
  }

  /** Whether it is short-lived, or does most of its work in rises. */
  get isIntermittent(): boolean {
    const { length } = this.times;
    const risen = this.#rises.reduce((sum, { hits }) => sum + hits, 0);
    return 2 * risen > length || 2 * this.#clusterOf(0, length - 1).trials < this.#sampling.periods;
  }

  /** `isRoutine` says whether a rise is only this thread's turn at work that goes on all the time. */
  find(isRoutine: (rise: ThreadBurst) => boolean): ThreadBurst[] {
    const { profile } = this.#sampling;
    const samples = this.#samples;
    const isInRise = new Uint8Array(samples.length);
    for (const { first, last } of this.#rises) isInRise.fill(1, first, last + 1);
    const usual = new Tally(
      profile,
      samples.filter((_, index) => !isInRise[index]),
    );
    const explainedBy = new Int32Array(samples.length).fill(UNEXPLAINED);
    const pieces = this.#rises.flatMap(({ first, last }) => this.#split(first, last, usual));
    const rises = this.#joined(pieces).flatMap((piece) => {
      const rise = this.#riseOf(piece);
      const isLeftOut = isRoutine(rise);
      const yields = !isLeftOut && (isMild(rise.shift) || this.#isMoreOfTheSame(piece, usual));
      const explaining = isLeftOut ? ROUTINE : (piece.explanation.frame ?? NO_FUNCTION);
      if (!yields) explainedBy.fill(explaining, piece.first, piece.last + 1);
      return isLeftOut ? [] : [{ rise, yields, piece }];
    });
    const all = this.#rises.length > 0 ? new Tally(profile, samples) : usual;
    const changedTo = new Int32Array(samples.length).fill(UNEXPLAINED);
    const changes = this.#changes(all, explainedBy, changedTo);
    // A rise that is mild, or only more of the usual work, says less than any change of code at the same time.
    // Another gives way only to a longer change with the same explanation.
    const kept = rises.filter(({ yields, piece: { first, last, explanation } }) => {
      const within = changedTo.subarray(first, last + 1);
      return (
        2 * countExplained(yields ? within : within.filter((frame) => frame === explanation.frame)) <
        within.length
      );
    });
    return [...kept.map(({ rise }) => rise), ...changes];
  }

  /** Whether its function is a common one, and most of its samples were taken in functions that the thread often runs. */
  #isMoreOfTheSame({ first, last, explanation: { frame } }: Piece, usual: Tally): boolean {
    const { leaves } = this.#sampling.profile;
    let familiar = 0;
    for (let index = first; index <= last; index++)
      if (usual.of(leaves[this.#stackAt(index)] as number) > 1) familiar++;
    return frame !== undefined && usual.of(frame) > usual.count / 3 && 2 * familiar > last - first + 1;
  }

  #stackAt(index: number): number {
    return this.#sampling.profile.sampleStacks[this.#samples[index] as number] as number;
  }

  #secondsBetween(first: number, last: number): number {
    return (this.times[last] as number) - (this.times[first] as number);
  }

  #clusterOf(first: number, last: number): Cluster {
    const hits = last - first + 1;
    const trials = Math.round(this.#secondsBetween(first, last) / this.#sampling.periodSeconds) + 1;
    return { first, last, hits, trials: Math.max(trials, hits) };
  }

  /** Trims a rise to the function that explains it. What is cut off may be a rise of its own. */
  #split(from: number, to: number, usual: Tally): Piece[] {
    const scale = (this.#usualShare * this.#clusterOf(from, to).trials) / (usual.count + 1);
    const explanation = this.#explainer.explain(this.#samples.subarray(from, to + 1), usual, scale);
    let [first, last] = [from, to];
    while (first < last && !explanation.holds(this.#stackAt(first))) first++;
    while (first < last && !explanation.holds(this.#stackAt(last))) last--;
    const rest = (start: number, end: number) =>
      start < end && isRise(this.#clusterOf(start, end), this.#usualShare, this.#sampling)
        ? this.#split(start, end, usual)
        : [];
    return [...rest(from, first - 1), { first, last, explanation }, ...rest(last + 1, to)];
  }

  /** Joins neighbours that have one explanation, and between which the thread may only have waited for a CPU. */
  #joined(pieces: Piece[]): Piece[] {
    const stepOf = ({ first, last }: Piece) => this.#secondsBetween(first, last) / Math.max(last - first, 1);
    const latest = new Map<unknown, Piece>();
    return pieces
      .sort((a, b) => a.first - b.first)
      .filter((piece) => {
        const { frame, activity } = piece.explanation;
        const key = activity === 'garbage collection' ? activity : frame;
        const earlier = latest.get(key);
        const stepSeconds = earlier ? Math.max(stepOf(earlier), stepOf(piece)) : 0;
        const longestGapSeconds = Math.min(LONGEST_GAP_STEPS * stepSeconds, 3 * LONGEST_WAIT_SECONDS);
        if (earlier && this.#secondsBetween(earlier.last, piece.first) <= longestGapSeconds) {
          earlier.last = Math.max(earlier.last, piece.last);
          return false;
        }
        latest.set(key, piece);
        return true;
      });
  }

  #burstOf({ first, last, explanation }: Piece, excess: number, shift: Shift): ThreadBurst {
    // A sample stands for the period before it.
    const fromSeconds = Math.max((this.times[first] as number) - this.#sampling.periodSeconds, 0);
    return { fromSeconds, toSeconds: this.times[last] as number, excess, shift, explanation };
  }

  #riseOf(piece: Piece): ThreadBurst {
    const { hits, trials } = this.#clusterOf(piece.first, piece.last);
    const usual = this.#usualShare;
    return this.#burstOf(piece, hits - usual * trials, { of: 'cpu', usual, during: hits / trials });
  }

  #withFrame(frame: number, first: number, last: number): Int32Array {
    const { profile } = this.#sampling;
    return this.#samples
      .subarray(first, last + 1)
      .filter((sample) => hasFrame(profile, profile.sampleStacks[sample] as number, frame));
  }

  /** Every frame of a rare call path gives the same change, so only the surest is taken. */
  #changes(all: Tally, explainedBy: Int32Array, changedTo: Int32Array): ThreadBurst[] {
    const { profile } = this.#sampling;
    const pieces: Piece[] = [];
    for (const { first, last, hits, frame } of findChanges(this.#samples, all, this.#sampling)) {
      const within = explainedBy.subarray(first, last + 1);
      const isKnown = 2 * countExplained(within) >= hits;
      // A fork is short, and the page faults that follow it would swallow it.
      if (isKnown && (within[0] === ROUTINE || !isFork(frameAt(profile, frame)))) continue;
      const explanation = this.#explainer.explain(this.#withFrame(frame, first, last));
      const explaining = explanation.frame ?? NO_FUNCTION;
      if (isKnown && within.includes(explaining)) continue;
      for (let index = first; index <= last; index++) {
        const stack = this.#stackAt(index);
        if (explanation.holds(stack) || hasFrame(profile, stack, frame))
          explainedBy[index] = changedTo[index] = explaining;
      }
      pieces.push({ first, last, frame, explanation });
    }
    const inKernel = pieces.length > 0 ? all.where(this.#explainer.isInKernel) : 0;
    return this.#joined(pieces).map((piece) => {
      const within = new Tally(this.#sampling.profile, this.#samples.subarray(piece.first, piece.last + 1));
      const shiftOf = (of: Shift['of'], hits: number, allHits: number): Shift => ({
        of,
        usual: (allHits - hits) / Math.max(all.count - within.count, 1),
        during: hits / within.count,
      });
      const kernel = shiftOf('kernel', within.where(this.#explainer.isInKernel), inKernel);
      const own = shiftOf('function', within.of(piece.frame as number), all.of(piece.frame as number));
      const isOfKernel = piece.explanation.kernelPart !== undefined && kernel.during >= 2 * kernel.usual;
      return this.#burstOf(piece, (own.during - own.usual) * within.count, isOfKernel ? kernel : own);
    });
  }
}
