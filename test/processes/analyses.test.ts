import { describe, expect, test } from 'vitest';
import { formatProcessSummary } from '../../lib/cli/process-summary.js';
import { memoryPeak } from '../../lib/processes/memory-peak.js';
import { dearestSteps, programOf, totalsByProgram } from '../../lib/processes/programs.js';
import { serialStretches } from '../../lib/processes/serial-stretches.js';
import { unaccountedCpuWithin, useWithin } from '../../lib/processes/use.js';
import { compile, type Life, MiB, row, span, tableOf } from './tables.js';

const between = (fromSeconds: number, toSeconds: number) => ({ fromSeconds, toSeconds });

describe('use within a range', () => {
  const table = {
    method: 'bpf' as const,
    lostRecords: 0,
    rows: [
      row(1, { startSeconds: -500, cpuSeconds: 403, peakRssBytes: 900, readBytes: 7 }),
      row(2, { startSeconds: 1, endSeconds: 2, cpuSeconds: 0.5, peakRssBytes: 70 }),
      row(3, { startSeconds: -9, cpuSeconds: 8, unavailable: { readBytes: 'permission denied' } }),
    ],
    spans: [
      span(1, 0, 0, { rssBytes: 100 }),
      span(3, 0, 0, { rssBytes: 5, readBytes: NaN }),
      span(2, 1, 2, { cpuSeconds: 0.5, threads: 0 }),
      span(1, 2, 4, { cpuSeconds: 2, readBytes: 4, rssBytes: 300, unseenCpuSeconds: 1 }),
      span(1, 4, 6, { cpuSeconds: 1, rssBytes: 200 }),
    ],
  };

  test('leaves out what an older process had used before', () => {
    expect(useWithin(table)).toMatchObject([
      { cpuSeconds: 3, readBytes: 4, peakRssBytes: 300, atLeast: ['peakRssBytes'] },
      table.rows[1],
      { cpuSeconds: 0 },
    ]);
  });

  test('cuts spans in proportion, and counts memory that was held when the range began', () => {
    const [first, sleeper, ...none] = useWithin(table, between(3, 5));
    expect(first).toMatchObject({ cpuSeconds: 1.5, readBytes: 2, peakRssBytes: 300, startSeconds: -500 });
    expect([sleeper.peakRssBytes, none]).toEqual([5, []]);
    expect(useWithin(table, between(2.5, 3))[0].peakRssBytes).toBe(100);
    expect(unaccountedCpuWithin(table, between(3, 5))).toBe(0.5);
  });

  test('what is unknown stays absent, with a reason', () => {
    const [, brief, sleeper] = useWithin(table, between(1.5, 5));
    expect(sleeper).not.toHaveProperty('readBytes');
    expect(brief).not.toHaveProperty('peakRssBytes');
    expect(brief).toMatchObject({ cpuSeconds: 0.25, unavailable: { peakRssBytes: expect.any(String) } });
  });
});

test('steps and programs are ranked by CPU time, and a total with a gap in it says so', () => {
  const rows = [
    row(1, { name: 'as' }),
    row(2, { name: 'cc1', cpuSeconds: 2, peakRssBytes: 10 }),
    row(3, { name: 'ld', cpuSeconds: 4, peakRssBytes: 5, atLeast: ['cpuSeconds'] }),
    row(4, { name: 'cc1', cpuSeconds: 3, peakRssBytes: 8, readBytes: 1 }),
  ];
  expect(dearestSteps(rows, 2).map(({ id }) => id)).toEqual([3, 4]);
  const [cc1, ld, as] = totalsByProgram(rows);
  expect(cc1).toMatchObject({ program: 'cc1', processes: 2, cpuSeconds: 5, peakRssBytes: 10, readBytes: 1 });
  expect([...cc1.atLeast].sort()).toEqual(['readBytes', 'writeBytes']);
  expect(ld.atLeast).toContain('cpuSeconds');
  expect(as).not.toHaveProperty('cpuSeconds');
  const argv = ['/usr/bin/x86_64-linux-gnu-gcc-12', '-c'];
  expect(programOf({ name: 'x86_64-linux-gn', argv })).toBe('x86_64-linux-gnu-gcc-12');
});

