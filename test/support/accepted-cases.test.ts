import fc from 'fast-check';
import { expect, test } from 'vitest';
import { IsometerError } from '../../lib/common/errors.js';
import { checkProperty, unlessRefused } from '../properties/support.js';

/** A property of a parser that accepts one case in `every`. */
function acceptingOneIn(every: number) {
  let cases = 0;
  const parse = () => {
    if (++cases % every !== 0) throw new IsometerError('INVALID_ARGUMENT', 'refused');
    return cases;
  };
  return fc.property(fc.nat(), () => void unlessRefused(parse));
}

test('a property goes on until it has accepted enough cases, and fails if its parser refuses nearly all', async () => {
  expect(await checkProperty(acceptingOneIn(1))).toBe(30);
  expect(await checkProperty(acceptingOneIn(10))).toBe(150);
  await expect(checkProperty(acceptingOneIn(100))).rejects.toThrow('only 6 of 600 cases were accepted');
});
