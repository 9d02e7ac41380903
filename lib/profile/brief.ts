// What a profile says in a few figures, for a terminal and for JSON.
import { weightsByFunction, weightsByStack } from './functions.js';
import { type Frame, MARKS, type Profile } from './model.js';
import { isUnnamed } from './names.js';

export interface TopFunction extends Frame {
  /** The weight of the samples that were taken in it, and of those that have it anywhere in their stack. */
  readonly self: number;
  readonly total: number;
  /** The names of the processes in which it was sampled, the busiest first. */
  readonly processes: readonly string[];
}

export interface ProfileBrief {
  readonly samples: number;
  /** Of all the samples. */
  readonly weight: number;
  /** Parts of the weight, from 0 to 1. Without samples there are none. */
  readonly shares?: Readonly<Record<'whole' | 'broken' | 'cut' | 'unnamed', number>>;
  /** The files whose code was sampled and has no symbols, the busiest first. */
  readonly unnamedFiles: readonly string[];
  /** By self weight. */
  readonly functions: readonly TopFunction[];
}

class Tally extends Map<string, number> {
  add(key: string, weight: number): void {
    this.set(key, (this.get(key) ?? 0) + weight);
  }

  get heaviestFirst(): string[] {
    return [...this].sort(([, one], [, other]) => other - one).map(([key]) => key);
  }
}

export function briefOf(profile: Profile, top: number): ProfileBrief {
  const { frames, threads, leaves, sampleStacks, sampleThreads, weights } = profile;
  const { whole, self, total } = weightsByFunction(profile, weightsByStack(profile));
  const selfOf = (frame: number) => self[frame] as number;
  const sampled = [...frames.keys()].filter(selfOf).sort((one, other) => selfOf(other) - selfOf(one));
  const processes = new Map(sampled.slice(0, top).map((frame) => [frame, new Tally()]));
  weights.forEach((weight, sample) => {
    const tally = processes.get(leaves[sampleStacks[sample] as number] as number);
    tally?.add(threads[sampleThreads[sample] as number]?.process as string, weight);
  });
  const unnamedFiles = new Tally();
  let unnamed = 0;
  for (const index of sampled) {
    const frame = frames[index] as Frame;
    if (!isUnnamed(frame)) continue;
    unnamed += selfOf(index);
    if (frame.file) unnamedFiles.add(frame.file, selfOf(index));
  }
  const under = (mark: string) =>
    total[frames.findIndex(({ kind, name }) => kind === 'mark' && name === mark)] ?? 0;
  const [broken, cut] = [under(MARKS.broken), under(MARKS.cut)];
  const shares = whole > 0 && {
    whole: (whole - broken - cut) / whole,
    broken: broken / whole,
    cut: cut / whole,
    unnamed: unnamed / whole,
  };
  return {
    samples: weights.length,
    weight: whole,
    ...(shares && { shares }),
    unnamedFiles: unnamedFiles.heaviestFirst,
    functions: [...processes].map(([frame, tally]) => ({
      ...(frames[frame] as Frame),
      self: selfOf(frame),
      total: total[frame] as number,
      processes: tally.heaviestFirst,
    })),
  };
}
