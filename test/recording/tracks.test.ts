import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Summarizer } from '../../lib/recording/summary.js';
import { Tracker } from '../../lib/recording/tracks.js';

const TICK = 0.004;

/** One target on two cores. A row is `[seconds, tick, ...values]`. */
function track(names: string[], intervalSeconds: number, rows: number[][], kind = 'tree') {
  const unitOf = (name: string) => (name.startsWith('perf.') ? 'ms' : 'seconds');
  const columns = names.map((name) => ({ name, unit: unitOf(name), kind: 'counter', intervalSeconds }));
  const header = { columns, cpus: 2, tickSeconds: TICK };
  const at = (index: number) => Float64Array.from(rows, (row) => row[index]);
  const spans = {};
  const tracker = new Tracker(header, (_, { name }) => {
    spans[name] = [];
    return {
      span: (...span) => spans[name].push(span),
      gap: (...span) => spans[name].push([...span, 'gap']),
    };
  });
  const summarizer = new Summarizer(header);
  for (const sink of [tracker, summarizer]) {
    sink.add({ type: 'target', id: 0, kind, name: '', method: {}, unavailable: {} });
    sink.add({
      type: 'readings',
      length: rows.length,
      timeSeconds: at(0),
      ticks: at(1),
      targetIds: new Uint32Array(rows.length),
      columns: Object.fromEntries(names.map((name, index) => [name, at(2 + index)])),
      coverage: {},
    });
    sink.finish();
  }
  return { spans, series: summarizer.summary([]).targets[0].series };
}

/** What the kernel shows at `seconds` of a counter whose true value is `truth`. */
const atLastTick = (truth: (seconds: number) => number, seconds: number, phase = 0.001) =>
  truth(Math.floor((seconds - phase) / TICK) * TICK + phase);
const ticksOf = (count: number) => Array.from({ length: count + 1 }, (_, tick) => tick);

// biome-ignore format: one case to a line
test.for([
  ['the next span', [[0, 0], [1, 3], [2, 4], [3, 4.5]], [[0, 1, 2], [1, 2, 2], [2, 3, 0.5]]],
  ['a gap that follows', [[0, 0], [1, 3], [3, 6], [4, 7]], [[0, 1, 2], [1, 3, 2, 'gap'], [3, 4, 1]]],
  ['the span before', [[0, 0], [1, 0.5], [2, 1.5], [3, 4.5]], [[0, 1, 0.5], [1, 3, 2]]],
])('more CPU time than the machine has is shared with %s, and none is lost', ([, readings, spans]) => {
  const rows = readings.map(([second, used]) => [second, second, used]);
  expect(track(['cpu.userSeconds'], 1, rows).spans['cpu.userSeconds']).toEqual(spans);
});

test.for([
  ['tree', 0.001],
  ['tree', 0.01],
  ['tree', 0.05],
  ['host', 0.01],
  ['host', 0.1],
])('one busy thread of a %s, read each %d s, is within 3 points of 100% throughout', ([kind, interval]) => {
  for (const phase of [0, 0.0005, 0.002, 0.0039]) {
    const rows = ticksOf(2 / interval)
      .filter((tick) => tick % 17 !== 9)
      .map((tick) => {
        const used = 5.0037 + atLastTick((seconds) => seconds, tick * interval, phase);
        return [tick * interval, tick, kind === 'host' ? Math.floor(used * 100) / 100 : used];
      });
    const rates = track(['cpu.userSeconds'], interval, rows, kind).spans['cpu.userSeconds'].map(
      (span) => span[2],
    );
    expect(Math.min(...rates)).toBeGreaterThan(0.97);
    expect(Math.max(...rates)).toBeLessThan(1.03);
  }
});

test('a steady counter with thousands of gaps keeps each of them, and stays flat', () => {
  const rows = ticksOf(6000)
    .filter((tick) => tick % 3 !== 1)
    .map((tick) => [tick / 100, tick, atLastTick((seconds) => seconds, tick / 100)]);
  const spans = track(['cpu.userSeconds'], 0.01, rows).spans['cpu.userSeconds'];
  expect(spans.reduce((sum, [start, end, , gap]) => sum + (gap ? end - start : 0), 0)).toBeCloseTo(40, 6);
  expect(spans.filter(([, , rate]) => Math.abs(rate - 1) > 0.03)).toEqual([]);
});

test('a burst of 20 ms still stands out, and the task clock gives its true height', () => {
  const truth = (seconds: number) => Math.min(Math.max(seconds - 1, 0), 0.02);
  const rows = ticksOf(200).map((tick) => [
    tick / 100,
    tick,
    atLastTick(truth, tick / 100),
    0,
    1000 * truth(tick / 100),
  ]);
  const names = ['cpu.userSeconds', 'cpu.systemSeconds', 'perf.task_clock'];
  const { spans, series } = track(names.slice(0, 2), 0.01, rows);
  expect(series.cpu.peak).toBeGreaterThan(0.7);
  expect(series.cpu.peak).toBeLessThanOrEqual(1);
  const busy = spans.cpu.filter(([, , rate]) => rate > 0);
  expect([busy[0][0], busy.at(-1)[1]]).toEqual([expect.closeTo(1, 1.6), expect.closeTo(1.02, 1.6)]);
  expect(track(names, 0.01, rows).series.cpu).toMatchObject({
    peak: expect.closeTo(1, 6),
    total: expect.closeTo(0.02, 9),
  });
});

test.for([
  ['cpu.userSeconds', 'host', 2],
  ['perf.task_clock', 'tree', 2],
  ['pressure.cpu.someSeconds', 'host', 1],
  ['cpu.idleSeconds', 'cpu', 1],
  ['scheduler.waitSeconds', 'thread', 1],
  ['io.busySeconds', 'disk', 1],
])('whatever the readings, %s of a %s stays within %d, and its total is exact', ([name, kind, bound]) => {
  const step = fc.tuple(fc.integer({ min: 1, max: 30 }), fc.oneof(fc.constant(0), fc.nat(25), fc.nat(300)));
  const scale = name.startsWith('perf.') ? 1 : 1e-3;
  fc.assert(
    fc.property(
      fc.array(step, { minLength: 1, maxLength: 200, size: 'max' }),
      fc.constantFrom(1, 10, 1000),
      (steps, intervalMs) => {
        let [ms, usedMs] = [0, 0];
        const rows = [[0, 0], ...steps].map(([tenths, gain]) => {
          ms += (tenths * intervalMs) / 10;
          usedMs += (gain * intervalMs) / 10;
          return [ms / 1000, Math.floor(ms / intervalMs), usedMs * scale];
        });
        const { spans, series } = track([name], intervalMs / 1000, rows, kind);
        const { mean, p99, peak, total } = series[name];
        const rates = [mean, p99, peak, ...spans[name].map((span) => span[2])];
        expect(rates.filter((rate) => !(rate >= 0 && rate <= bound))).toEqual([]);
        expect([...spans[name].map(([start]) => start), ms / 1000]).toEqual([
          0,
          ...spans[name].map(([, end]) => end),
        ]);
        expect(total).toBeCloseTo(usedMs / 1000, 9);
      },
    ),
  );
});
