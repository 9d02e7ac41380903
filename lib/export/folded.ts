// Folded stacks, which flamegraph.pl and speedscope read: one line a stack, with its weight.

import { printable } from '../common/text.js';
import { Interned, StackTree } from '../profile/builder.js';
import type { Frame, RecordedProfile } from '../profile/model.js';
import { fullNameOf } from '../profile/names.js';

/** The format has no escapes. A semicolon would split a frame, and a number at its end would be read as a weight. */
const foldable = (name: string) =>
  printable(name)
    .replaceAll(';', ':')
    .replace(/\s(?=\d+(?:\.\d*)?$)/, '_');

/** Gives each distinct list of names one index, however many frames have those names. */
class Paths {
  readonly #names = new Interned<string>();
  readonly #paths = new StackTree();

  nameIndexOf(name: string): number {
    const safe = foldable(name);
    return this.#names.indexOf(safe, safe);
  }

  /** `caller` is a path, or -1. */
  extend(caller: number, name: number): number {
    return this.#paths.indexOf(caller, name);
  }

  textOf(process: number, path: number): string {
    const names = [];
    for (let at = path; at >= 0; at = this.#paths.callers[at] as number)
      names.push(this.#names.items[this.#paths.leaves[at] as number]);
    return `${this.#names.items[process]};${names.reverse().join(';')}`;
  }
}

/** Each line has a weight for each profile, in microseconds or events. Two make a differential flame graph. */
export function writeFolded(profiles: readonly RecordedProfile[], write: (text: string) => void): void {
  const paths = new Paths();
  /** By process, then by path. */
  const lines = new Map<number, Map<number, number[]>>();
  for (const [column, profile] of profiles.entries()) {
    const { leaves, callers, sampleStacks, sampleThreads } = profile;
    const names = profile.frames.map((frame: Frame) => paths.nameIndexOf(fullNameOf(frame)));
    const pathOf = new Int32Array(leaves.length);
    for (let stack = 0; stack < leaves.length; stack++) {
      const caller = callers[stack] as number;
      const name = names[leaves[stack] as number] as number;
      pathOf[stack] = paths.extend(caller < 0 ? -1 : (pathOf[caller] as number), name);
    }
    const linesOf = profile.threads.map(({ process }) => {
      const name = paths.nameIndexOf(process);
      return lines.get(name) ?? (lines.set(name, new Map()).get(name) as Map<number, number[]>);
    });
    profile.weights.forEach((weight, sample) => {
      const own = linesOf[sampleThreads[sample] as number] as Map<number, number[]>;
      const path = pathOf[sampleStacks[sample] as number] as number;
      const sums = own.get(path) ?? profiles.map(() => 0);
      sums[column] = (sums[column] as number) + weight;
      own.set(path, sums);
    });
  }
  const scale = profiles[0]?.method.unit === 'nanoseconds' ? 1000 : 1;
  for (const [process, own] of lines)
    for (const [path, sums] of own)
      write(`${paths.textOf(process, path)} ${sums.map((sum) => Math.round(sum / scale)).join(' ')}\n`);
}
