import { expect, test } from 'vitest';
import { csvCell, csvLine } from '../../lib/export/csv.js';

test.for([
  ['make', 'make'],
  ['a,b', '"a,b"'],
  ['say "hi"\n', '"say ""hi""\n"'],
  ['x;=1+1', '"x;=1+1"'],
  ['=1+1', "'=1+1"],
  [' @SUM(A1)', "' @SUM(A1)"],
  ['-rf', "'-rf"],
  ['+1,2', '"\'+1,2"'],
  [-1.5, '-1.5'],
  [0, '0'],
])('%j is written as %j', ([value, cell]) => {
  expect(csvCell(value)).toBe(cell);
});

test('an absent value is an empty cell', () => {
  expect(csvLine([1, undefined, null, Number.NaN, 'a'])).toBe('1,,,,a\n');
});
