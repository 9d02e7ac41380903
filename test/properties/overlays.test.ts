import fc from 'fast-check';
import { expect } from 'vitest';
import { cutOverlay, parseOverlay } from '../../lib/recording/overlay/read.js';
import { checkProperties, nearly, numbersIn, unlessRefused } from './support.js';

const HEADER = { startedAt: '2026-01-01T00:00:00.000Z' };
const START_MS = Date.parse(HEADER.startedAt);
const read = (text: string) =>
  cutOverlay(parseOverlay('f', text, HEADER), HEADER, { fromSeconds: 0, toSeconds: 60 }).overlay;

const events = fc.array(
  fc.record({
    ms: fc.nat(60_000),
    cents: fc.option(fc.integer({ min: -1e8, max: 1e8 }), { nil: undefined }),
    text: fc.stringMatching(/^[a-z ,;|"#]{0,8}$/).map((text) => `a${text}z`),
  }),
  { minLength: 1, maxLength: 8 },
);
const style = fc.record({
  separator: fc.constantFrom(',', ';', '\t', '|', 'json'),
  mark: fc.constantFrom('.', ','),
  lineEnd: fc.constantFrom('\n', '\r\n'),
  above: fc.constantFrom('', '# A comment\n', '\n'),
  order: fc.shuffledSubarray(['time', 'value', 'text'], { minLength: 3 }),
  timeOf: fc.constantFrom(
    (ms: number) => new Date(ms).toISOString(),
    (ms: number) => new Date(ms + 3_600_000).toISOString().replace('T', ' ').replace('Z', '+01:00'),
    (ms: number) => (ms / 1000).toFixed(3),
    (ms: number) => `${ms}000000`,
  ),
});

function write(rows, { separator, mark, lineEnd, above, order, timeOf }): string {
  const quote = (cell = '') =>
    cell.includes(separator) || cell.includes('"') ? `"${cell.replaceAll('"', '""')}"` : cell;
  const lines = rows.map(({ ms, cents, text }, at) => {
    const value = cents === undefined ? undefined : (cents / 100).toFixed(2).replace('.', mark);
    const row = { time: timeOf(START_MS + ms), value, text: `${text}${at}` };
    return separator === 'json'
      ? JSON.stringify(row, order)
      : order.map((name) => quote(row[name])).join(separator);
  });
  return above + [...(separator === 'json' ? [] : [order.join(separator)]), ...lines, ''].join(lineEnd);
}

checkProperties({
  'events read the same however they are written': fc.property(events, style, (rows, how) => {
    const sorted = rows.map((row, at) => ({ ...row, at })).sort((a, b) => a.ms - b.ms);
    const valued = sorted.filter(({ cents }) => cents !== undefined);
    const { series, labels } = read(write(rows, how));
    expect(labels).toEqual(sorted.map(({ ms, text, at }) => ({ seconds: ms / 1000, text: `${text}${at}` })));
    const seconds = valued.map(({ ms }) => ms / 1000);
    expect(series).toEqual(
      valued.length > 0 ? [{ name: 'value', seconds, values: valued.map(({ cents }) => cents / 100) }] : [],
    );
  }),

  'a damaged file is refused, or gives finite numbers': fc.property(
    nearly(fc.tuple(events, style).map(([rows, how]) => write(rows, how))),
    (text) => {
      const overlay = unlessRefused(() => read(text));
      expect(numbersIn(overlay).filter((number) => !Number.isFinite(number))).toEqual([]);
    },
  ),
});
