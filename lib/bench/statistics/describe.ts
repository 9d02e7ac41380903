export function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

function quantile(sorted: Float64Array, share: number): number {
  const position = (sorted.length - 1) * share;
  const below = sorted[Math.floor(position)] ?? Number.NaN;
  const above = sorted[Math.ceil(position)] ?? Number.NaN;
  return below + (above - below) * (position % 1);
}

/** `values` must not be empty. */
export function describe(values: readonly number[]) {
  const sorted = Float64Array.from(values).sort();
  const count = sorted.length;
  const mean = sum(sorted) / count;
  const [lowerQuartile, upperQuartile] = [quantile(sorted, 0.25), quantile(sorted, 0.75)];
  const reach = 1.5 * (upperQuartile - lowerQuartile);
  return {
    count,
    median: quantile(sorted, 0.5),
    lowerQuartile,
    upperQuartile,
    mean,
    stddev: count > 1 ? Math.sqrt(sum(values.map((value) => (value - mean) ** 2)) / (count - 1)) : null,
    min: quantile(sorted, 0),
    max: quantile(sorted, 1),
    outliers: values.filter((value) => value < lowerQuartile - reach || value > upperQuartile + reach).length,
  };
}
