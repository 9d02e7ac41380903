import { inflateSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fromColumns } from '../../lib/export/process-columns.js';
import { Commands, packCommands } from '../../lib/export/process-commands.js';
import { packProcesses } from '../../lib/export/process-data.js';
import { barsOf } from '../../lib/pages/processes/bars.js';
import { BarLabels } from '../../lib/pages/processes/labels.js';
import { layOut } from '../../lib/pages/processes/layout.js';
import { MadeUpTable, madeUpBuild } from '../support/process-tables.js';

const throughJson = (value) => JSON.parse(JSON.stringify(value));

function lanesOf(table, seconds: number, showsIdle = true) {
  const bars = [...barsOf(table, new Map(), [0, seconds]).values()];
  return { bars, ...layOut(bars, [0, seconds], showsIdle) };
}

test('a table comes back from a page as it was, and what was absent stays absent', () => {
  const table = new MadeUpTable();
  const old = table.add(undefined, ['/usr/bin/x86_64-linux-gnu-gcc-12'], -86_400.000_001, undefined, {
    cpuSeconds: undefined,
    unavailable: { cpuSeconds: 'not permitted' },
    spans: [[0.5, 1.25, { cpuSeconds: Number.NaN, rssBytes: 2 ** 42 + 1, sharesMemory: true }]],
  });
  table.add(old, ['b'], 0.25, 3, {
    argvTruncated: true,
    exitCode: null,
    signal: 'SIGKILL',
    writeBytes: 2 ** 40 + 1,
    atLeast: ['writeBytes'],
    spans: [[0.25, 3, { cpuSeconds: 0.000_123, unseenCpuSeconds: -0.5, parentId: 1, isGone: true }]],
  });
  const { columns, ...facts } = packProcesses({ ...table, lostRecords: 7, fallbackReason: 'Why.' });
  const { rows, spans } = fromColumns(JSON.parse(inflateSync(Buffer.from(columns, 'base64')).toString()));
  expect(facts).toEqual({ method: 'bpf', lostRecords: 7, fallbackReason: 'Why.' });
  expect(rows).toEqual([
    { ...table.rows[0], argv: undefined, name: 'x86_64-linux-gnu-gcc-12' },
    { ...table.rows[1], argv: undefined },
  ]);
  expect(spans).toEqual(table.spans);
});

test('command lines that are stored as changes to one another come back whole, and are searched rightly', () => {
  const word = fc.constantFrom('a', 'Ab', 'c', '', ' ', 'a  c', 'b ', '😀');
  const similar = fc
    .tuple(word, word)
    .map(([one, other]) => ['cc', '-O', one, '-g', '-W', '-x', '-y', other]);
  const argv = fc.option(fc.oneof(fc.array(word), similar), { nil: undefined });
  let changes = 0;
  fc.assert(
    fc.property(
      fc.array(argv, { maxLength: 80, size: 'max' }),
      fc.constantFrom('b', 'ab', 'c'),
      (all, term) => {
        const packed = throughJson(packCommands(all));
        const commands = new Commands(packed);
        const finds = commands.finderOf(term);
        changes += packed.lines.filter((line) => line?.length > 1).length;
        expect(all.map((_, at) => commands.argvAt(at))).toEqual(all);
        expect(all.map((_, at) => finds(at))).toEqual(
          all.map((line = []) => line.join(' ').toLowerCase().includes(term)),
        );
      },
    ),
  );
  expect(changes).toBeGreaterThan(15);
});

test('a process with 1.4 kB of arguments takes under 50 bytes of the page, and under 200 once inflated', () => {
  const table = madeUpBuild(2500);
  const { columns } = packProcesses(table);
  expect(columns.length / table.rows.length).toBeLessThan(50);
  expect(inflateSync(Buffer.from(columns, 'base64')).length / table.rows.length).toBeLessThan(200);
});

test('in any tree, each bar is below its parent and overlaps no other', () => {
  const process = fc.record({
    parent: fc.nat(),
    start: fc.integer({ min: -10, max: 20 }),
    seconds: fc.option(fc.nat(6), { freq: 2 }),
  });
  fc.assert(
    fc.property(
      fc.array(process, { minLength: 1, maxLength: 60, size: 'max' }),
      fc.boolean(),
      (processes, showsIdle) => {
        const table = new MadeUpTable();
        for (const { parent, start, seconds } of processes) {
          const end = seconds === null ? undefined : start + seconds;
          table.add(table.rows[parent % (Math.min(table.rows.length, 8) + 1)], ['a'], start, end);
        }
        const { bars, lanes, laneOf, idleCount } = lanesOf(table, 20, showsIdle);
        expect(lanes.flat()).toHaveLength(bars.length - (showsIdle ? 0 : idleCount));
        expect(
          lanes.flat().filter(({ index, parent }) => parent && laneOf[parent.index] >= laneOf[index]),
        ).toEqual([]);
        expect(lanes.flatMap((lane) => lane.filter((bar, at) => bar.from < lane[at - 1]?.to))).toEqual([]);
      },
    ),
  );
});

test('make -j2 takes one lane, and three for each of its two jobs, however many files it builds', () => {
  const table = madeUpBuild(200);
  expect(lanesOf(table, table.rows[0].endSeconds).lanes).toHaveLength(7);
});

test("a host's busiest come first, and its idle processes can be left out", () => {
  const table = new MadeUpTable();
  const init = table.add(undefined, ['init'], -9);
  for (let count = 0; count < 5; count++) table.add(init, ['idle'], -9);
  table.add(init, ['unread'], -9, undefined, { cpuSeconds: undefined });
  table.add(init, ['steady'], -9, undefined, { cpuSeconds: 1 });
  table.add(table.add(table.add(init, ['wrapper'], -9), ['server'], -9), ['worker'], -9, undefined, {
    cpuSeconds: 5,
  });
  table.add(init, ['late'], 4, 8, { cpuSeconds: 3 });
  const namesOf = ({ lanes }) => lanes.map(([{ row }]) => row.name);
  const busy = ['server', 'worker', 'late', 'steady'];
  expect(namesOf(lanesOf(table, 10, false))).toEqual(['init', ...busy, 'unread']);
  expect(namesOf(lanesOf(table, 10))).toEqual([
    'init',
    'wrapper',
    ...busy,
    ...Array(5).fill('idle'),
    'unread',
  ]);
});

test('a chain 100,000 deep has a lane for each', () => {
  const table = new MadeUpTable();
  for (let count = 0; count < 100_000; count++) table.add(table.rows.at(-1), ['sh'], 0, 1);
  expect(lanesOf(table, 2).laneOf.at(-1)).toBe(99_999);
});

test('a label never passes off the end of a path as the whole', () => {
  const table = new MadeUpTable();
  const paths = ['a', 'b'].map((name) => `/home/someone/work/project/native/launcher/deeper/${name}.cc`);
  for (const path of paths) table.add(undefined, ['g++', '-O2', '-c', path], 0, 1);
  const { bars } = lanesOf(table, 1);
  const labels = new BarLabels(bars, new Commands(packCommands(table.rows.map(({ argv }) => argv))));
  expect(labels.choices(bars[0])).toEqual([expect.stringMatching(/^g\+\+ ….*\/a\.cc$/), 'g++ a.cc', 'a.cc']);
});
