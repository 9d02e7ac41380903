// What a set of samples says about functions. The pages use it too.
import type { Profile, StackTables } from './model.js';

/** The frames of a stack, the outermost first. */
export function framesOf({ leaves, callers }: StackTables, stack: number): number[] {
  const frames: number[] = [];
  for (let at = stack; at >= 0; at = callers[at] as number) frames.push(leaves[at] as number);
  return frames.reverse();
}

/** By stack: the weight of the chosen samples that have just that stack. */
export function weightsByStack(
  profile: Profile,
  isChosen: (sample: number) => boolean = () => true,
): Float64Array {
  const { sampleStacks, weights } = profile;
  const sums = new Float64Array(profile.leaves.length);
  for (let sample = 0; sample < weights.length; sample++) {
    const stack = sampleStacks[sample] as number;
    if (isChosen(sample)) sums[stack] = (sums[stack] as number) + (weights[sample] as number);
  }
  return sums;
}

export interface FunctionWeights {
  /** The weight of all the samples. */
  readonly whole: number;
  /** By frame: the weight of the samples that were taken in it. */
  readonly self: Float64Array;
  /** By frame: the weight of the samples that have it anywhere in their stack. Recursion counts once. */
  readonly total: Float64Array;
}

export function weightsByFunction(
  { frames, leaves, callers }: StackTables,
  byStack: Float64Array,
): FunctionWeights {
  const self = new Float64Array(frames.length);
  const total = new Float64Array(frames.length);
  const countedFor = new Int32Array(frames.length).fill(-1);
  let whole = 0;
  byStack.forEach((weight, stack) => {
    if (weight === 0) return;
    whole += weight;
    const leaf = leaves[stack] as number;
    self[leaf] = (self[leaf] as number) + weight;
    for (let at = stack; at >= 0; at = callers[at] as number) {
      const frame = leaves[at] as number;
      if (countedFor[frame] !== stack) total[frame] = (total[frame] as number) + weight;
      countedFor[frame] = stack;
    }
  });
  return { whole, self, total };
}
