import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openPage } from '../support/browser.js';
import { isometer } from '../support/node-process.js';
import { encodeRecording, scratchFile, summaryOf } from '../support/recordings.js';

const DISK = '=<b>\x1b[2J';
const CPU = ['cpu.userSeconds', 'cpu.systemSeconds'];

/**
 * Ten seconds of a host and a tree. CPU n is busy n% of the time, disk n is written n KiB a second, and thread n is
 * busy n/1000 of the time. The tree is less busy than most of the host's CPUs.
 */
function recording(): string {
  const columnsOf = (...names: string[]) =>
    names.map((name) => ({
      name,
      unit: name.endsWith('Bytes') ? 'bytes' : 'seconds',
      kind: 'counter',
      intervalSeconds: 1,
      hasCoverage: false,
    }));
  const family = (count: number, kind: string, firstId: number, fieldsOf, ratesOf) =>
    Array.from({ length: count }, (_, n) => ({
      id: firstId + n,
      kind,
      method: { io: 'host' },
      unavailable: {},
      ...fieldsOf(n),
      rates: ratesOf(n),
    }));
  const families = [
    {
      columns: columnsOf(...CPU, 'io.writeBytes'),
      targets: [
        ...family(
          1,
          'host',
          0,
          () => ({ name: 'big', unavailable: { 'io.writeBytes': 'it was busy' } }),
          () => [20.16, 0, 190 * 1024],
        ),
        ...family(
          1,
          'tree',
          1,
          () => ({ name: 'db', pid: 7, method: { io: 'process-tree' } }),
          () => [0.1, 0, 2 ** 20],
        ),
      ],
    },
    {
      kind: 'cpu',
      columns: columnsOf(...CPU, 'cpu.idleSeconds'),
      targets: family(
        64,
        'cpu',
        100,
        (n) => ({ parent: 0, name: `cpu${n}` }),
        (n) => [n / 100, 0, 1 - n / 100],
      ),
    },
    {
      kind: 'disk',
      columns: columnsOf('io.readBytes', 'io.writeBytes', 'io.busySeconds'),
      targets: family(
        20,
        'disk',
        200,
        (n) => ({ parent: 0, name: n === 19 ? DISK : `vd${n}` }),
        (n) => [0, n * 1024, Number.NaN],
      ),
    },
    {
      kind: 'thread',
      columns: columnsOf(...CPU),
      targets: family(
        200,
        'thread',
        300,
        (n) => ({ parent: 1, name: 'worker', pid: 1000 + n }),
        (n) => [n / 1000, 0],
      ),
    },
  ];
  const notes = families.flatMap(({ targets }) =>
    targets.map(({ rates: _, ...target }) => ({ type: 'target', timeSeconds: 0, ...target })),
  );
  const readings = Array.from({ length: 11 }, (_, second) =>
    families.map(({ kind, columns, targets }) => ({
      type: 'readings',
      childKind: kind,
      length: targets.length,
      timeSeconds: new Float64Array(targets.length).fill(second),
      ticks: new Float64Array(targets.length).fill(second),
      targetIds: Uint32Array.from(targets, ({ id }) => id),
      columns: Object.fromEntries(
        columns.map(({ name }, at) => [name, Float64Array.from(targets, ({ rates }) => rates[at] * second)]),
      ),
      coverage: {},
    })),
  );
  const [{ columns }, ...children] = families.map(({ kind, columns }) => ({ kind, columns }));
  const header = { startedAt: '2026-01-01T00:00:00.000Z', host: 'big', cpus: 64, columns, children };
  const file = scratchFile('children.arrows');
  writeFileSync(file, encodeRecording(header, [...notes, ...readings.flat()]));
  return file;
}

test('in JSON, children follow their parent, the busiest first, with only their own columns', async () => {
  const { targets } = await summaryOf(recording());
  expect(
    [0, 1, 64, 65, 85, 86, 285].map((at) => [targets[at].kind, targets[at].pid ?? targets[at].name]),
  ).toEqual([
    ['host', 'big'],
    ['cpu', 'cpu63'],
    ['cpu', 'cpu0'],
    ['disk', DISK],
    ['tree', 7],
    ['thread', 1199],
    ['thread', 1000],
  ]);
  expect(targets[1]).toMatchObject({ parent: 0, series: { cpu: { total: expect.closeTo(6.3) } } });
  expect(targets.flatMap(({ unavailable }) => Object.keys(unavailable))).toEqual(['io.writeBytes']);
  expect([0, 65, 85].map((at) => targets[at].series['io.writeBytes'].counts)).toEqual([
    'disk',
    'disk',
    'dirtied',
  ]);
});

test('file systems are ranked by how full they are', async () => {
  const names = ['fileSystem.sizeBytes', 'fileSystem.availableBytes'];
  const columns = names.map((name) => ({
    name,
    unit: 'bytes',
    kind: 'gauge',
    intervalSeconds: 1,
    hasCoverage: false,
  }));
  const header = {
    startedAt: '2026-01-01T00:00:00.000Z',
    host: 'big',
    cpus: 2,
    columns: [],
    children: [{ kind: 'filesystem', columns }],
  };
  const note = (id: number, kind: string, name: string, parent?: number) => ({
    type: 'target',
    timeSeconds: 0,
    id,
    kind,
    name,
    parent,
    method: {},
    unavailable: {},
  });
  const readings = {
    type: 'readings',
    childKind: 'filesystem',
    length: 2,
    timeSeconds: new Float64Array(2),
    ticks: new Float64Array(2),
    targetIds: Uint32Array.of(1, 2),
    columns: { [names[0]]: Float64Array.of(1000, 100), [names[1]]: Float64Array.of(500, 10) },
    coverage: {},
  };
  const file = scratchFile('mounts.arrows');
  writeFileSync(
    file,
    encodeRecording(header, [
      note(0, 'host', 'big'),
      note(1, 'filesystem', '/', 0),
      note(2, 'filesystem', '/boot', 0),
      readings,
    ]),
  );
  expect((await isometer(['report', file, '--top', '1']).ended).stdout).toMatch(
    /2 file systems: means of the 1 fullest\n +size +available\n +\/boot +100 B +10 B\n/,
  );
});

