import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { shortBytes, sparkline } from '../../../lib/cli/top/columns.js';
import { cpuMeters } from '../../../lib/cli/top/cpu-meters.js';
import { fit } from '../../../lib/cli/top/fit.js';
import { layOut } from '../../../lib/cli/top/layout.js';
import { ProcessModel } from '../../../lib/cli/top/process-model.js';
import { View } from '../../../lib/cli/top/view.js';

const HOST = { cpuPercent: NaN, usedBytes: NaN, cacheBytes: NaN, totalBytes: NaN, loads: [], cpus: [] };
const NO_GAIN = {
  cpuSeconds: 0,
  readBytes: 0,
  writeBytes: 0,
  unseenCpuSeconds: 0,
  unseenReadBytes: 0,
  unseenWriteBytes: 0,
};

/** Gives a function that feeds the model a batch each second, with a span for each id given. 1 is the default parent. */
function watcher(method = 'bpf', model = new ProcessModel()) {
  let timeSeconds = 0;
  const known = new Map();
  return (processes, lostRecords = 0) => {
    const rows = [];
    const spans = Object.entries(processes).map(([key, { name, argv, pid, ...fields }]) => {
      const id = Number(key);
      const parentId = fields.parentId ?? known.get(id) ?? (id === 1 ? 0 : 1);
      if (!known.has(id))
        rows.push({ id, parentId, pid: pid ?? id, name: name ?? `p${id}`, argv, user: name });
      known.set(id, parentId);
      return { id, parentId, ...NO_GAIN, rssBytes: 10, threads: 1, isGone: false, ...fields };
    });
    model.take({ timeSeconds: timeSeconds++, rows, spans, lostRecords }, method);
    return model;
  };
}

const GONE = { isGone: true, threads: 0, rssBytes: NaN };
const labelsOf = (model) => model.exited.map((entry) => entry.label({ isFlat: true }));

test('a first batch has no rates, and a process with no span is idle and keeps its memory', () => {
  const take = watcher();
  expect(take({ 1: {} }).find(1).total.cpuPercent).toBeNaN();
  const model = take({ 1: { cpuSeconds: 0.25 }, 2: { cpuSeconds: 0.5 } });
  expect(model.find(1).own).toMatchObject({ cpuPercent: 25, memoryBytes: 10 });
  expect(model.find(1).total).toMatchObject({ cpuPercent: 75, memoryBytes: 20, processes: 2 });
  expect(take({}).find(1).total).toMatchObject({ cpuPercent: 0, memoryBytes: 20, readBytesPerSecond: 0 });
});

test('what exited has one row under its nearest living ancestor, for one interval', () => {
  const take = watcher();
  take({ 1: {}, 2: { name: 'make' } });
  const model = take({
    3: { ...GONE, name: 'sh', parentId: 2, cpuSeconds: 0.0625, unseenCpuSeconds: 0.0625 },
    4: { ...GONE, name: 'cc', parentId: 3, cpuSeconds: 0.25, writeBytes: 200 },
    5: { ...GONE, name: 'cc', parentId: 3, cpuSeconds: 0.125 },
  });
  expect(labelsOf(model)).toEqual(['(3 exited under 2 make: 2 cc, 1 sh)']);
  expect(model.exited[0].total).toMatchObject({ cpuPercent: 50, writeBytesPerSecond: 200, processes: 0 });
  expect(model.find(2).own).toMatchObject({ cpuPercent: 0, writeBytesPerSecond: 200 });
  expect(model.find(1).total).toMatchObject({ cpuPercent: 50, writeBytesPerSecond: 200, processes: 2 });
  expect(take({}).exited).toEqual([]);
  expect(take({ 2: { unseenCpuSeconds: -0.0625 } }).find(1).total.cpuPercent).toBe(0);
});

test.for([
  ['polling', 0],
  ['bpf', 1],
])('with %s and %i lost records, no count is claimed', ([method, lost]) => {
  const take = watcher(method);
  take({ 1: {} });
  expect(labelsOf(take({ 1: { unseenCpuSeconds: 0.5 }, 3: { ...GONE, name: 'sleep' } }, lost))).toEqual([
    '(exited under 1 p1)',
  ]);
  const model = take({ 2: GONE }, lost);
  expect(labelsOf(model)).toEqual(['(exited under 1 p1, such as p2)']);
  expect(model.exited[0].identity.fields.exited.count).toBeUndefined();
});

test('an exact figure that comes after its process has gone is added, and the process counted once', () => {
  const take = watcher();
  take({ 1: {} });
  expect(labelsOf(take({ 2: { ...GONE, cpuSeconds: 0.25 } }))).toEqual(['(1 exited under 1 p1: p2)']);
  const model = take({ 2: { ...GONE, cpuSeconds: 0.125 } });
  expect([model.find(1).total.cpuPercent, model.exited[0].identity.fields.exited.count]).toEqual([12.5, 0]);
});

test('a chain of 100,000 that exit at once is one row', () => {
  const take = watcher();
  take({ 1: {} });
  const chain = Array.from({ length: 100_000 }, (_, at) => [
    at + 2,
    { ...GONE, name: 'sh', parentId: at + 1 },
  ]);
  expect(labelsOf(take(Object.fromEntries(chain)))).toEqual(['(100000 exited under 1 p1: sh)']);
});

