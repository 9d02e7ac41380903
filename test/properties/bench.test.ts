import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect } from 'vitest';
import { loadBaseline } from '../../lib/bench/baseline.js';
import { readConditions } from '../../lib/bench/conditions.js';
import { combinationsOf, substitute } from '../../lib/bench/parameters.js';
import { readText } from '../../lib/bench/read-text.js';
import { loadSuite } from '../../lib/bench/suite.js';
import { parseThresholds } from '../../lib/bench/thresholds.js';
import { foldArguments } from '../../lib/cli/bench/fold-arguments.js';
import { toBenchmark } from '../../lib/cli/bench/to-benchmark.js';
import {
  anyText,
  checkProperties,
  nearly,
  nearlyData,
  numbersIn,
  scratchTree,
  textOf,
  unlessRefused,
} from './support.js';

const { root, write } = scratchTree();
const fixture = (name: string) => readFileSync(new URL(`../bench/fixtures/${name}`, import.meta.url), 'utf8');
const word = anyText.filter((text) => !text.includes('\0'));

/** A whole number of units of the last place, written by hand. */
function decimal(units: bigint, places: number): string {
  const digits = `${units < 0n ? -units : units}`.padStart(places + 1, '0');
  return (units < 0n ? '-' : '') + (places ? `${digits.slice(0, -places)}.${digits.slice(-places)}` : digits);
}

/** For one of several parts, all of which must be valid for the whole to be accepted. */
const oftenValid = (text: string) => fc.oneof(fc.constant(text), nearly(fc.constant(text)));

const OPTIONS = [{ short: '-L', long: '--parameter-list', flags: '-L, --parameter-list <name values>' }];

async function thresholdsOf(rule: string) {
  const { options } = await toBenchmark(['true'], { gate: [rule], baseline: 'saved.json' });
  return Object.fromEntries(parseThresholds(options, []));
}

const baselineText = fc.constantFrom(fixture('baseline-v1.json'), fixture('hyperfine-1.15.json'));

checkProperties({
  'a scan is exact in its last decimal place, however large its numbers': fc.property(
    fc.oneof(fc.bigInt(-999n, 999n), fc.bigInt(-(2n ** 70n), 2n ** 70n)),
    fc.bigInt(1n, 999n),
    fc.nat(20),
    fc.nat(4),
    (from, step, steps, places) => {
      const values = Array.from({ length: steps + 1 }, (_, index) =>
        decimal(from + BigInt(index) * step, places),
      );
      const range = { from: values[0], to: values.at(-1), step: decimal(step, places) };
      expect(combinationsOf({ n: range }).map(({ n }) => n)).toEqual(values);
    },
  ),

  'any other scan gives distinct numbers, or is refused': fc.property(
    oftenValid('1.5'),
    oftenValid('4'),
    fc.oneof(oftenValid('0.5'), fc.double()),
    (from, to, step) => {
      const values = (unlessRefused(() => combinationsOf({ n: { from, to, step } })) ?? [{ n: '0' }]).map(
        ({ n }) => n,
      );
      expect(values.length).toBeGreaterThan(0);
      expect([new Set(values).size, values.filter((value) => !/^-?\d+(\.\d+)?$/.test(value))]).toEqual([
        values.length,
        [],
      ]);
    },
  ),

  'the values of -L reach the command as they were': fc.asyncProperty(
    fc.array(fc.oneof(word, textOf(['\\', ',', 'a', '{n}', '$&'])), { minLength: 1 }),
    async (values) => {
      const list = values.map((value) => value.replace(/[\\,]/g, '\\$&')).join(',');
      const [, folded, line] = foldArguments(['-L', 'n', list, '<{n}>'], OPTIONS);
      const { commands } = await toBenchmark([line], { parameterList: [folded] });
      expect(commands.map(({ command, parameters }) => substitute(command, parameters))).toEqual(
        values.map((value) => `<${value}>`),
      );
    },
  ),

  'a gate is its percentage, and any other is a finite share or is refused': fc.asyncProperty(
    fc.nat(8000),
    nearly(fc.constant('wall=2.5%')),
    async (eighths, other) => {
      expect(await thresholdsOf(`wall=${eighths / 8}%`)).toEqual({ wallSeconds: eighths / 8 / 100 });
      const shares = numbersIn(await unlessRefused(() => thresholdsOf(other)));
      expect(shares.filter((share) => !(share >= 0 && share < Infinity))).toEqual([]);
    },
  ),

  'a damaged baseline is refused, or has finite numbers': fc.property(
    fc.oneof(
      nearly(baselineText),
      nearlyData(baselineText.map((text) => JSON.parse(text))).map((data) => JSON.stringify(data)),
    ),
    (text) => {
      const baseline = unlessRefused(() => loadBaseline(write('baseline.json', text)));
      expect(numbersIn(baseline).filter((number) => !Number.isFinite(number))).toEqual([]);
    },
  ),

  'a suite keeps its commands as text, and a damaged one is refused or has commands': fc.property(
    textOf([...'a1. #:"\\é😀'], { minLength: 1 }).map((text) => `x${text}`),
    nearly(fc.constantFrom(fixture('suite-v1.yaml'), fixture('suite.json'))),
    (command, other) => {
      expect(loadSuite(write('suite.json', JSON.stringify({ commands: [{ command }] }))).commands).toEqual([
        { command },
      ]);
      expect(
        unlessRefused(() => loadSuite(write('suite.yaml', other)))?.commands.length ?? 1,
      ).toBeGreaterThan(0);
    },
  ),

  'text is the same in each encoding, with or without a byte-order mark': fc.property(
    fc.string({ unit: 'grapheme' }),
    fc.constantFrom('', '\ufeff'),
    (rest, mark) => {
      const text = `#a${rest}`;
      const wide = () => Buffer.from(mark + text, 'utf16le');
      for (const bytes of [Buffer.from(mark + text), wide(), wide().swap16()])
        expect(readText(write('text', bytes), 'file')).toBe(text);
    },
  ),

  "the machine's load comes from the right fields, whatever this process is called": fc.property(
    fc.array(fc.nat(), { minLength: 20, maxLength: 20 }),
    textOf('a) (\n1'),
    (ticks, name) => {
      write('proc/stat', `cpu  ${ticks.slice(0, 10).join(' ')}\ncpu0 1\ncpu1 1\nintr 0\n`);
      write('proc/self/stat', `1 (${name}) R ${ticks.join(' ')}\n`);
      expect(readConditions(root)).toMatchObject({
        cpuCount: 2,
        busyTicks: ticks[0] + ticks[1] + ticks[2],
        stolenTicks: ticks[7],
        ownTicks: ticks[10] + ticks[11] + ticks[12] + ticks[13],
      });
    },
  ),
});
