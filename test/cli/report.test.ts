import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tableFromArrays, tableToIPC } from '@uwdata/flechette';
import { expect, test } from 'vitest';
import { PYTHON } from '../support/capabilities.js';
import { need } from '../support/needs.js';
import { isometer } from '../support/node-process.js';
import { projectRoot } from '../support/programs.js';
import { madeUpRecording, scratchFile, summaryOf, targetNote } from '../support/recordings.js';

const FIXTURE = join(projectRoot, 'test/recording/fixtures/v1.arrows');
const NAME = '=1+1,"\x1b[2J';
const COLUMNS = [
  ['level', 'bytes', 'gauge'],
  ['energy', 'joules', 'counter'],
  ['never', 'count', 'gauge'],
];

/** One reading is late, ticks 3 to 5 are missed, and the last two readings are a moment apart. */
function uneven(): string {
  const lost = { type: 'lost', timeSeconds: 6, missed: 3, dropped: 0, discarded: 0 };
  const rows = [
    [0, 0, 10, 0],
    [1.5, 1, 40, 30],
    [2, 2, 10, 50],
    [6, 6, 20, 70],
    [7, 7, 20, 80],
    [7.001, 7, 20, 81],
  ];
  const notes = [targetNote(0, NAME, { never: 'it is not kept' }), lost];
  return madeUpRecording(
    COLUMNS,
    1,
    notes,
    rows.map(([seconds, tick, ...values]) => [seconds, tick, 0, ...values, Number.NaN]),
  );
}

function fileOf(bytes: Uint8Array | string): string {
  const file = scratchFile('input');
  writeFileSync(file, bytes);
  return file;
}

test("means are weighted by time, and rates come from the readings' own times", async () => {
  const {
    targets: [{ series, unavailable }],
    lost,
  } = await summaryOf(uneven());
  const mean = (10 * 1.5 + 40 * 0.5 + 10 * 1 + 20 * 1.001) / 4.001;
  expect(series).toEqual({
    level: { unit: 'bytes', mean: expect.closeTo(mean), p99: 40, peak: 40, peakAtSeconds: 1.5 },
    energy: {
      unit: 'joules/s',
      mean: expect.closeTo(81 / 7.001),
      p99: 40,
      peak: 40,
      peakAtSeconds: 1.5,
      total: expect.closeTo(81),
    },
  });
  expect([unavailable, lost.missed]).toEqual([{ never: 'it is not kept' }, 3]);
});

test('p99 is within 1%, and --from, --to and --target choose readings', async () => {
  const rows = Array.from({ length: 20_002 }, (_, row) => [row >> 1, row >> 1, row & 1, row >> 1]);
  const file = madeUpRecording(COLUMNS.slice(0, 1), 1, [targetNote(0, 'web'), targetNote(1, 'db')], rows);
  const { targets } = await summaryOf(file, '--target', 'db', '--from', '1000s', '--to', '2000s');
  expect(targets).toMatchObject([{ name: 'db', readings: 1001, series: { level: { peak: 2000 } } }]);
  const { p99 } = (await summaryOf(file)).targets[0].series.level;
  expect(Math.abs(p99 / 9900 - 1.005)).toBeLessThan(0.0052);
});

test('every output keeps text as text, and absent values absent', async () => {
  const [csv, jsonl, trace] = ['csv', 'jsonl', 'trace'].map(scratchFile);
  const { stdout } = await isometer(['report', uneven(), '--csv', csv, '--jsonl', jsonl, '--trace', trace])
    .ended;
  expect(stdout).toMatch(/3 ticks missed[\s\S]*not measured: never \(it is not kept\)/);
  expect(stdout).not.toContain('\x1b');
  const lines = (file: string) => readFileSync(file, 'utf8').split('\n');
  expect(lines(csv)[0]).toBe('time,timeSeconds,tick,target,kind,name,pid,level,energy,never');
  expect(lines(csv)[2]).toBe(`2026-01-01T00:00:01.500Z,1.5,1,0,cgroup,"'=1+1,""\x1b[2J",,40,30,`);
  expect(JSON.parse(lines(jsonl)[1])).toMatchObject({ name: NAME, timeSeconds: 1.5, level: 40, never: null });
  const events = JSON.parse(readFileSync(trace, 'utf8')).traceEvents;
  expect(events).toContainEqual({ ph: 'C', name: 'energy', pid: 1, ts: 1_500_000, args: { 'joules/s': 40 } });
  expect(events.filter(({ name }) => name === 'gap')).toMatchObject([{ ts: 3e6, dur: 3e6 }]);
  expect(events.filter(({ name }) => name === 'never')).toEqual([]);
});

test('a recording of format 1 opens', async () => {
  // The fixture is of a process that held 32 MiB and then burnt 200 ms of CPU.
  const {
    targets: [{ series }],
    warnings,
  } = await summaryOf(FIXTURE);
  expect([series.cpu.total, warnings]).toEqual([expect.closeTo(0.25, 0.8), []]);
  expect(series['memory.rssBytes'].peak / 2 ** 20).toBeCloseTo(33, -0.7);
});

test('pyarrow reads a recording as it is', (context) => {
  need(context, 'pyarrow');
  const program = `import json, sys, pyarrow as pa
table = pa.ipc.open_stream(sys.argv[1]).read_all()
table.validate(full=True)
print(json.dumps(table.to_pydict()))`;
  const table = JSON.parse(spawnSync(PYTHON, ['-c', program, uneven()], { encoding: 'utf8' }).stdout);
  expect(table.level).toEqual([null, null, 10, 40, 10, 20, 20, 20]);
  expect(table.never).toEqual(Array(8).fill(null));
  expect(JSON.parse(table.note[0])).toMatchObject({ type: 'target', id: 0, name: NAME });
});

const newer = () => {
  const table = tableFromArrays({ x: [1] });
  table.schema.metadata = new Map([['isometer.version', '3']]);
  return tableToIPC(table, {});
};

test.for([
  ['empty', () => '', 125, /empty, or truncated/],
  ['cut in its header', () => readFileSync(FIXTURE).subarray(0, 100), 125, /truncated within its header/],
  ['text', () => 'time,cpu\n1,2\n', 125, /not an isometer recording: it is not an Arrow/],
  ['foreign Arrow', () => tableToIPC(tableFromArrays({ x: [1] }), {}), 125, /another program wrote it/],
  ['newer', newer, 125, /from a newer isometer: its format is 3/],
  [
    'ending in zeros',
    () => Buffer.concat([readFileSync(FIXTURE).subarray(0, -8), Buffer.alloc(99)]),
    0,
    /damaged at byte/,
  ],
])('a file that is %s is named as such', async ([, bytes, code, message]) => {
  expect(await isometer(['report', fileOf(bytes())]).ended).toMatchObject({
    code,
    stderr: expect.stringMatching(message),
  });
});

test('no output overwrites a recording', async () => {
  const file = fileOf(readFileSync(FIXTURE));
  expect((await isometer(['report', file, '--csv', file]).ended).stderr).toMatch(/is a recording/);
  expect(readFileSync(file)).toEqual(readFileSync(FIXTURE));
});
