// What changed between two profiles, function by function.
import { frameKeyOf } from './builder.js';
import type { Frame, Profile } from './model.js';
import { fullNameOf, lastingFrameOf } from './names.js';

/** Hundreds of functions are compared, so at two standard errors some would always seem to have changed. */
const STANDARD_ERRORS = 3;

export interface WeightChange {
  readonly old: number;
  readonly new: number;
  /** Whether chance alone could have made a difference this large. */
  readonly isNoise: boolean;
}

export interface FunctionChange extends Frame {
  /** The weight of the samples that were taken in it. */
  readonly self: WeightChange;
  /** That as a part of its profile, from 0 to 1. */
  readonly share: WeightChange;
}

export interface ProfileDiff {
  /** Of all the samples. Chance has next to no part in it. */
  readonly weight: Omit<WeightChange, 'isNoise'>;
  /** The largest change of `self` first. */
  readonly functions: readonly FunctionChange[];
}

/** By the key of an aligned frame: its line in the last profile that has it. One that stands for several there has none. */
function linesOf(aligned: readonly (readonly Frame[])[], originals: readonly (readonly Frame[])[]) {
  const lines = new Map<string, number | undefined>();
  for (const [side, frames] of aligned.entries()) {
    const seen = new Set<string>();
    for (const [index, key] of frames.map(frameKeyOf).entries()) {
      lines.set(key, seen.has(key) ? undefined : originals[side]?.[index]?.line);
      seen.add(key);
    }
  }
  return lines;
}

/**
 * Both profiles, with each frame as it is in any build. Functions are then matched by name, so that a binary may be
 * renamed. Only a name that one profile has in several files keeps its file.
 */
export function alignProfiles<Kind extends Profile>(old: Kind, current: Kind): [Kind, Kind] {
  const lists = [old, current].map(({ frames }) => frames.map(lastingFrameOf)) as [Frame[], Frame[]];
  const keyOf = (frame: Frame) => `${frame.kind} ${fullNameOf(frame)}`;
  const ambiguous = new Set<string>();
  const files = new Map<string, string | undefined>();
  for (const frames of lists) {
    const own = new Map<string, string | undefined>();
    for (const frame of frames) {
      const key = keyOf(frame);
      if (own.has(key) && own.get(key) !== frame.file) ambiguous.add(key);
      own.set(key, frame.file);
      files.set(key, frame.file);
    }
  }
  const align = (frames: readonly Frame[]) =>
    frames.map((frame) =>
      ambiguous.has(keyOf(frame)) ? frame : { ...frame, file: files.get(keyOf(frame)) },
    );
  const aligned = [align(lists[0]), align(lists[1])] as const;
  const lines = linesOf(aligned, [old.frames, current.frames]);
  const withLine = (frame: Frame) => ({ ...frame, line: lines.get(frameKeyOf(frame)) });
  const [oldNames, names] = [old, current].map(
    ({ threads }) => new Set(threads.map(({ process }) => process)),
  );
  const [renamed] = oldNames?.size === 1 && names?.size === 1 ? names : [];
  const threads = old.threads.map((thread) => ({ ...thread, process: renamed ?? thread.process }));
  return [
    { ...old, frames: aligned[0].map(withLine), threads },
    { ...current, frames: aligned[1].map(withLine) },
  ];
}

/** Of the weights of some samples. */
class Sum {
  count = 0;
  weight = 0;
  squares = 0;

  add(weight: number): void {
    this.count++;
    this.weight += weight;
    this.squares += weight ** 2;
  }
}

type Pair = readonly [old: Sum, current: Sum];

const changeOf = (old: number, current: number, variance: number): WeightChange => ({
  old,
  new: current,
  isNoise: Math.abs(current - old) <= STANDARD_ERRORS * Math.sqrt(variance),
});

/** Which function a sample falls in is chance, so the variance is binomial. Any sum can also be off by one sample. */
const varianceOf = (part: Sum, whole: Sum) =>
  part.squares * (1 - part.weight / whole.weight) + whole.squares / whole.count;

const selfChangeOf = ([old, current]: Pair, [oldWhole, whole]: Pair) =>
  changeOf(old.weight, current.weight, varianceOf(old, oldWhole) + varianceOf(current, whole));

/** The test of two proportions. */
function shareChangeOf([old, current]: Pair, [oldWhole, whole]: Pair): WeightChange {
  const pooled = (old.weight + current.weight) / (oldWhole.weight + whole.weight);
  const perSample = oldWhole.squares / oldWhole.weight ** 2 + whole.squares / whole.weight ** 2;
  return changeOf(
    old.weight / oldWhole.weight,
    current.weight / whole.weight,
    pooled * (1 - pooled) * perSample,
  );
}

/** They must be aligned, and each must have samples. */
export function diffProfiles(profiles: readonly [old: Profile, current: Profile]): ProfileDiff {
  const wholes: Pair = [new Sum(), new Sum()];
  const byFunction = new Map<string, { frame: Frame; sums: Pair }>();
  for (const side of [0, 1] as const) {
    const { frames, leaves, sampleStacks, weights } = profiles[side];
    const sums = frames.map((frame) => {
      const key = frameKeyOf(frame);
      const found = byFunction.get(key) ?? { frame, sums: [new Sum(), new Sum()] };
      byFunction.set(key, found);
      return found.sums[side];
    });
    weights.forEach((weight, sample) => {
      sums[leaves[sampleStacks[sample] as number] as number]?.add(weight);
      wholes[side].add(weight);
    });
  }
  const sizeOf = ({ self }: FunctionChange) => Math.abs(self.new - self.old);
  const functions = [...byFunction.values()]
    .filter(({ sums }) => sums.some(({ weight }) => weight > 0))
    .map(({ frame, sums }) => ({
      ...frame,
      self: selfChangeOf(sums, wholes),
      share: shareChangeOf(sums, wholes),
    }))
    .sort((one, other) => sizeOf(other) - sizeOf(one));
  return { weight: { old: wholes[0].weight, new: wholes[1].weight }, functions };
}
