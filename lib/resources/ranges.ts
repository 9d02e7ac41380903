/** Both ends are included. */
export type Range = readonly [begin: number, end: number];

/** Sorted, with those that overlap or touch joined. */
export function coalesce(ranges: readonly Range[]): Range[] {
  const joined: [number, number][] = [];
  for (const [begin, end] of ranges.toSorted(([a], [b]) => a - b)) {
    const last = joined.at(-1);
    if (last && begin <= last[1] + 1) last[1] = Math.max(last[1], end);
    else joined.push([begin, end]);
  }
  return joined;
}

/** Both must be coalesced, and the result is. */
export function subtractRanges(from: readonly Range[], taken: readonly Range[]): Range[] {
  const left: Range[] = [];
  let index = 0;
  for (let [begin, end] of from) {
    for (let gap = taken[index]; gap && gap[0] <= end; gap = taken[++index]) {
      if (gap[0] > begin) left.push([begin, gap[0] - 1]);
      begin = Math.max(begin, gap[1] + 1);
      if (gap[1] > end) break;
    }
    if (begin <= end) left.push([begin, end]);
  }
  return left;
}

export const sizeOfRanges = (ranges: readonly Range[]): number =>
  ranges.reduce((size, [begin, end]) => size + end - begin + 1, 0);
