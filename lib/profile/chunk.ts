import type { ProfileChunk } from './model.js';

export const EMPTY_CHUNK = {
  frames: [],
  threads: [],
  leaves: [],
  callers: [],
  stepMicros: [],
  sampleStacks: [],
  sampleThreads: [],
  weights: [],
} as const satisfies Partial<ProfileChunk>;

/** The sampler stops at 1,024 frames of user code, and the kernel has a limit of its own. */
const DEEPEST_STACK = 4096;

/** Whether every index in it points at something, so that no reader has to check. */
export function isWellFormed(chunk: ProfileChunk): boolean {
  const { frames, threads, leaves, callers, stepMicros, sampleStacks, sampleThreads, weights } = chunk;
  const areWithin = (indexes: readonly number[], { length }: readonly unknown[]) =>
    indexes.every((index) => index >= 0 && index < length);
  const depths: number[] = [];
  for (const caller of callers) depths.push(caller === -1 ? 1 : (depths[caller] ?? Infinity) + 1);
  return (
    callers.length === leaves.length &&
    [stepMicros, sampleStacks, sampleThreads].every(({ length }) => length === weights.length) &&
    depths.every((depth) => depth <= DEEPEST_STACK) &&
    weights.every((weight) => weight > 0) &&
    areWithin(leaves, frames) &&
    areWithin(sampleStacks, leaves) &&
    areWithin(sampleThreads, threads)
  );
}
