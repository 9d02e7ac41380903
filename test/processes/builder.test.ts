import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ProcessTableBuilder } from '../../lib/processes/builder.js';
import { memoryPeak } from '../../lib/processes/memory-peak.js';
import { useWithin } from '../../lib/processes/use.js';
import { row, span } from './tables.js';

test('keeps the latest of each row in order of id, and adds up what was lost or unseen', () => {
  const builder = new ProcessTableBuilder();
  builder.add({ rows: [row(2), row(1)], spans: [span(1, 0, 1, { unseenCpuSeconds: 3 })], lostRecords: 4 });
  builder.add({ rows: [row(2, { name: 'cc1' })], lostRecords: 1 });
  builder.add({ spans: [span(1, 1, 2, { unseenCpuSeconds: -1 }), span(2, 1, 2, { unseenCpuSeconds: NaN })] });
  expect(builder.table({ method: 'perf' })).toMatchObject({
    method: 'perf',
    rows: [{ name: 'p1' }, { name: 'cc1' }],
    lostRecords: 5,
    unaccountedCpuSeconds: 2,
  });
  expect(new ProcessTableBuilder().table({ method: 'bpf' })).not.toHaveProperty('unaccountedCpuSeconds');
});

test('merging keeps every sum and who held memory at the peak, and makes up no higher one', () => {
  // At each tick, each of five processes either does nothing or is read.
  const reading = fc.option(fc.record({ cpu: fc.nat(9), rss: fc.integer({ min: 1, max: 1e6 }) }), {
    freq: 2,
  });
  const tick = fc.array(reading, { minLength: 5, maxLength: 5 });
  const ends = fc.array(fc.integer({ min: 50, max: 400 }), { minLength: 5, maxLength: 5 });
  const property = fc.property(fc.array(tick, { minLength: 200, maxLength: 300 }), ends, (ticks, endOf) => {
    const builder = new ProcessTableBuilder({ mostSpans: 40 });
    builder.add({ rows: endOf.map((_, at) => row(at + 1)) });
    const [held, cpu] = [
      [0, 0, 0, 0, 0],
      [0, 0, 0, 0, 0],
    ];
    let peak = { totalBytes: 0, atSeconds: 0, held: [] };
    ticks.forEach((readings, second) => {
      const spans = readings.flatMap((read, at) => {
        if (second === endOf[at]) held[at] = 0;
        if (second === endOf[at]) return [span(at + 1, second, second + 0.5, { threads: 0 })];
        if (!read || second > endOf[at]) return [];
        held[at] = read.rss;
        cpu[at] += read.cpu;
        return [span(at + 1, second, second + 1, { cpuSeconds: read.cpu, rssBytes: read.rss })];
      });
      // A recording gives a tick's spans one at a time.
      for (const one of spans) builder.add({ spans: [one] });
      const totalBytes = held.reduce((sum, bytes) => sum + bytes);
      if (totalBytes > peak.totalBytes) peak = { totalBytes, atSeconds: second + 1, held: [...held] };
    });

    const table = builder.table({ method: 'bpf' });
    expect(table.spans.length).toBeLessThanOrEqual(60);
    expect(useWithin(table).map(({ cpuSeconds = 0 }) => cpuSeconds)).toEqual(cpu);
    const { totalBytes, atSeconds, holders } = memoryPeak(table);
    const found = held.map((_, at) => holders.find(({ row }) => row.id === at + 1)?.rssBytes ?? 0);
    expect({ totalBytes, atSeconds, held: found }).toEqual(peak);
  });
  fc.assert(property, { numRuns: 60 });
});

test('a process whose exit is learned after the next reading holds no memory from then on', () => {
  const builder = new ProcessTableBuilder({ mostSpans: 10 });
  for (let id = 2; id < 200; id++) {
    builder.add({ rows: [row(1)], spans: [span(id, id, id + 0.1, { rssBytes: 100 })] });
    builder.add({
      spans: [0.1, 0.2, 0.3].map((at) => span(1, id + at - 0.1, id + at, { rssBytes: 1 + at * 10 })),
    });
    builder.add({ spans: [span(id, id + 0.1, id + 0.15, { threads: 0 })] });
  }
  expect(memoryPeak(builder.table({ method: 'bpf' })).totalBytes).toBe(102);
});

test('a long table still says when a process was busy', () => {
  const builder = new ProcessTableBuilder({ mostSpans: 1000 });
  builder.add({ rows: [row(1)] });
  for (let second = 0; second < 50_000; second++) {
    const cpuSeconds = second >= 30_000 && second < 40_000 ? 1 : 0;
    builder.add({ spans: [span(1, second, second + 1, { cpuSeconds, rssBytes: 1 + (second % 7) })] });
  }
  const table = builder.table({ method: 'bpf' });
  expect(table.spans.length).toBeLessThanOrEqual(1004);
  expect(useWithin(table, { fromSeconds: 0, toSeconds: 29_500 })[0].cpuSeconds).toBe(0);
  expect(useWithin(table, { fromSeconds: 32_000, toSeconds: 33_000 })[0].cpuSeconds).toBeCloseTo(1000);
});
