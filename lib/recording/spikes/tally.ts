import type { Frame, Profile } from '../../profile/model.js';

export const frameAt = ({ frames }: Profile, frame: number) => frames[frame] as Frame;

export const leafOf = (profile: Profile, stack: number) => frameAt(profile, profile.leaves[stack] as number);

/** Whether any frame of a stack passes a test. It tests each frame and each stack only once. */
export function stackTest(profile: Profile, test: (frame: Frame) => boolean): (stack: number) => boolean {
  const frames = profile.frames.map(test);
  const stacks = new Uint8Array(profile.leaves.length);
  for (let stack = 0; stack < stacks.length; stack++) {
    const passes = frames[profile.leaves[stack] as number] || stacks[profile.callers[stack] as number];
    stacks[stack] = passes ? 1 : 0;
  }
  return (stack) => stacks[stack] === 1;
}

export function hasFrame({ leaves, callers }: Profile, stack: number, frame: number): boolean {
  for (let at = stack; at >= 0; at = callers[at] as number) if (leaves[at] === frame) return true;
  return false;
}

/** Counts some samples. Its cost grows with them alone, and not with the profile's tables. */
export class Tally {
  readonly count: number;
  readonly byStack = new Map<number, number>();
  /** The samples that have a frame anywhere in their stack. Recursion counts once. */
  readonly byFrame = new Map<number, { count: number; lastStack: number }>();

  constructor({ sampleStacks, leaves, callers }: Profile, samples: Int32Array) {
    this.count = samples.length;
    for (const sample of samples) {
      const stack = sampleStacks[sample] as number;
      this.byStack.set(stack, (this.byStack.get(stack) ?? 0) + 1);
    }
    for (const [stack, count] of this.byStack) {
      for (let at = stack; at >= 0; at = callers[at] as number) {
        const known = this.byFrame.get(leaves[at] as number);
        if (!known) {
          this.byFrame.set(leaves[at] as number, { count, lastStack: stack });
        } else if (known.lastStack !== stack) {
          known.count += count;
          known.lastStack = stack;
        }
      }
    }
  }

  of(frame: number): number {
    return this.byFrame.get(frame)?.count ?? 0;
  }

  where(test: (stack: number) => boolean): number {
    let sum = 0;
    for (const [stack, count] of this.byStack) if (test(stack)) sum += count;
    return sum;
  }
}

/** How many of these sorted times are earlier than `seconds`. */
export function countBefore(times: ArrayLike<number>, seconds: number): number {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((times[middle] as number) < seconds) low = middle + 1;
    else high = middle;
  }
  return low;
}
