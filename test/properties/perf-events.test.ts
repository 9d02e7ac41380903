import fc from 'fast-check';
import { expect } from 'vitest';
import { CounterFlag } from '../../lib/native/perf.js';
import { parseEvents } from '../../lib/perf/parse-events.js';
import { parseRanges, Sysfs } from '../../lib/perf/sysfs.js';
import {
  accepted,
  checkProperties,
  nearly,
  numbersIn,
  scratchTree,
  textOf,
  unlessRefused,
} from './support.js';

const { root, write } = scratchTree();
const PMUS = 'bus/event_source/devices';
const FILES = {
  [`${PMUS}/software/type`]: '1',
  [`${PMUS}/cpu/type`]: '4',
  [`${PMUS}/cpu/format/event`]: 'config:0-7,32-35',
  [`${PMUS}/cpu/format/umask`]: 'config:8-15',
  [`${PMUS}/cpu/format/ldlat`]: 'config1:0-15',
  [`${PMUS}/cpu/events/slots`]: 'event=0,umask=0x4',
  [`${PMUS}/cpu/events/slots.scale`]: '2.5e-1',
  'kernel/tracing/events/sched/sched_switch/id': '300',
};
for (const [file, text] of Object.entries(FILES)) write(file, `${text}\n`);

const parse = (text: string) => parseEvents(new Sysfs(root), [text]);
const written = (number: bigint, inHex: boolean) => (inHex ? `0x${number.toString(16)}` : `${number}`);
const bits = (count: number) => fc.bigInt(0n, 2n ** BigInt(count) - 1n);

// Numbers are from linux/perf_event.h.
const event = fc.oneof(
  fc.constantFrom(
    { text: 'cycles', type: 0, config: [0n, 0n, 0n] },
    { text: 'branch-misses', type: 0, config: [5n, 0n, 0n] },
    { text: 'page-faults', type: 1, config: [2n, 0n, 0n] },
    { text: 'LLC-store-misses', type: 3, config: [0x10102n, 0n, 0n] },
    { text: 'cpu/slots/', type: 4, config: [0x400n, 0n, 0n] },
  ),
  bits(64).map((code) => ({ text: `r${code.toString(16)}`, type: 4, config: [code, 0n, 0n] })),
  fc.tuple(bits(12), bits(8), bits(16), fc.boolean()).map(([code, umask, latency, inHex]) => ({
    text: `cpu/event=${written(code, inHex)},umask=${written(umask, !inHex)},ldlat=${latency}/`,
    type: 4,
    config: [(code & 0xffn) | (umask << 8n) | ((code >> 8n) << 32n), latency, 0n],
  })),
);

const list = fc
  .tuple(
    fc.uniqueArray(event, { minLength: 1, maxLength: 6, selector: ({ text }) => text }),
    fc.nat(6),
    fc.constantFrom('', ':u', ':k'),
  )
  .map(([events, grouped, modifier]) => {
    const texts = events.map(({ text }) => text);
    const group = grouped ? [`{${texts.slice(0, grouped)}}${modifier}`] : [];
    return {
      events,
      grouped,
      modifier,
      text: [...group, ...texts.slice(grouped).map((text) => text + modifier)].join(','),
    };
  });

function expectUsable(events = []) {
  expect(new Set(events.map(({ name }) => name)).size).toBe(events.length);
  expect(numbersIn(events).filter((number) => !Number.isFinite(number))).toEqual([]);
  for (const { encodings, unavailable } of events) {
    expect(encodings.length === 0).toBe(unavailable !== undefined);
    for (const { type, config } of encodings) {
      expect(type >>> 0).toBe(type);
      expect(config.map((word) => BigInt.asUintN(64, word))).toEqual(config);
    }
  }
}

const TOKENS = [
  ...'{},:/=*?.-_ ukrp019',
  'cpu',
  'software',
  'sched',
  'event',
  'name',
  'config',
  'slots',
  'cs',
  '0x',
  'l1d',
];

checkProperties({
  'a list gives each event its encoding, group and modes': fc.property(
    list,
    ({ events, grouped, modifier, text }) => {
      const parsed = parse(text);
      expect(parsed.map(({ encodings }) => encodings)).toMatchObject(
        events.map(({ type, config }) => [{ type, config }]),
      );
      for (const [index, { group, flags }] of parsed.entries()) {
        expect(group === parsed[0].group).toBe(index === 0 || index < grouped);
        expect(Boolean(flags & CounterFlag.excludeKernel)).toBe(modifier === ':u');
        expect(Boolean(flags & CounterFlag.excludeUser)).toBe(modifier === ':k');
      }
    },
  ),

  'any other text gives usable events, or is refused': fc.property(
    fc.oneof(nearly(list.map(({ text }) => text)), nearly(fc.constant('sched:sched_*:k')), textOf(TOKENS)),
    (text) => expectUsable(unlessRefused(() => parse(text))),
  ),

  'so does a valid list, whatever a file of sysfs holds': fc.property(
    fc
      .constantFrom(...Object.entries(FILES))
      .chain(([file, text]) => fc.tuple(fc.constant(file), nearly(fc.constant(text)))),
    ([file, text]) => {
      write(file, text);
      try {
        expectUsable(unlessRefused(() => parse('cpu/slots,ldlat=3/,software/config=2/,sched:sched_switch')));
      } finally {
        write(file, FILES[file]);
      }
    },
  ),

  "the kernel's ranges give a bounded list of whole numbers": fc.property(
    nearly(fc.constant('0-3,8,10-11')),
    (text) => {
      const numbers = parseRanges(text);
      accepted('parseRanges', numbers.length > 0);
      expect(numbers.every((number) => Number.isInteger(number) && number < 2 ** 16)).toBe(true);
    },
  ),
});
