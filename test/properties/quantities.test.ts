import { readdirSync, readFileSync } from 'node:fs';
import { constants } from 'node:os';
import fc from 'fast-check';
import { expect } from 'vitest';
import { signalNumber } from '../../lib/common/signals.js';
import { checkId, isId } from '../../lib/containers/ids.js';
import { parseDuration, parseSize } from '../../lib/metrics/units.js';
import { parseRanges } from '../../lib/perf/sysfs.js';
import { formatCpuList, parseCpuList } from '../../lib/resources/cpu-list.js';
import { parseIoLimits } from '../../lib/resources/io-limits.js';
import { parseAllotment } from '../../lib/resources/limits.js';
import { need } from '../support/needs.js';
import { anyText, checkProperties, nearly, numbersIn, unlessRefused } from './support.js';

const MILLISECONDS = {
  ns: 1e-6,
  us: 1e-3,
  ms: 1,
  s: 1e3,
  secs: 1e3,
  m: 6e4,
  mins: 6e4,
  h: 36e5,
  days: 864e5,
};
const BYTES = { '': 1, B: 1, k: 2 ** 10, KB: 2 ** 10, Mi: 2 ** 20, MiB: 2 ** 20, G: 2 ** 30, tb: 2 ** 40 };

/** In eighths, which are exact both in decimal and in binary. */
const quantityIn = (units: Record<string, number>) =>
  fc
    .tuple(fc.nat(8000), fc.constantFrom('', ' '), fc.constantFrom(...Object.entries(units)))
    .map(([eighths, gap, [unit, worth]]) => ({
      text: `${eighths / 8}${gap}${unit}`,
      value: (eighths / 8) * worth,
    }));

const size = quantityIn(BYTES);
const duration = fc.array(quantityIn(MILLISECONDS), { minLength: 1, maxLength: 3 }).map((parts) => ({
  text: parts.map(({ text }) => text).join(''),
  value: parts.reduce((sum, { value }) => sum + value, 0),
}));
const cpuList = fc.array(fc.tuple(fc.nat(300), fc.nat(9)), { minLength: 1 }).map((ranges) => ({
  text: ranges.map(([first, more]) => (more ? `${first}-${first + more}` : first)).join(','),
  value: Array.from({ length: 310 }, (_, cpu) => cpu).filter((cpu) =>
    ranges.some(([first, more]) => cpu >= first && cpu <= first + more),
  ),
}));
const anyQuantity = fc.oneof(
  nearly(fc.oneof(size, duration, cpuList).map(({ text }) => text)),
  fc.double(),
  fc.integer(),
  fc.constantFrom(null, true, [], {}, 'unlimited'),
);

const isAmount = (value: number) => value >= 0 && value <= Number.MAX_SAFE_INTEGER;
const LIMITS = 'cpus cpuWeight cpuset memory swap pids gpus io timeout cpuTime killGrace'.split(' ');

function findDisk(context): string {
  need(context, 'block-device');
  const [name] = readdirSync('/sys/block');
  return readFileSync(`/sys/block/${name}/dev`, 'utf8').trim();
}

checkProperties({
  'a duration is the sum of its parts, and a size is its number times its unit': fc.property(
    duration,
    size,
    (time, space) => {
      expect(parseDuration(time.text, 'x')).toBe(time.value);
      expect(parseSize(space.text, 'x')).toBe(Math.round(space.value));
    },
  ),

  'anything else is an amount, or is refused': fc.property(anyQuantity, (given) => {
    expect(unlessRefused(() => parseDuration(given, 'x')) ?? 0).toSatisfy(isAmount);
    expect(unlessRefused(() => parseSize(given, 'x')) ?? 0).toSatisfy(
      (bytes) => isAmount(bytes) && bytes % 1 === 0,
    );
  }),

  'a CPU list is the union of its ranges, and survives being written out': fc.property(
    cpuList,
    ({ text, value }) => {
      expect(parseCpuList(text)).toEqual(value);
      expect(parseCpuList(formatCpuList(value))).toEqual(value);
      expect(parseRanges(`${formatCpuList(value)}\n`)).toEqual(value);
    },
  ),

  'a limit or request is a finite amount, or is refused': fc.property(
    fc.constantFrom(...LIMITS),
    anyQuantity,
    (name, given) => {
      for (const kind of ['limits', 'requests']) {
        const allotment = unlessRefused(() => parseAllotment({ [kind]: { [name]: given } }));
        expect(numbersIn(allotment).filter((number) => !isAmount(number))).toEqual([]);
      }
    },
  ),

  'an I/O limit keeps its disk and its rates': (context) => {
    const device = findDisk(context);
    return fc.property(size, anyQuantity, ({ text, value }, other) => {
      const limits = unlessRefused(() => parseIoLimits({ device, readBytesPerSecond: `${text}/s` }));
      const bytes = Math.round(value);
      expect(limits).toEqual(bytes >= 4096 ? [{ device, readBytesPerSecond: bytes }] : undefined);
      const rates = numbersIn(unlessRefused(() => parseIoLimits({ device, writesPerSecond: other })));
      expect(rates.filter((rate) => rate !== Number(other))).toEqual([]);
    });
  },

  "a signal has the system's number, or is refused": fc.property(
    nearly(fc.constantFrom(...Object.keys(constants.signals))),
    (name) => {
      const number = unlessRefused(() => signalNumber(name));
      if (number) expect(number).toBe(constants.signals[name]);
    },
  ),

  'a container id that is accepted is a plain file name at each level': fc.property(
    fc.oneof(anyText, nearly(fc.constant('job-1.step'))),
    (id) => {
      expect(unlessRefused(() => checkId(id) ?? true) ?? false).toBe(isId(id));
      if (isId(id)) expect(id).not.toMatch(/^$|^\.|\.$|\.\.|[/\0\n]/);
    },
  ),
});
