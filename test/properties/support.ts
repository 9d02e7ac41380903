import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { afterAll, test } from 'vitest';
import { IsometerError } from '../../lib/common/errors.js';

const RUNS_PER_SEED = 30;
const FUZZ_MS = Number(process.env.FUZZ_SECONDS ?? 0) * 1000;
const FIRST_SEED = Number(process.env.FUZZ_SEED ?? 1);

/** A property tries further seeds until it has accepted this many cases, and fails if these seeds are not enough. */
const LEAST_ACCEPTED = 15;
const MOST_SEEDS = 20;

/** For each place at which the running property may turn a case away, how many it has accepted. */
const acceptedAt = new Map<string, number>();

/** For a property that checks only some cases: gives `isAccepted`, and counts it under `place`. */
export function accepted(place: string, isAccepted: boolean): boolean {
  acceptedAt.set(place, (acceptedAt.get(place) ?? 0) + Number(isAccepted));
  return isAccepted;
}

/** Tries one seed after another, for at least `milliseconds`. Resolves with the number of cases. */
export async function checkProperty(property, milliseconds = 0): Promise<number> {
  acceptedAt.clear();
  const tooFew = () => [...acceptedAt].filter(([, count]) => count < LEAST_ACCEPTED);
  const deadline = performance.now() + milliseconds;
  let seeds = 0;
  do {
    await fc.assert(property, { seed: (FIRST_SEED + seeds++) | 0, numRuns: RUNS_PER_SEED });
    await setImmediate();
  } while (performance.now() < deadline || (tooFew().length > 0 && seeds < MOST_SEEDS));
  const cases = seeds * RUNS_PER_SEED;
  for (const [place, count] of tooFew())
    throw new Error(`only ${count} of ${cases} cases were accepted, and so checked, at: ${place}`);
  return cases;
}

/**
 * A test for each property, or for each function that sets one up. With FUZZ_SECONDS they share that time.
 * FUZZ_SEED, set to the seed that a failure prints, repeats it.
 */
export function checkProperties(properties: Record<string, unknown>) {
  const shareMs = FUZZ_MS / Object.keys(properties).length;
  for (const [name, given] of Object.entries(properties)) {
    test(name, { timeout: shareMs + 300_000 }, async (context) => {
      const cases = await checkProperty(typeof given === 'function' ? await given(context) : given, shareMs);
      if (FUZZ_MS) console.log(`executions: ${cases}`);
    });
  }
}

/**
 * What `parse` gives, or nothing if it throws an error of ours. Any other error fails the test.
 * A case counts as accepted if it gives something.
 */
export function unlessRefused(parse) {
  const count = (result) => {
    accepted(`${parse}`, result !== undefined);
    return result;
  };
  const allow = (error) => {
    count(undefined);
    if (!(error instanceof IsometerError)) throw error;
  };
  try {
    const result = parse();
    return result instanceof Promise ? result.then(count, allow) : count(result);
  } catch (error) {
    return allow(error);
  }
}

/** Every number at any depth. */
export function numbersIn(value): number[] {
  if (typeof value === 'number') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(numbersIn) : [];
}

const AWKWARD = [
  ...'-+.,:;/\\{}[]()*?=%"\' \t\n\r\0e0',
  ...['\u00a0', '\u2028', '\ufeff', '😀', '__proto__', 'constructor', 'NaN', 'Infinity', '1e999', '0x10'],
  '9'.repeat(20),
  '9'.repeat(400),
];

export const anyText = fc.oneof(fc.string(), fc.string({ unit: 'binary' }), fc.constantFrom(...AWKWARD));

export const textOf = (characters: Iterable<string>, constraints = {}) =>
  fc.string({ unit: fc.constantFrom(...characters), ...constraints });

/** Valid text after a few edits, which gets deeper into a parser than random text does. */
export function nearly(valid: fc.Arbitrary<string>) {
  const edit = fc.tuple(fc.nat(), fc.nat(3), fc.oneof(fc.constantFrom('', ...AWKWARD), anyText));
  return fc.tuple(valid, fc.array(edit, { maxLength: 3 })).map(([text, edits]) =>
    edits.reduce((edited, [place, removed, added]) => {
      const at = place % (edited.length + 1);
      return edited.slice(0, at) + added + edited.slice(at + removed);
    }, text),
  );
}

/** Valid JSON data with one value, at any depth, replaced or removed. */
export function nearlyData(valid: fc.Arbitrary<unknown>) {
  const placesIn = (holder) =>
    Object.entries(holder).flatMap(([key, value]) => [
      [holder, key],
      ...(typeof value === 'object' && value ? placesIn(value) : []),
    ]);
  const other = fc.oneof(fc.constantFrom(undefined, -1, 0, 1e308), anyText, fc.jsonValue({ maxDepth: 1 }));
  return fc.tuple(valid, fc.nat(), other).map(([data, place, value]) => {
    const root = { data: structuredClone(data) };
    const places = placesIn(root);
    const [holder, key] = places[place % places.length];
    holder[key] = value;
    return root.data ?? null;
  });
}

/** A directory that lasts as long as the test file. `write` returns the path. */
export function scratchTree() {
  const root = mkdtempSync(join(tmpdir(), 'isometer-test-'));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  const write = (name: string, content: string | Uint8Array) => {
    const path = join(root, name);
    mkdirSync(dirname(path), { recursive: true });
    // Truncating a file in place makes ext4 flush it.
    rmSync(path, { force: true });
    writeFileSync(path, content);
    return path;
  };
  return { root, write };
}