test('the text has a row for each of the busiest children, and a chosen one in full', async () => {
  const file = recording();
  const { stdout } = await isometer(['report', file, '--top', '2']).ended;
  expect(stdout).toMatch(/^2 targets on big\n/);
  expect(stdout).toMatch(
    /\(written to disk\)[\s\S]*64 CPUs: means of the 2 busiest\n +cpu +peak +idle +user\n +cpu63 +63.0% +63.0% +37.0% +63.0%\n +cpu62 .*\n +zero throughout: cpu.systemSeconds\n/,
  );
  expect(stdout).toMatch(
    /20 disks[\s\S]*db \(7\): tree[\s\S]*\(dirtied\)[\s\S]*200 threads.*\n.*\n +worker \(1199\) +19.9%/,
  );
  expect(stdout).not.toContain('\x1b');
  const chosen = await isometer(['report', file, '--target', 'cpu63']).ended;
  expect(chosen.stdout).toMatch(/^big\n.*\n\n +cpu63: cpu\n.*total\n +cpu +63.0% .* 6.3 s\n/);
  expect(chosen.stdout).not.toContain('not measured');
});

test('rows and the trace name each child and its parent, and say what a write counts', async () => {
  const [csv, jsonl, trace] = ['csv', 'jsonl', 'trace'].map(scratchFile);
  await isometer(['report', recording(), '--csv', csv, '--jsonl', jsonl, '--trace', trace]).ended;
  const lines = (file: string) => readFileSync(file, 'utf8').trimEnd().split('\n');
  expect(lines(csv)[0]).toBe(
    `time,timeSeconds,tick,target,kind,name,pid,parent,${CPU},io.writeBytes,cpu.idleSeconds,io.readBytes,io.busySeconds,io.writeBytes.counts`,
  );
  expect(lines(csv)).toEqual(
    expect.arrayContaining([
      '2026-01-01T00:00:01.000Z,1,1,1,tree,db,7,,0.1,0,1048576,,,,dirtied',
      '2026-01-01T00:00:01.000Z,1,1,150,cpu,cpu50,,0,0.5,0,,0.5,,,',
      `2026-01-01T00:00:01.000Z,1,1,219,disk,'${DISK},,0,,,19456,,0,,disk`,
    ]),
  );
  const rows = lines(jsonl).map((line) => JSON.parse(line));
  expect(rows).toHaveLength(11 * 286);
  const { schemaVersion, time, timeSeconds, ...thread } = rows.find(
    ({ pid, tick }) => pid === 1100 && tick === 1,
  );
  expect(thread).toEqual({
    tick: 1,
    target: 400,
    kind: 'thread',
    name: 'worker',
    pid: 1100,
    parent: 1,
    [CPU[0]]: 0.1,
    [CPU[1]]: 0,
  });
  expect(rows.find(({ kind }) => kind === 'tree')['io.writeBytes.counts']).toBe('dirtied');
  const events = JSON.parse(readFileSync(trace, 'utf8')).traceEvents;
  const { pid } = events.find(({ args }) => args?.name === 'big / cpu50');
  expect(events).toContainEqual({ ph: 'C', name: 'cpu', pid, ts: 0, args: { 'seconds/s': 0.5 } });
  expect(events).toContainEqual({
    ph: 'C',
    name: 'io.writeBytes',
    pid: 2,
    ts: 0,
    args: { 'bytes/s': 2 ** 20 },
  });
  expect(events).toContainEqual(expect.objectContaining({ ph: 'X', name: 'io.writeBytes: dirtied', pid: 2 }));
});

test('the page draws children beneath their parent, and never two kinds of write in one chart', async (context) => {
  const html = scratchFile('page.html');
  await isometer(['report', recording(), '--html', html]).ended;
  const page = await openPage(context, html);
  await page.locator('canvas').first().waitFor();
  const headings = () => page.locator('h2.group').allInnerTexts();
  const labelsOf = (name: string, nth = 0) =>
    page.getByRole('region', { name, exact: true }).nth(nth).locator('.name').allInnerTexts();
  expect(await headings()).toEqual(['64 CPUs of big', '20 disks of big', '200 threads of db (7)']);
  expect(await labelsOf('CPU')).toEqual(['big', 'db (7)']);
  expect(await labelsOf('CPU', 1)).toEqual([
    'cpu63',
    'cpu62',
    'cpu61',
    'cpu60',
    'cpu59',
    'highest of the other 59',
  ]);
  expect(await labelsOf('Dirtied')).toEqual(['db (7)']);
  expect(await labelsOf('Written to disk')).toEqual(['big']);
  expect((await labelsOf('Written to disk', 1))[0]).toBe('=<b>\\x1b[2J');
  await page.getByRole('button', { name: '20 disks of big' }).click();
  expect((await page.getByRole('heading', { name: '20 disks of big' }).boundingBox()).y).toBeLessThan(100);
  await page.getByRole('checkbox', { name: /^db/ }).check();
  expect(await headings()).toEqual(['200 threads of db (7)']);
});
