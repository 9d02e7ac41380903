// What the selected samples weigh, and what all the others do.
import { type FunctionWeights, weightsByFunction } from '../../profile/functions.js';
import { firstWhere } from '../processes/bisect.js';
import type { Task } from '../recording/subject.js';
import type { TimeView } from '../recording/view.js';
import type { CallTree } from './call-tree.js';

/** The times of samples, and those in the address, are whole microseconds. */
const ROUNDING_SECONDS = 1e-6;

/** The weights of a set of samples. */
export class Weights {
  readonly whole: number;
  /** By stack: of the samples that have just that stack. */
  readonly self: Float64Array;
  /** By stack: of those whose stack begins with it. */
  readonly total: Float64Array;
  readonly #tree: CallTree;
  #functions: FunctionWeights | undefined;

  constructor(tree: CallTree, self: Float64Array) {
    const total = self.slice();
    let whole = 0;
    for (let stack = total.length - 1; stack >= 0; stack--) {
      const caller = tree.callers[stack] as number;
      if (caller < 0) whole += total[stack] as number;
      else total[caller] = (total[caller] as number) + (total[stack] as number);
    }
    [this.#tree, this.self, this.total, this.whole] = [tree, self, total, whole];
  }

  get functions(): FunctionWeights {
    this.#functions ??= weightsByFunction(this.#tree, this.self);
    return this.#functions;
  }

  /** Of the samples that have any such frame in their stack. Each counts once. */
  under(isSought: (frame: number) => boolean): number {
    const { leaves, callers } = this.#tree;
    const isUnder = new Uint8Array(leaves.length);
    let sum = 0;
    for (let stack = 0; stack < leaves.length; stack++) {
      if (!isUnder[callers[stack] as number] && !isSought(leaves[stack] as number)) continue;
      isUnder[stack] = 1;
      sum += this.self[stack] as number;
    }
    return sum;
  }
}

export interface SampleSelection {
  readonly chosen: Weights;
  readonly rest: Weights;
  readonly sampleCount: number;
}

/** The first sample in view, and the one after the last. Both ends count, as they do for `--from` and `--to`. */
export function samplesInView({ seconds }: CallTree, { range, whole }: TimeView): readonly [number, number] {
  if (range === whole) return [0, seconds.length];
  const [from, to] = [range[0] - ROUNDING_SECONDS, range[1] + ROUNDING_SECONDS];
  return [firstWhere(seconds, (at) => at >= from), firstWhere(seconds, (at) => at > to)];
}

export const isOf = (task: Task, { pid, tid }: Task) => task.pid === pid && (task.tid ?? tid) === tid;

export function selectSamples(tree: CallTree, view: TimeView, task: Task | undefined): SampleSelection {
  const { seconds, sampleStacks, sampleThreads, weights, counts } = tree;
  const [first, after] = samplesInView(tree, view);
  const { sinceSeconds = -Infinity, untilSeconds = Infinity } = task ?? {};
  const isWanted = tree.threads.map((thread) => !task || isOf(task, thread));
  const [chosen, rest] = [new Float64Array(tree.leaves.length), new Float64Array(tree.leaves.length)];
  let sampleCount = 0;
  for (let sample = 0; sample < weights.length; sample++) {
    const [at, stack] = [seconds[sample] as number, sampleStacks[sample] as number];
    const isInTime = sample >= first && sample < after && at >= sinceSeconds && at < untilSeconds;
    const sums = isInTime && isWanted[sampleThreads[sample] as number] ? chosen : rest;
    sums[stack] = (sums[stack] as number) + (weights[sample] as number);
    if (sums === chosen) sampleCount += counts[sample] as number;
  }
  return { chosen: new Weights(tree, chosen), rest: new Weights(tree, rest), sampleCount };
}

/** What the graph and the table show. */
export interface Showing {
  readonly chosen: Weights;
  /** Only while they are compared. */
  readonly rest: Weights | undefined;
  /** By frame, while there is a search: whether it matches. */
  readonly matches: readonly boolean[] | undefined;
  /** The frame that is pointed out, which then is all that `matches` has. */
  readonly culprit: number | undefined;
}
