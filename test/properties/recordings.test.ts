import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RecordingReader } from '../../lib/recording/reader.js';
import { select } from '../../lib/recording/select.js';
import { Summarizer } from '../../lib/recording/summary.js';
import { encodeRecording as bytesOf } from '../support/recordings.js';
import { anyText, checkProperties, scratchTree, unlessRefused } from './support.js';

const { write } = scratchTree();
const EVERYTHING = { fromSeconds: -Infinity, toSeconds: Infinity, targets: [] };
const HEADER = {
  startedAt: '2026-01-01T00:00:00.000Z',
  host: 'host',
  cpus: 2,
  columns: [
    { name: 'cpu.userSeconds', unit: 'seconds', kind: 'counter', intervalSeconds: 1, hasCoverage: false },
    { name: 'perf.cycles', unit: 'count', kind: 'counter', intervalSeconds: 1, hasCoverage: true },
  ],
};

const seconds = fc.nat(1e6).map((milliseconds) => milliseconds / 1000);
const id = fc.nat(3);
const note = fc.oneof(
  fc.record({
    type: fc.constant('target'),
    timeSeconds: seconds,
    id,
    kind: fc.constant('cgroup'),
    name: anyText,
    method: fc.constant({}),
    unavailable: fc.record({ cpu: anyText }),
  }),
  fc.record({ type: fc.constant('ended'), timeSeconds: seconds, id }),
  fc.record({
    type: fc.constant('lost'),
    timeSeconds: seconds,
    missed: fc.nat(),
    dropped: fc.nat(),
    discarded: fc.nat(),
  }),
);
const readings = fc
  .array(fc.tuple(seconds, fc.nat(), id, fc.double(), fc.double(), fc.double()), {
    minLength: 1,
    maxLength: 20,
  })
  .map((rows) => {
    const column = (index: number) => Float64Array.from(rows, (row) => row[index]);
    return {
      type: 'readings',
      length: rows.length,
      timeSeconds: column(0),
      ticks: column(1),
      targetIds: Uint32Array.from(column(2)),
      columns: { 'cpu.userSeconds': column(3), 'perf.cycles': column(4) },
      coverage: { 'perf.cycles': column(5) },
    };
  });
const entries = fc.array(fc.oneof(note, readings), { maxLength: 6 });

function read(bytes: Uint8Array) {
  const reader = new RecordingReader(write('read.arrows', bytes));
  try {
    return { header: reader.header, entries: [...reader.entries()], warning: reader.warning };
  } finally {
    reader.close();
  }
}

const word = fc.oneof(
  fc.constantFrom(0, 1, 2 ** 24, 2 ** 30, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1),
  fc.nat(4096),
);
const damage = fc.array(fc.tuple(fc.noBias(fc.nat()), word, fc.boolean()), { minLength: 1, maxLength: 4 });

test('no length that a damaged word gives is believed', () => {
  const whole = bytesOf(HEADER, [{ type: 'ended', timeSeconds: 1, id: 0 }]);
  for (let at = 0; at < whole.length; at += 4) {
    const bytes = Buffer.from(whole);
    bytes.writeUInt32LE(2 ** 31 - 1, at);
    expect(unlessRefused(() => read(bytes))?.entries.length ?? 0).toBeLessThanOrEqual(1);
  }
});

checkProperties({
  'what is written is read back': fc.property(fc.array(anyText), entries, (command, written) => {
    const header = { ...HEADER, command };
    expect(read(bytesOf(header, written))).toEqual({ header, entries: written });
  }),

  'a recording that is cut anywhere gives its beginning, and says so': fc.property(
    entries,
    fc.noBias(fc.nat()),
    (written, place) => {
      const bytes = bytesOf(HEADER, written);
      const found = unlessRefused(() => read(bytes.subarray(0, place % bytes.length)));
      if (!found) return;
      expect(found.entries).toEqual(written.slice(0, found.entries.length));
      expect(found.warning).toContain('truncated');
    },
  ),

  'a damaged recording is refused, or gives whole rows that can be summarised': fc.property(
    entries,
    damage,
    (written, edits) => {
      const bytes = bytesOf(HEADER, written);
      for (const [place, value, isWord] of edits) {
        if (isWord) bytes.writeUInt32LE(value, (place % bytes.length) & ~3);
        else bytes[place % bytes.length] = value;
      }
      const found = unlessRefused(() => read(bytes));
      if (!found) return;
      for (const { length, timeSeconds, ticks, targetIds, columns, coverage } of found.entries.filter(
        ({ type }) => type === 'readings',
      )) {
        const arrays = [timeSeconds, ticks, targetIds, ...Object.values(columns), ...Object.values(coverage)];
        expect(arrays.map((array) => array.length)).toEqual(arrays.map(() => length));
      }
      const times = found.entries.flatMap(({ timeSeconds }) =>
        timeSeconds.length ? [...timeSeconds] : timeSeconds,
      );
      expect(times.filter((time) => !Number.isFinite(time))).toEqual([]);
      const summarizer = new Summarizer(found.header);
      for (const entry of select(found.entries, EVERYTHING)) summarizer.add(entry);
      summarizer.finish();
      expect(summarizer.summary([]).readings).toBeLessThanOrEqual(times.length);
    },
  ),
});
