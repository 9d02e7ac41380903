import { expect, test } from 'vitest';
import { Recorder } from '../../lib/recording/recorder.js';
import { RecordingWriter } from '../../lib/recording/writer.js';

const ROWS = 100_000;

test("a batch's buffer does not wait for the collector", async () => {
  const recorder = new Recorder([{ pid: process.pid }], { interval: 5, batchInterval: 5 });
  const buffers: ArrayBufferLike[] = [];
  await recorder.run((entries) => {
    for (const entry of entries) {
      if (entry.type !== 'readings') continue;
      expect(entry.timeSeconds.length).toBeGreaterThan(0);
      if (buffers.push(entry.timeSeconds.buffer) === 3) recorder.stop();
    }
  });
  expect(buffers.length).toBeGreaterThanOrEqual(3);
  expect(buffers.filter(({ byteLength }) => byteLength > 0)).toEqual([]);
});

test('writing a batch leaves no copy of it behind', async () => {
  // Values that do not compress.
  const values = Float64Array.from({ length: ROWS }, Math.random);
  const names = [...'abcdefgh'];
  const writer = new RecordingWriter('/dev/null', {
    startedAt: '2026-01-01T00:00:00.000Z',
    host: 'host',
    cpus: 2,
    columns: names.map((name) => ({
      name,
      unit: 'count',
      kind: 'gauge',
      intervalSeconds: 1,
      hasCoverage: false,
    })),
  });
  const keys = { timeSeconds: values, ticks: values, targetIds: new Uint32Array(ROWS) };
  const columns = Object.fromEntries(names.map((name) => [name, values]));
  const write = () => writer.write([{ type: 'readings', length: ROWS, ...keys, columns, coverage: {} }], 0);
  write();
  await writer.flushed();
  const batchBytes = writer.bytes;
  const growths: number[] = [];
  while (growths.length < 5) {
    const before = process.memoryUsage().arrayBuffers;
    write();
    growths.push(process.memoryUsage().arrayBuffers - before);
    await writer.flushed();
  }
  writer.close();
  expect(Math.max(...growths)).toBeLessThan(batchBytes / 4);
});
