import { expect, test } from 'vitest';
import { formatOffset, formatQuantity } from '../../lib/export/quantity.js';

test.for([
  [1.5, 'seconds/s', '150.0%'],
  [2048, 'bytes/s', '2.0 KiB/s'],
  [1234, 'count/s', '1,234/s'],
  [42, 'percent', '42.0%'],
  [250, 'joules/s', '250 W'],
  [1.98e9, 'hertz', '1.98 GHz'],
  [3, 'MiB', '3 MiB'],
])('%d %s is %s', ([value, unit, text]) => {
  expect(formatQuantity(value, unit)).toBe(text);
});

test('an offset that rounds up carries into the minutes', () => {
  expect([4.25, 59.9999, 3725.5].map((seconds) => formatOffset(seconds))).toEqual([
    '4.250 s',
    '1:00.000',
    '1:02:05.500',
  ]);
});