test('a reused pid starts afresh, a zombie has no memory, and unreadable I/O is absent up the tree', () => {
  const take = watcher();
  take({ 1: {}, 2: {}, 3: {} });
  const model = take({ 2: GONE, 3: { threads: 0 }, 4: { pid: 2, cpuSeconds: 0.25, readBytes: NaN } });
  expect(model.find(2).own.cpuPercent).toBe(25);
  expect(model.find(3)).toMatchObject({ name: 'p3 (zombie)', own: { memoryBytes: NaN } });
  expect(model.find(1).total).toMatchObject({ memoryBytes: 20, processes: 2, readBytesPerSecond: NaN });
});

test.for([
  ['gzip', ['/usr/bin/gzip', '-9', '/a/b'], 'gzip -9 /a/b'],
  ['backup.sh', ['/bin/sh', './backup.sh'], 'backup.sh: sh ./backup.sh'],
  ['sshd', ['sshd: root@pts/0', '', ''], 'sshd: root@pts/0'],
  ['kworker/0:1', undefined, 'kworker/0:1'],
])('%s with %j is shown as %s', ([name, argv, shown]) => {
  expect(watcher()({ 1: { name, argv } }).find(1).label({ showsArguments: true })).toBe(shown);
});

test('each CPU has a bar where they fit, and among 256 a busy one stands out', () => {
  const cpus = (length: number, busy: number) =>
    Array.from({ length }, (_, number) => ({
      number,
      user: number === busy ? 0.75 : 0,
      system: number === busy ? 0.25 : 0,
    }));
  expect(cpuMeters(cpus(2, 1), 44, 4)).toEqual(['0[               0%]  1[█████████▒▒▒ 100%]  ']);
  expect(cpuMeters(cpus(256, 138), 80, 4).map((line) => line.slice(0, 21))).toEqual([
    '  0 ........ ........',
    ' 64 ........ ........',
    '128 ........ ..█.....',
    '192 ........ ........',
  ]);
  const sizes = [
    { min: 1, max: 1024 },
    { min: 20, max: 300 },
    { min: 1, max: 12 },
  ].map((range) => fc.integer(range));
  fc.assert(
    fc.property(...sizes, (count, width, height) => {
      const lines = cpuMeters(cpus(count, count - 1), width, height);
      expect(lines.length).toBeLessThanOrEqual(height);
      expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(width);
      expect(lines.at(-1)).toContain('█');
    }),
  );
});

test('text is cut to cells, with nothing left that a terminal would act on', () => {
  expect(fit('日本語の名前', 6)).toBe('日本… ');
  expect(fit('e\u0301\x1b[2J', 10)).toBe('e\u0301\\x1b[2J  ');
  expect([0, 999, 1000, 1536, 2 ** 30 * 150].map(shortBytes)).toEqual(['0', '999', '1.0K', '1.5K', '150G']);
  expect(sparkline([NaN, 0, 1, 50, 100])).toBe('  ▁▄█');
});

function viewOf(processes) {
  const view = new View(
    { processes: watcher()(processes) },
    { subject: 'processes', filter: '' },
    { sort: 'memory', isReversed: false, isFlat: false, showsArguments: true },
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
  const { view, press } = viewOf({ 1: {}, 2: {}, 3: { rssBytes: 30 }, 4: { parentId: 2, rssBytes: 25 } });
  expect(press()).toEqual(['p1', '├ p2', '│ └ p4', '└ p3']);
  expect(press('r')).toEqual(['p1', '├ p3', '└ p2', '  └ p4']);
  expect(press('r', 't')).toEqual(['p3', 'p4', 'p1', 'p2']);
  expect(press('t', '/', 'P', '4', 'return')).toEqual(['p1', '└ p2', '  └ p4']);
  expect(view.selected.entry.pid).toBe(4);
  expect(press('up', 'return')).toEqual(['p2', '└ p4']);
  expect(press('left', 'escape')).toHaveLength(4);
});

test('whatever the keys, names and size, the screen is filled exactly', () => {
  const keys = fc.array(
    fc.constantFrom(...'/?t<>rpja1語', 'return', 'escape', 'end', 'pageup', 'left', 'tab'),
  );
  const names = fc.array(fc.string({ unit: fc.constantFrom(...'a 語😀\x1b\n\u202e\u200f\u0301\x9b') }), {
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
          Object.fromEntries(
            all.map((name, index) => [
              index + 1,
              { name, argv: [name.repeat(index * 20), name], parentId: index },
            ]),
          ),
        );
        press(...pressed);
        const lines = layOut(view, HOST, { width, height }).map(({ text }) => text);
        expect(lines.map((text) => stringWidth(text))).toEqual(Array(height).fill(width));
        expect(lines.join('')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
      },
    ),
  );
});

test('GPUs that do not fit are counted, not dropped', () => {
  const { view } = viewOf({ 1: { name: 'init' } });
  const shown = (count: number, height: number) => {
    const gpus = Array.from({ length: count }, (_, index) => `GPU ${index}`);
    const lines = layOut(view, HOST, { width: 80, height }, gpus).map(({ text }) => text.trim());
    return lines.filter((text) => text.includes('GPU'));
  };
  expect(shown(3, 14)).toEqual(['GPU 0', 'GPU 1', 'GPU 2']);
  expect(shown(8, 14)).toEqual(['GPU 0', 'GPU 1', '6 GPUs do not fit in this window']);
  expect(shown(8, 9)).toEqual([]);
});
