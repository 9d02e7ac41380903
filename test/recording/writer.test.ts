import { mkdirSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import type { Entry, Header } from '../../lib/recording/entries.js';
import { RecordingReader } from '../../lib/recording/reader.js';
import { select } from '../../lib/recording/select.js';
import { RecordingWriter } from '../../lib/recording/writer.js';
import { scratchFile, targetNote } from '../support/recordings.js';

const HEADER: Header = { startedAt: '2026-01-01T00:00:00.000Z', host: 'host', cpus: 2, columns: [] };
const EVERYTHING = { fromSeconds: -Infinity, toSeconds: Infinity, targets: [] };

const readingAt = (seconds: number): Entry => ({
  type: 'readings',
  length: 1,
  timeSeconds: Float64Array.of(seconds),
  ticks: Float64Array.of(seconds),
  targetIds: Uint32Array.of(0),
  columns: {},
  coverage: {},
});

function timesIn(file: string): number[] {
  const reader = new RecordingReader(file);
  const entries = [...select(reader.entries(), EVERYTHING)];
  reader.close();
  return entries.flatMap((entry) => (entry.type === 'readings' ? [...entry.timeSeconds] : []));
}

test.for([0.1, 1, 3])(
  'a file that keeps %d s of a reading a second always spans that much',
  (keepSeconds) => {
    const file = scratchFile('a.arrows');
    const writer = new RecordingWriter(file, HEADER, { keepSeconds });
    const expectKept = (now: number) => {
      const times = timesIn(file);
      expect(times).toEqual(Array.from(times, (_, index) => now - times.length + 1 + index));
      expect(times[0]).toBeLessThanOrEqual(Math.max(now - keepSeconds, 0));
      expect(times[0]).toBeGreaterThanOrEqual(now - 2 * Math.ceil(keepSeconds));
    };
    writer.write([targetNote(0, 'a')], 0);
    for (let now = 0; now < 12; now++) {
      writer.write([readingAt(now)], now);
      expectKept(now);
    }
    writer.write([readingAt(12), { type: 'ended', timeSeconds: 12, id: 0 }], 12);
    writer.write([{ type: 'stopped', timeSeconds: 20 }], 20);
    writer.close();
    expectKept(12);
    expect(readdirSync(dirname(file))).toEqual(['a.arrows']);
  },
);

test('a successor that cannot be made is an error at once, and not when it falls due', () => {
  const file = scratchFile('a.arrows');
  mkdirSync(`${file}.next`);
  expect(() => new RecordingWriter(file, HEADER, { keepSeconds: 600 })).toThrow(/cannot write .*\.next/);
});
