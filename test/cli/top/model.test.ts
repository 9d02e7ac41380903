import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { shortBytes, sparkline } from '../../../lib/cli/top/columns.js';
import { fit } from '../../../lib/cli/top/fit.js';
import { layOut } from '../../../lib/cli/top/layout.js';
import { ProcessModel } from '../../../lib/cli/top/process-model.js';
import { View } from '../../../lib/cli/top/view.js';

const HOST = { cpuPercent: NaN, usedBytes: NaN, totalBytes: NaN, loads: [] };

/** Gives a function that feeds the model one scan a second, of processes by pid. Pid 1 is the default parent. */
function scanner(model = new ProcessModel()) {
  let timeSeconds = 100;
  return (processes) => {
    timeSeconds++;
    model.take(
      Object.entries(processes).map(([pid, fields]) => ({
        pid: Number(pid),
        parentPid: pid === '1' ? 0 : 1,
        name: `p${pid}`,
        timeSeconds,
        startSeconds: 0,
        ageSeconds: timeSeconds - (fields.startSeconds ?? 0),
        cpuSeconds: 0,
        reapedCpuSeconds: 0,
        rssBytes: 10,
        threads: 1,
        readBytes: 0,
        writeBytes: 0,
        ...fields,
      })),
    );
    return model;
  };
}

test('a first scan has no rates, and a newborn counts from its start', () => {
  const scan = scanner();
  expect(scan({ 1: { cpuSeconds: 50 } }).find(1).total.cpuPercent).toBeNaN();
  const model = scan({ 1: { cpuSeconds: 50.25 }, 2: { cpuSeconds: 0.5, startSeconds: 101.4 } });
  expect(model.find(1).own).toMatchObject({ cpuPercent: 25, memoryBytes: 10 });
  expect(model.find(1).total).toMatchObject({ cpuPercent: 75, memoryBytes: 20, processes: 2 });
});

test("a reaped child's past is not counted again, whichever ancestor reaps it and if that shows late", () => {
  const child = { cpuSeconds: 40, writeBytes: 1000, parentPid: 2 };
  const reaper = { reapedCpuSeconds: 40.5, writeBytes: 1200 };
  for (const scans of [
    [{ 1: {}, 2: reaper }],
    [{ 1: reaper, 2: {} }],
    [{ 1: reaper }],
    [
      { 1: {}, 2: {} },
      { 1: {}, 2: reaper },
    ],
  ]) {
    const scan = scanner();
    const model = scan({ 1: {}, 2: {}, 3: child });
    for (const processes of scans) scan(processes);
    expect(model.find(1).total).toMatchObject({ cpuPercent: 50, writeBytesPerSecond: 200 });
  }
});

test('a reused pid starts afresh, a zombie has no memory, and unreadable I/O is absent up the tree', () => {
  const scan = scanner();
  scan({ 1: {}, 2: { cpuSeconds: 90 }, 3: {} });
  const model = scan({
    1: {},
    2: { cpuSeconds: 0.25, startSeconds: 101.5, readBytes: NaN },
    3: { threads: 0, rssBytes: 0 },
  });
  expect(model.find(2).own.cpuPercent).toBe(25);
  expect(model.find(3)).toMatchObject({ name: 'p3 (zombie)', own: { memoryBytes: NaN } });
  expect(model.find(1).total).toMatchObject({ memoryBytes: 20, processes: 2, readBytesPerSecond: NaN });
});

test('text is cut to cells, with nothing left that a terminal would act on', () => {
  expect(fit('日本語の名前', 6)).toBe('日本… ');
  expect(fit('e\u0301\x1b[2J', 10)).toBe('e\u0301\\x1b[2J  ');
  expect([0, 999, 1000, 1536, 2 ** 30 * 150].map(shortBytes)).toEqual(['0', '999', '1.0K', '1.5K', '150G']);
  expect(sparkline([NaN, 0, 1, 50, 100])).toBe('  ▁▄█');
});

function viewOf(processes) {
  const view = new View(
    { processes: scanner()(processes) },
    { subject: 'processes', filter: '' },
    { sort: 'memory', isReversed: false, isFlat: false },
    undefined,
  );
  view.refresh();
  const press = (...keys: string[]) => {
    for (const key of keys) view.press(key.length > 1 ? { name: key } : { sequence: key });
    return view.rows.map(({ branches, entry }) => branches + entry.name);
  };
  return { view, press };
}

test('keys sort, flatten, filter, open and go back', () => {
  const { view, press } = viewOf({ 1: {}, 2: {}, 3: { rssBytes: 30 }, 4: { parentPid: 2, rssBytes: 25 } });
  expect(press()).toEqual(['p1', '├ p2', '│ └ p4', '└ p3']);
  expect(press('r')).toEqual(['p1', '├ p3', '└ p2', '  └ p4']);
  expect(press('r', 't')).toEqual(['p3', 'p4', 'p1', 'p2']);
  expect(press('t', '/', 'P', '4', 'return')).toEqual(['p1', '└ p2', '  └ p4']);
  expect(view.selected.entry.pid).toBe(4);
  expect(press('up', 'return')).toEqual(['p2', '└ p4']);
  expect(press('left', 'escape')).toHaveLength(4);
});

test('whatever the keys, names and size, the screen is filled exactly', () => {
  const keys = fc.array(fc.constantFrom(...'/?t<>rpj語', 'return', 'escape', 'end', 'pageup', 'left', 'tab'));
  const names = fc.array(fc.string({ unit: fc.constantFrom(...'a 語😀\x1b\n\u202e\x9b') }), {
    minLength: 1,
    maxLength: 30,
  });
  fc.assert(
    fc.property(
      keys,
      names,
      fc.integer({ min: 1, max: 150 }),
      fc.integer({ min: 1, max: 30 }),
      (pressed, all, width, height) => {
        const { view, press } = viewOf(
          Object.fromEntries(all.map((name, index) => [index + 1, { name, parentPid: index }])),
        );
        press(...pressed);
        const lines = layOut(view, HOST, { width, height }).map(({ text }) => text);
        expect(lines.map((text) => stringWidth(text))).toEqual(Array(height).fill(width));
        expect(lines.join('')).not.toMatch(/[\p{Cc}\u202e]/u);
      },
    ),
  );
});

test('GPUs that do not fit are counted, not dropped', () => {
  const { view } = viewOf({ 1: { name: 'init', parentPid: 0 } });
  const shown = (count: number, height: number) => {
    const gpus = Array.from({ length: count }, (_, index) => `GPU ${index}`);
    const lines = layOut(view, HOST, { width: 80, height }, gpus).map(({ text }) => text.trim());
    return lines.filter((text) => text.includes('GPU'));
  };
  expect(shown(3, 14)).toEqual(['GPU 0', 'GPU 1', 'GPU 2']);
  expect(shown(8, 14)).toEqual(['GPU 0', 'GPU 1', '6 GPUs do not fit in this window']);
  expect(shown(8, 9)).toEqual([]);
});