describe('the memory peak', () => {
  const rows = [row(1), row(2), row(3), row(4, { startSeconds: 2.2, endSeconds: 2.4, peakRssBytes: 155 })];
  const spans = [
    span(1, 0, 1, { rssBytes: 100 }),
    span(2, 0, 1, { rssBytes: 100, sharesMemory: true }),
    span(3, 1, 2, { rssBytes: 50 }),
    span(2, 2, 3, { rssBytes: 60 }),
    span(1, 2, 3, { rssBytes: 10 }),
  ];

  test('counts a sleeper, an address space once, and one tick at a time', () => {
    const peak = memoryPeak({ rows, spans });
    expect(peak).toEqual({
      atSeconds: 2,
      totalBytes: 150,
      holders: [
        { row: rows[0], rssBytes: 100 },
        { row: rows[2], rssBytes: 50 },
      ],
    });
    expect(memoryPeak({ rows, spans }, between(3.5, 9))).toMatchObject({ atSeconds: 3.5, totalBytes: 120 });
    expect(memoryPeak({ rows, spans: [] })).toBeUndefined();
  });

  test('names a process that held more between two samples', () => {
    const brief = { ...rows[3], peakRssBytes: 160 };
    expect(memoryPeak({ rows: rows.with(3, brief), spans }).missed).toBe(brief);
  });
});

describe('serial stretches', () => {
  const make = (to: number, ...children: Life[]) => ({
    command: 'make',
    from: 0,
    to,
    cores: 0.004,
    children,
  });
  const found = (root: Life, range?) =>
    serialStretches(tableOf(root), range).map(({ fromSeconds, toSeconds, steps }) => [
      Number(fromSeconds.toFixed(1)),
      Number(toSeconds.toFixed(1)),
      ...[...steps]
        .filter(([, seconds]) => seconds > 0.09)
        .sort(([, one], [, other]) => other - one)
        .map(([row]) => row.argv.join(' ')),
    ]);

  test.for([1, 0.4])(
    'waiting parents are not steps, and a chain is one stretch, at %f cores each',
    (cores) => {
      const build = make(
        9,
        compile('gen.c', 0, 1, cores),
        compile('a.c', 1, 4, cores),
        compile('b.c', 1, 7.5, cores),
        { command: 'ld', from: 7.51, to: 9, cores },
      );
      expect(found(build)).toEqual([
        [0, 1, 'cc1 gen.c'],
        [4, 9, 'cc1 b.c', 'ld'],
      ]);
      expect(found(build, between(2, 6))).toEqual([[4, 6, 'cc1 b.c']]);
    },
  );

  test('64 steps that share two cores are not one', () => {
    const jobs = Array.from({ length: 64 }, (_, job) => compile(`${job}.c`, 0, 2, job ? 0.03 : 0.11));
    expect(found(make(2, ...jobs))).toEqual([]);
  });

  test('a step that only waits counts, and an idle one does not hide one that works', () => {
    const sleep = (from: number, to: number) => ({ command: `sleep ${to}`, from, to });
    expect(found(make(3, sleep(0, 1), sleep(0, 3)))).toEqual([[1, 3, 'sleep 3']]);
    expect(found(make(2, { command: 'tee', from: 0, to: 2 }, compile('a.c', 0, 2)))).toEqual([
      [0, 2, 'cc1 a.c'],
    ]);
  });

  test('a stretch goes on across a brief overlap, but not into a parallel part that has brief lulls', () => {
    const step = (command: string, from: number, to: number) => ({ command, from, to, cores: 1 });
    const lulls = Array.from({ length: 20 }, (_, at) => step('cc', 10 + at / 20, 10.045 + at / 20));
    const build = make(11, step('gen', 0, 0.2), step('zip', 0.15, 11), ...lulls);
    expect(found(build)).toEqual([[0, 10, 'zip', 'gen']]);
  });

  test('CPU time that is learned after an exit is not a second step', () => {
    const rows = [row(1, { endSeconds: 1 })];
    const spans = [0.5, 0.4].map((cpuSeconds) => span(1, 0, 1, { cpuSeconds, threads: 0 }));
    expect(serialStretches({ rows, spans })).toMatchObject([
      { fromSeconds: 0, toSeconds: 1, cpuSeconds: 0.9 },
    ]);
  });

  test("a range that ends within a span of a living process keeps that span's rate", () => {
    const rows = [row(1), row(2, { parentId: 1 })];
    const spans = [span(1, 0, 4, { cpuSeconds: 0.2 }), span(2, 0, 4, { cpuSeconds: 2 })];
    expect(serialStretches({ rows, spans }, between(0, 1))).toMatchObject([
      { toSeconds: 1, cpuSeconds: 0.55 },
    ]);
  });

  test('a parent that works is a step', () => {
    const children = [compile('a.c', 1, 2), { command: 'helper', from: 0, to: 3 }];
    expect(found({ command: 'node', from: 0, to: 3, cores: 1, children })).toEqual([
      [0, 1, 'node'],
      [2, 3, 'node'],
    ]);
  });

  test("a shell's loop is one stretch, though the shell works between its commands", () => {
    const children = Array.from({ length: 1000 }, (_, at) => {
      return { command: 'true', from: at / 1000, to: (at + 0.7) / 1000, cores: 1 };
    });
    const [stretch, ...rest] = serialStretches(
      tableOf({ command: 'sh', from: 0, to: 1, cores: 0.33, children }),
    );
    expect([stretch.fromSeconds, stretch.toSeconds, stretch.steps.size, rest]).toEqual([0, 1, 1001, []]);
    expect(stretch.cpuSeconds).toBeCloseTo(1.03);
  });
});

