/**
 * A comparison is `{ what, ours, unit, peer: { name, value }, target: { atMost } | { atLeast } }`.
 * The target bounds the ratio of our figure to the peer's or, with no peer, the figure itself.
 */

const judged = ({ ours, peer }) => (peer ? ours / peer.value : ours);

export function meetsTarget(comparison) {
  const { atLeast = -Infinity, atMost = Infinity } = comparison.target;
  return judged(comparison) >= atLeast && judged(comparison) <= atMost;
}

export function formatComparison(comparison) {
  const { what = 'isometer', ours, unit, peer, target } = comparison;
  const figure = (value) => `${Number(value.toPrecision(4))} ${unit}`;
  const cells = [`${what} ${figure(ours)}`.padEnd(30)];
  if (peer) cells.push(`${peer.name} ${figure(peer.value)}`.padEnd(30), `${judged(comparison).toFixed(3)}x`);
  if (target) {
    const bound = target.atMost === undefined ? `>= ${target.atLeast}` : `<= ${target.atMost}`;
    cells.push(
      `target ${bound}${peer ? 'x' : ` ${unit}`}`.padEnd(16),
      meetsTarget(comparison) ? 'met' : 'MISSED',
    );
  }
  return `  ${cells.join('  ')}`.trimEnd();
}
