import { expect, test } from 'vitest';
import { parseDuration, parseSize } from '../../lib/metrics/units.js';

test.for([
  ['250ms', 250],
  ['250 ms', 250],
  ['10secs', 10_000],
  ['1mins', 60_000],
  [' 1.5H ', 5_400_000],
  ['1h 30m', 5_400_000],
  ['.5s', 500],
  ['500µs', 0.5],
  ['0', 0],
  [250, 250],
])('the duration %j is %d ms', ([text, milliseconds]) => {
  expect(parseDuration(text, 'x')).toBe(milliseconds);
});

test.for(['', '5', '-1s', '1,5s', '1e3s', '5 parsecs', '1m30', Number.NaN, -1, null])(
  '%j is not a duration',
  (text) => {
    expect(() => parseDuration(text, '--timeout')).toThrow(/^--timeout: .* 250ms/);
  },
);

test.for([
  ['1.5G', 1_610_612_736],
  ['512MiB', 536_870_912],
  ['512mb', 536_870_912],
  ['512 Mi', 536_870_912],
  ['2k', 2048],
  ['100 bytes', 100],
  ['100', 100],
  [4096, 4096],
])('the size %j is %d bytes', ([text, bytes]) => {
  expect(parseSize(text, 'x')).toBe(bytes);
});

test.for(['', 'G', '-1G', '1,024M', '1X', '1GG', '99999999P', Number.NaN, {}])('%j is not a size', (text) => {
  expect(() => parseSize(text, '--memory')).toThrow(/^--memory: .* 512M/);
});
