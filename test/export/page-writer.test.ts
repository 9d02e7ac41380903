import { expect, test } from 'vitest';
import { PageWriter } from '../../lib/export/prometheus/text.js';

test('a number is written as JavaScript writes it', () => {
  const powers = Array.from({ length: 23 }, (_, exponent) => 10 ** exponent);
  const values = [...powers, 2 ** 31, 2 ** 53].flatMap((value) => [value - 1, value, -value, value / 3]);
  const collect = (_, emit) => {
    for (const value of values) emit({ a: 'b' }, { c: 'd' }, value);
  };
  const page = new PageWriter().write([{ name: 'n', help: '', kind: 'gauge', collect }], undefined);
  expect(page.toString().split('\n').slice(2, -1)).toEqual(values.map((value) => `n{a="b",c="d"} ${value}`));
});
