import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ArrowEncoder } from '../../lib/recording/encode.js';
import { END_OF_STREAM } from '../../lib/recording/format.js';
import { compress, decompress, frameBound } from '../../lib/recording/lz4.js';
import { orUndefined } from '../../lib/recording/messages.js';
import { EVERYTHING, select } from '../../lib/recording/select.js';
import { Summarizer } from '../../lib/recording/summary.js';
import { projectRoot } from '../support/programs.js';
import { encodeRecording as bytesOf, readRecording, rowsOf } from '../support/recordings.js';
import { anyText, checkProperties, scratchTree, unlessRefused } from './support.js';

const { write } = scratchTree();
const HEADER = {
  startedAt: '2026-01-01T00:00:00.000Z',
  host: 'host',
  cpus: 2,
  columns: [
    { name: 'cpu.userSeconds', unit: 'seconds', kind: 'counter', intervalSeconds: 1, hasCoverage: false },
    { name: 'perf.cycles', unit: 'count', kind: 'counter', intervalSeconds: 1, hasCoverage: true },
  ],
  children: [
    {
      kind: 'cpu',
      columns: [
        { name: 'cpu.userSeconds', unit: 'seconds', kind: 'counter', intervalSeconds: 2, hasCoverage: false },
      ],
    },
  ],
};

const seconds = fc.nat(1e6).map((milliseconds) => milliseconds / 1000);
const id = fc.nat(3);
const figure = fc.oneof(fc.constant(Number.NaN), fc.nat(2), seconds);
/** There are few times, so that neighbours are packed together. */
const ofProcess = { timeSeconds: fc.nat(1), id };
const processSpan = fc.record({
  type: fc.constant('processSpan'),
  ...ofProcess,
  ...{ fromSeconds: seconds, toSeconds: seconds, cpuSeconds: figure, readBytes: figure, writeBytes: figure },
  ...{ unseenCpuSeconds: figure, unseenReadBytes: figure, unseenWriteBytes: figure },
  ...{ rssBytes: figure, threads: figure, sharesMemory: fc.boolean(), parentId: id, isGone: fc.boolean() },
});
const processRow = fc
  .tuple(
    fc.record(
      {
        type: fc.constant('process'),
        ...ofProcess,
        ...{ pid: id, parentPid: id, name: anyText, startSeconds: seconds, parentId: id, user: anyText },
        ...{ argv: fc.array(anyText, { maxLength: 2 }), endSeconds: seconds, cpuSeconds: seconds },
        ...{
          atLeast: fc.subarray(['cpuSeconds', 'peakRssBytes']),
          unavailable: fc.record({ argv: anyText }),
        },
      },
      { requiredKeys: ['type', 'timeSeconds', 'id', 'pid', 'parentPid', 'name', 'startSeconds'] },
    ),
    fc.constantFrom({}, { exitCode: 0, signal: null }, { exitCode: null, signal: 'SIGKILL' }),
  )
  .map(([row, status]) => ({ ...row, ...status }));
