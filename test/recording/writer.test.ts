import { createReadStream, createWriteStream, mkdirSync, readdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { expect, test } from 'vitest';
import type { Header } from '../../lib/recording/entries.js';
import { END_OF_STREAM } from '../../lib/recording/format.js';
import { RecordingReader } from '../../lib/recording/reader.js';
import { select } from '../../lib/recording/select.js';
import { RecordingWriter } from '../../lib/recording/writer.js';
import {
  encodeRecording,
  readingAt,
  readRecording,
  scratchFifo,
  scratchFile,
  targetNote,
} from '../support/recordings.js';

const HEADER: Header = { startedAt: '2026-01-01T00:00:00.000Z', host: 'host', cpus: 2, columns: [] };
const EVERYTHING = { fromSeconds: -Infinity, toSeconds: Infinity, targets: [] };

function timesIn(file: string): number[] {
  const reader = new RecordingReader(file);
  const entries = [...select(reader.entries(), EVERYTHING, reader.header)];
  reader.close();
  return entries.flatMap((entry) => (entry.type === 'readings' ? [...entry.timeSeconds] : []));
}

test.for([0.1, 1, 3])(
  'a file that keeps %d s of a reading a second always spans that much',
  async (keepSeconds) => {
    const file = scratchFile('a.arrows');
    const writer = new RecordingWriter(file, HEADER, { keepSeconds });
    const expectKept = (now: number) => {
      const times = timesIn(file);
      expect(times).toEqual(Array.from(times, (_, index) => now - times.length + 1 + index));
      expect(times[0]).toBeLessThanOrEqual(Math.max(now - keepSeconds, 0));
      expect(times[0]).toBeGreaterThanOrEqual(now - 2 * Math.ceil(keepSeconds));
    };
    await writer.opened;
    writer.write([targetNote(0, 'a')], 0);
    for (let now = 0; now < 12; now++) {
      writer.write([readingAt(now)], now);
      await writer.flushed();
      expectKept(now);
    }
    writer.write([readingAt(12), { type: 'ended', timeSeconds: 12, id: 0 }], 12);
    writer.write([{ type: 'stopped', timeSeconds: 20 }], 20);
    await writer.finish();
    expectKept(12);
    expect(readdirSync(dirname(file))).toEqual(['a.arrows']);
  },
);

test('a file that has forgotten the past still names the targets that live, each after its parent', async () => {
  const file = scratchFile('a.arrows');
  const writer = new RecordingWriter(file, HEADER, { keepSeconds: 1 });
  const child = (id: number, name: string) => ({ ...targetNote(id, name), parent: 0 });
  await writer.opened;
  writer.write([targetNote(0, 'sh'), child(1, 'brief'), child(2, 'lasting')], 0);
  writer.write([{ type: 'ended', timeSeconds: 0, id: 1 }, targetNote(0, 'renamed')], 0);
  for (const now of [1, 2]) writer.write([readingAt(now)], now);
  await writer.finish();
  expect(readRecording(file).entries.filter(({ type }) => type !== 'readings')).toMatchObject([
    { id: 0, name: 'renamed' },
    { id: 2, parent: 0 },
  ]);
});

test('a successor that cannot be made is an error at once, and not when it falls due', async () => {
  const file = scratchFile('a.arrows');
  mkdirSync(`${file}.next`);
  const writer = new RecordingWriter(file, HEADER, { keepSeconds: 600 });
  await expect(writer.failed).rejects.toThrow(/cannot write .*\.next/);
  writer.close();
});

test('what it was handed is written while the event loop is blocked', () => {
  const file = scratchFile('a.arrows');
  const writer = new RecordingWriter(file, HEADER);
  const entries = [targetNote(0, 'a'), readingAt(1), readingAt(2)];
  writer.write(entries, 2);
  const whole = encodeRecording(HEADER, entries).length - END_OF_STREAM.length;
  for (let tries = 0; tries < 1000 && statSync(file, { throwIfNoEntry: false })?.size !== whole; tries++)
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  expect(timesIn(file)).toEqual([1, 2]);
  writer.close();
});

test('behind a stalled output it holds a bounded amount, and the recording says what it lacks', async () => {
  const [fifo, copy] = [scratchFifo(), scratchFile('copy.arrows')];
  const [rows, batches] = [100_000, 40];
  // Values that do not compress.
  const values = Float64Array.from({ length: rows }, Math.random);
  const batch = { ...readingAt(0), length: rows, timeSeconds: values, ticks: values };
  const writer = new RecordingWriter(fifo, HEADER);
  const ended = (id: number, timeSeconds: number) => ({ type: 'ended', timeSeconds, id }) as const;
  writer.write([targetNote(0, 'stays'), targetNote(1, 'ends')], 0);
  for (let count = 0; count < batches; count++)
    writer.write([{ ...batch, targetIds: new Uint32Array(rows) }], 0);
  writer.write([targetNote(2, 'brief'), targetNote(3, 'begins')], 0);
  writer.write(
    [ended(1, 1), ended(2, 1), { type: 'lost', timeSeconds: 1, missed: 7, dropped: 0, discarded: 0 }],
    1,
  );

  const copied = pipeline(createReadStream(fifo), createWriteStream(copy));
  await writer.flushed();
  writer.write([readingAt(2)], 2);
  await Promise.all([writer.finish(), copied]);
  expect(statSync(copy).size).toBeLessThan(20 * 2 ** 20);
  const reader = new RecordingReader(copy);
  const entries = [...reader.entries()];
  reader.close();
  const kept = entries.reduce((sum, entry) => sum + (entry.type === 'readings' ? entry.length : 0), 0);
  const discarded = rows * batches + 1 - kept;
  expect([reader.warning, writer.discarded, entries.at(-1).timeSeconds[0]]).toEqual([
    undefined,
    discarded,
    2,
  ]);
  expect(entries.filter(({ type }) => type !== 'readings')).toMatchObject([
    { name: 'stays' },
    { name: 'ends' },
    { name: 'begins' },
    { type: 'lost', missed: 7, discarded },
    { type: 'ended', id: 1 },
  ]);
});
