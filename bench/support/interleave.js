export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Gives each contender a turn in every round, in rotating order, so that a noisy moment costs them all alike.
 * A contender returns a figure or a list of them. The result has the median of each, under the same name.
 */
export async function interleave(rounds, contenders) {
  const names = Object.keys(contenders);
  const figures = new Map(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const turn of names.keys()) {
      const name = names[(round + turn) % names.length];
      figures.get(name).push(await contenders[name]());
    }
  }
  return Object.fromEntries(names.map((name) => [name, median(figures.get(name).flat())]));
}