describe('the summary', () => {
  const children = [compile('a.c', 0, 1), compile('b.c', 0, 3, 1, 200)];
  const build = tableOf({ command: 'make -j2', from: 0, to: 3, children });

  test('has the four sections, and the CPU time that is in no row', () => {
    const text = formatProcessSummary({ ...build, unaccountedCpuSeconds: 1.004 }, { width: 80, top: 2 });
    expect(text.split('\n').map((line) => line.trim().split(/ {2,}/).join('|'))).toEqual([
      'dearest steps, of 5 processes',
      'cpu|wall|start|peak rss|pid|command',
      '2.996 s|2.996 s|0.002 s|200.0 MiB|1005|cc1 b.c',
      '996.0 ms|996.0 ms|0.002 s|50.0 MiB|1004|cc1 a.c',
      '',
      'by program',
      'cpu|share|count|largest|program',
      '3.992 s|79.8%|2|200.0 MiB|cc1',
      '4.00 ms|0.1%|2|1.0 MiB|gcc',
      '0.00 ms|0.0%|1|1.0 MiB|make',
      '1.004 s|20.1%|(not in any row)',
      '',
      'memory at its sampled peak: 253.0 MiB at 0.025 s',
      'resident|share|pid|command',
      '200.0 MiB|79.1%|1005|cc1 b.c',
      '53.0 MiB|20.9%|(4 more)',
      '',
      'only one step ran for 2.002 s, 66.7% of the time',
      'wall|start|cores|step',
      '2.002 s|0.998 s|1.00|cc1 b.c (and 1 more)',
      '',
    ]);
  });

  test("fits its width, and users' text stays text", () => {
    const name = '\x1b[2J\n';
    const rows = build.rows.map((one) => ({ ...one, name, argv: [name, '\u202e'.repeat(99), `${one.id}`] }));
    const lines = formatProcessSummary({ ...build, rows, lostRecords: 1200 }, { width: 80 }).split('\n');
    expect(lines.filter((line) => line.length > 80 || /[\p{Cc}\u202e]/u.test(line))).toEqual([]);
    expect(lines).toContainEqual(expect.stringContaining("1,200 of the kernel's records were lost"));
  });

  test('a share of the time is at most all of it, though a row may end after the last span', () => {
    const table = tableOf({ command: 'sh', from: 0, to: 1, children: [compile('a.c', 0, 1)] });
    table.rows[0].endSeconds = 1.2;
    expect(formatProcessSummary(table, { width: 80 })).toContain('for 1.200 s, 100.0% of the time');
  });

  test('takes a chain of 100,000 processes', () => {
    const count = 100_000;
    const rows = Array.from({ length: count }, (_, at) => {
      const life = { startSeconds: at / 1000, endSeconds: 100, cpuSeconds: 0.001 };
      return row(at + 1, { parentId: at || undefined, name: 'sh', argv: ['sh', `${at}`], ...life });
    });
    const spans = rows.map(({ id }) =>
      span(id, (id - 1) / 1000, id / 1000, { cpuSeconds: 0.001, rssBytes: MiB }),
    );
    const text = formatProcessSummary({ method: 'bpf', rows, spans, lostRecords: 0 }, { width: 80 });
    expect(text).toContain('97.7 GiB at 1:40.000');
    expect(text).toContain('100,000 in turn: sh');
  });
});