const note = fc.oneof(
  processSpan,
  processRow,
  fc.record({
    type: fc.constant('processesLost'),
    ...{ timeSeconds: seconds, fromSeconds: seconds, records: fc.nat(), discarded: fc.nat() },
  }),
  fc.record({
    type: fc.constant('outcome'),
    ...{
      timeSeconds: seconds,
      exitCode: fc.option(id),
      signal: fc.option(anyText),
      limitation: fc.option(anyText),
    },
  }),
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
const parentReadings = fc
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
const readings = fc.oneof(
  parentReadings,
  parentReadings.map(({ columns, ...rest }) => ({
    ...rest,
    childKind: 'cpu',
    columns: { 'cpu.userSeconds': columns['cpu.userSeconds'] },
    coverage: {},
  })),
);
const entries = fc.array(fc.oneof(note, readings), { maxLength: 6 });

const read = (bytes: Uint8Array) => readRecording(write('read.arrows', bytes));

/** Each entry is in a batch of its own. */
function batchesOf(written): Buffer[] {
  const encoder = new ArrowEncoder(HEADER);
  const batches = written.map((entry) => Buffer.from([...encoder.messages([entry])][0]));
  return [encoder.schema, ...batches, END_OF_STREAM];
}

const word = fc.oneof(
  fc.constantFrom(0, 1, 2 ** 24, 2 ** 30, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1),
  fc.nat(4096),
);
const damage = fc.array(fc.tuple(fc.noBias(fc.nat()), word, fc.boolean()), { minLength: 1, maxLength: 4 });

/** Version 1 has no checksums, so its damage reaches the decoder. */
const VERSION_1 = readFileSync(join(projectRoot, 'test/recording/fixtures/v1.arrows'));

function damaged(whole: Buffer, edits: [number, number, boolean][]): Buffer {
  const bytes = Buffer.from(whole);
  for (const [place, value, isWord] of edits) {
    if (isWord) bytes.writeUInt32LE(value, (place % bytes.length) & ~3);
    else bytes[place % bytes.length] = value;
  }
  return bytes;
}

test('no length that a damaged word gives is believed', () => {
  const schemaBytes = 8 + VERSION_1.readUInt32LE(4);
  const start = VERSION_1.subarray(0, schemaBytes + 2048);
  const most = rowsOf(read(start).entries).length;
  expect(most).toBeGreaterThan(0);
  for (let at = 0; at < start.length; at += 4) {
    const found = unlessRefused(() => read(damaged(start, [[at, 2 ** 31 - 1, true]])));
    expect(rowsOf(found?.entries ?? []).length).toBeLessThanOrEqual(most);
  }
});

checkProperties({
  'what is written is read back': fc.property(fc.array(anyText), entries, (command, written) => {
    const header = { ...HEADER, command };
    const found = read(bytesOf(header, written));
    expect({ ...found, entries: rowsOf(found.entries) }).toEqual({ header, entries: rowsOf(written) });
  }),

  'whatever notes of processes survive, they are read back and give a table that is whole': fc.property(
    fc.array(fc.oneof(processSpan, processRow), { maxLength: 30, size: 'max' }),
    fc.tuple(seconds, seconds),
    (notes, times) => {
      const header = { ...HEADER, processTable: { isPrivate: true } };
      const method = { type: 'processMethod', timeSeconds: 0, method: 'perf', fromSeconds: 0 };
      const written = [method, ...notes, { type: 'stopped', timeSeconds: 1000 }];
      const found = read(bytesOf(header, written));
      expect(found).toEqual({ header, entries: written });
      const selection = { fromSeconds: Math.min(...times), toSeconds: Math.max(...times), targets: [] };
      const summarizer = new Summarizer(header, undefined, selection);
      for (const entry of select(found.entries, selection, header)) summarizer.add(entry);
      const { rows, spans } = summarizer.summary([]).processes;
      const ids = rows.map((row) => row.id);
      expect(ids).toEqual([...new Set(ids)].sort());
      for (const [at, { parentId }] of rows.entries())
        expect([undefined, ...ids.slice(0, at)]).toContain(parentId);
      for (const span of spans) {
        expect(ids).toContain(span.id);
        expect(span.toSeconds).toBeLessThanOrEqual(selection.toSeconds);
      }
    },
  ),

  'a recording that is cut anywhere gives its whole batches, and says so if one was cut': fc.property(
    entries,
    fc.noBias(fc.nat()),
    (written, place) => {
      const batches = batchesOf(written);
      const ends = batches.map((_, index) => Buffer.concat(batches.slice(0, index + 1)).length);
      const length = place % ends.at(-1);
      const found = unlessRefused(() => read(Buffer.concat(batches, length)));
      if (!found) return;
      const whole = ends.filter((end) => end <= length).length - 1;
      expect(rowsOf(found.entries)).toEqual(rowsOf(written.slice(0, whole)));
      expect(found.warning ?? '').toMatch(ends.includes(length) ? /^$/ : /truncated/);
    },
  ),

  'a damaged batch is dropped, and every other is read': fc.property(
    fc.array(fc.oneof(note, readings), { minLength: 1, maxLength: 6 }),
    fc.noBias(fc.nat()),
    damage,
    (written, choice, edits) => {
      const batches = batchesOf(written);
      const index = choice % written.length;
      const batch = damaged(batches[index + 1], edits);
      if (batch.equals(batches[index + 1])) return;
      const found = read(Buffer.concat(batches.with(index + 1, batch)));
      const isMadeUp = (row) => row.type === 'target' && !('cpu' in row.unavailable);
      expect(rowsOf(found.entries).filter((row) => !isMadeUp(row))).toEqual(
        rowsOf(written.toSpliced(index, 1)),
      );
      expect(found.warning).toMatch(/damaged|truncated/);
    },
  ),

  'any bytes come back from LZ4, and a damaged frame is refused or has the length asked for': fc.property(
    fc.array(fc.tuple(fc.uint8Array({ maxLength: 300, size: 'max' }), fc.integer({ min: 1, max: 300 }))),
    fc.constantFrom(1, 4),
    damage,
    (runs, step, edits) => {
      const bytes = Buffer.concat(runs.flatMap(([run, times]) => Array(times).fill(run)));
      const frame = Buffer.alloc(frameBound(bytes.length));
      const length = compress(bytes, step, frame, 0);
      expect(bytes.equals(decompress(frame.subarray(0, length), bytes.length))).toBe(true);
      const found = orUndefined(() => decompress(damaged(frame, edits).subarray(0, length), bytes.length));
      expect(found?.length ?? bytes.length).toBe(bytes.length);
    },
  ),

  'a damaged recording of version 1 is refused, or gives whole rows that can be summarised': fc.property(
    damage,
    (edits) => {
      const found = unlessRefused(() => read(damaged(VERSION_1, edits)));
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
      for (const entry of select(found.entries, EVERYTHING, found.header)) summarizer.add(entry);
      summarizer.finish();
      expect(summarizer.summary([]).readings).toBeLessThanOrEqual(times.length);
    },
  ),
});
