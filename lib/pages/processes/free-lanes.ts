import { firstWhere } from './bisect.js';

/** Beyond this many gaps, a block goes to the bottom, so that no table takes quadratic time to search. */
const MOST_GAPS_TRIED = 64;

/** Hands out runs of neighbouring lanes, each as high up as it fits. */
export class FreeLanes {
  /** The most that were ever in use. */
  height = 0;
  /** In order, and no two touch. The last has no end. */
  readonly #gaps = [{ from: 0, to: Infinity }];

  /** Returns the first of `count` lanes. */
  take(count: number): number {
    const gaps = this.#gaps;
    const found = gaps.findIndex(({ from, to }, index) => to - from >= count || index === MOST_GAPS_TRIED);
    const index = found === MOST_GAPS_TRIED ? gaps.length - 1 : found;
    const gap = gaps[index] as (typeof gaps)[number];
    gap.from += count;
    if (gap.from === gap.to) gaps.splice(index, 1);
    this.height = Math.max(this.height, gap.from);
    return gap.from - count;
  }

  release(first: number, count: number): void {
    const gaps = this.#gaps;
    const index = firstWhere(gaps, ({ from }) => from > first);
    const [above, below] = [gaps[index - 1], gaps[index]];
    const gap = below?.from === first + count ? below : { from: first, to: first + count };
    if (above?.to === first) {
      above.to = gap.to;
      if (gap === below) gaps.splice(index, 1);
    } else {
      gap.from = first;
      if (gap !== below) gaps.splice(index, 0, gap);
    }
  }
}
