import { expect, test } from 'vitest';
import { valueAxis } from '../../lib/pages/recording/axes.js';

test.for([
  ['seconds/s', 100],
  ['ratio', 100],
  ['percent', 1],
] as const)('at any step, a tick of %s is labelled with its own value', ([unit, scale]) => {
  const { incrs, values } = valueAxis(unit);
  const ticks = incrs.filter((step) => step < 1000).flatMap((step) => [step, 3 * step]);
  expect(values(undefined, ticks).map(Number.parseFloat)).toEqual(
    ticks.map((tick) => expect.closeTo(tick * scale, 6)),
  );
});
