// Processes of known use, through the writer, the reader and the report.
import { spawnSync } from 'node:child_process';
import { createReadStream, createWriteStream, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { expect, test } from 'vitest';
import { ProcessNotes } from '../../lib/recording/process-notes.js';
import { EVERYTHING, select } from '../../lib/recording/select.js';
import { Summarizer } from '../../lib/recording/summary.js';
import { RecordingWriter } from '../../lib/recording/writer.js';
import { PYTHON } from '../support/capabilities.js';
import { need } from '../support/needs.js';
import { isometer } from '../support/node-process.js';
import { projectRoot } from '../support/programs.js';
import {
  encodeRecording,
  readingAt,
  readRecording,
  scratchFifo,
  scratchFile,
  targetNote,
} from '../support/recordings.js';

const HEADER = {
  startedAt: '2026-01-01T00:00:00.000Z',
  host: 'host',
  cpus: 2,
  columns: [],
  processTable: { isPrivate: true },
};
const OPENING = [
  { ...targetNote(0, 'myhost'), kind: 'host' },
  { type: 'processMethod', timeSeconds: 0, method: 'bpf', fromSeconds: 0 },
];

const row = (id: number, name: string, startSeconds: number, more = {}) => ({
  id,
  pid: 100 + id,
  parentPid: 1,
  name,
  argv: [name, `--id=${id}`],
  startSeconds,
  cpuSeconds: 0,
  ...more,
});

const span = (id: number, fromSeconds: number, toSeconds: number, cpuSeconds: number, rssBytes: number) => ({
  ...{ id, fromSeconds, toSeconds, cpuSeconds, rssBytes, readBytes: Number.NaN, writeBytes: Number.NaN },
  ...{ unseenCpuSeconds: 0, unseenReadBytes: Number.NaN, unseenWriteBytes: Number.NaN },
  ...{ threads: rssBytes > 0 ? 1 : 0, sharesMemory: false, parentId: 0, isGone: rssBytes === 0 },
});

const exited = (endSeconds: number, cpuSeconds: number) => ({
  endSeconds,
  cpuSeconds,
  exitCode: 0,
  signal: null,
});

const entriesAt = (timeSeconds: number, rows, spans, lostRecords = 0) => [
  readingAt(timeSeconds),
  ...new ProcessNotes(0).of({ timeSeconds, rows, spans, lostRecords }, timeSeconds),
];

/**
 * "idle" holds 7,000 bytes and does nothing. "busy" uses half a core, and holds 1,000 bytes more each second. It has a
 * child for a quarter of each second, which uses 0.1 s.
 */
function second(now: number) {
  if (now === 0)
    return entriesAt(
      0,
      [row(1, 'idle', -50), row(2, 'busy', -40, { cpuSeconds: 99 })],
      [span(1, 0, 0, 0, 7000), span(2, 0, 0, 0, 1)],
    );
  const [id, start, end] = [2 + now, now - 0.5, now - 0.25];
  return entriesAt(
    now,
    [row(id, 'brief', start, { parentId: 2, peakRssBytes: 500, ...exited(end, 0.1) })],
    [span(2, now - 1, now, 0.5, 1000 * now), span(id, start, end, 0.1, 0)],
  );
}

function fileOf(entries): string {
  const file = scratchFile('a.arrows');
  writeFileSync(file, encodeRecording(HEADER, entries));
  return file;
}

const tenSeconds = () => fileOf([...OPENING, ...Array.from({ length: 11 }, (_, now) => second(now)).flat()]);

function summarize(file: string, chosen = {}) {
  const { header, entries } = readRecording(file);
  const selection = { ...EVERYTHING, ...chosen };
  const summarizer = new Summarizer(header, undefined, selection);
  for (const entry of select(entries, selection, header)) summarizer.add(entry);
  summarizer.finish();
  return summarizer.summary([]);
}

const useOf = ({ processes }) =>
  processes.rows.map(({ name, cpuSeconds, peakRssBytes }) => [name, cpuSeconds, peakRssBytes]);

test('a range has the use that falls within it, and the memory that was held then', () => {
  const summary = summarize(tenSeconds(), { fromSeconds: 3.8, toSeconds: 5.625 });
  expect(useOf(summary)).toEqual([
    ['idle', 0, 7000],
    ['busy', 0.9125, 5000],
    ['brief', 0.1, 500],
    ['brief', 0.05, undefined],
  ]);
  const times = summary.processes.spans.flatMap(({ fromSeconds, toSeconds }) => [fromSeconds, toSeconds]);
  expect([Math.min(...times), Math.max(...times)]).toEqual([3.8, 5.625]);
});

test.for([{ fromSeconds: 11 }, { toSeconds: -1 }])(
  'nothing is known of %j, outside the recording',
  (range) => {
    expect(summarize(tenSeconds(), range).processes).toBeUndefined();
  },
);

test('what a process used before the recording began is left out', () => {
  expect(useOf(summarize(tenSeconds()))[1]).toEqual(['busy', 5, 10_000]);
});

test('a range names a process as it was then, and has only its own losses', () => {
  const file = fileOf([
    ...OPENING,
    ...second(0),
    ...second(1),
    ...entriesAt(9, [row(2, 'later', -40)], [], 7),
    readingAt(11),
  ]);
  expect(summarize(file).processes).toMatchObject({ rows: [{}, { name: 'later' }, {}], lostRecords: 7 });
  expect(summarize(file, { toSeconds: 1 }).processes.rows[1].argv).toEqual(['busy', '--id=2']);
  expect(summarize(file, { fromSeconds: 10 }).processes.lostRecords).toBe(0);
});

test.for([
  ['idle', ['idle']],
  ['102', ['busy', 'brief']],
  ['brief', ['brief']],
  ['myhost', ['idle', 'busy', 'brief']],
  ['nobody', []],
] as const)('--target %s chooses %j', ([text, names]) => {
  const { rows, spans } = summarize(tenSeconds(), { targets: [text], toSeconds: 1 }).processes;
  const ids = rows.map(({ id }) => id);
  expect(rows.map(({ name }) => name)).toEqual(names);
  expect(rows.filter(({ parentId }) => parentId && !ids.includes(parentId))).toEqual([]);
  expect(new Set(spans.map(({ id }) => id))).toEqual(new Set(ids));
});

test('--keep retains the processes that began before its window, and each of its files is private', async () => {
  const file = scratchFile('a.arrows');
  const writer = new RecordingWriter(file, HEADER, { keepSeconds: 3 });
  await writer.opened;
  writer.write(OPENING, 0);
  for (let now = 0; now <= 10; now++) writer.write(second(now), now);
  await writer.flushed();
  expect([file, `${file}.next`].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600]);
  await writer.finish();
  const summary = summarize(file);
  expect([summary.fromSeconds, summary.processes.fromSeconds]).toEqual([6, 6]);
  expect(useOf(summary)).toEqual([
    ['idle', 0, 7000],
    ['busy', 2, 10_000],
    ...Array(4).fill(['brief', 0.1, 500]),
  ]);
  // Nothing is carried of those that ended earlier.
  const ids = readRecording(file).entries.flatMap(
    ({ type, id }) => (type?.startsWith('process') && id) || [],
  );
  expect(new Set(ids)).toEqual(new Set([1, 2, 8, 9, 10, 11, 12]));
});

test('a stalled output loses no use of a process that lasts, and counts those that it loses', async () => {
  const [fifo, copy] = [scratchFifo(), scratchFile('copy.arrows')];
  const writer = new RecordingWriter(fifo, HEADER);
  const length = 2_500_000;
  const ticks = Float64Array.from({ length }, Math.random);
  const bulk = { ...readingAt(0), length, ticks, timeSeconds: new Float64Array(length) };
  writer.write([...OPENING, ...second(0), { ...bulk, targetIds: new Uint32Array(length).fill(9) }], 0);
  for (const now of [1, 2, 3]) writer.write(second(now), now);
  writer.write(entriesAt(4, [row(2, 'busy', -40, exited(4, 101))], [span(2, 3, 4, 0.5, 0)], 5), 4);
  await Promise.all([pipeline(createReadStream(fifo), createWriteStream(copy)), writer.finish()]);
  const summary = summarize(copy);
  expect(summary.processes).toMatchObject({ rows: [{ name: 'idle' }, exited(4, 2)], lostRecords: 5 });
  expect([writer.discardedProcesses, summary.warnings]).toEqual([
    3,
    [expect.stringMatching(/stalled: 3\.$/)],
  ]);
});

test('a brief process takes under 70 bytes', () => {
  const rows = Array.from({ length: 5000 }, (_, at) => {
    const [start, cpu] = [(at + Math.random()) / 1000, Math.random() / 1000];
    return row(at + 1, 'true', start, { argv: ['/bin/true'], ...exited(start + cpu, cpu) });
  });
  const spans = rows.map((one) => span(one.id, one.startSeconds, one.endSeconds, one.cpuSeconds, 0));
  expect(encodeRecording(HEADER, entriesAt(5, rows, spans)).length / rows.length).toBeLessThan(70);
});

test("a busy process's span takes under 14 bytes", () => {
  const spans = Array.from({ length: 1000 }, (_, at) =>
    span(at + 1, 4, 5, Math.random() / 1e4, 4096 * (1 + (at % 7))),
  );
  expect(encodeRecording(HEADER, entriesAt(5, [], spans)).length / spans.length).toBeLessThan(14);
});

test('a trace has a slice for each process, and none overlaps another on its thread', async () => {
  const { stdout } = await isometer(['report', tenSeconds(), '--trace', '-']).ended;
  const slices = JSON.parse(stdout).traceEvents.filter(({ cat }) => cat === 'process');
  const overlap = (a, b) => a !== b && a.tid === b.tid && a.ts < b.ts + b.dur && b.ts < a.ts + a.dur;
  expect(slices.filter((a) => slices.some((b) => overlap(a, b)))).toEqual([]);
  expect([slices.length, new Set(slices.map(({ tid }) => tid)).size]).toEqual([12, 3]);
  expect(slices[2]).toMatchObject({
    name: 'brief',
    ts: 500_000,
    dur: 250_000,
    args: { commandLine: 'brief --id=3', pid: 103, cpuSeconds: 0.1, peakRssBytes: 500, exitCode: 0 },
  });
});

test("the manual's recipe reads the processes, and they are not among the readings", (context) => {
  need(context, 'pyarrow');
  const program = `import json, sys, pyarrow as pa
table = pa.ipc.open_stream(sys.argv[1]).read_all()
table.validate(full=True)
notes = [json.loads(text) for text in table['note'].to_pylist() if text]
each = lambda note, name: note[name] if isinstance(note[name], list) else [note[name]] * len(note['id'])
cpu = sum(sum(each(note, 'cpuSeconds')) for note in notes if note['type'] == 'processSpan')
print(json.dumps([table['note'].null_count, round(cpu, 6)]))`;
  const { stdout, stderr } = spawnSync(PYTHON, ['-c', program, tenSeconds()], { encoding: 'utf8' });
  expect([stderr, stdout]).toEqual(['', '[11, 6.0]\n']);
});

test('a recording with processes of version 2 opens', async () => {
  // It is of: sh -c 'actor hold 32 burn 200; exit 3'
  const file = join(projectRoot, 'test/recording/fixtures/v2-processes.arrows');
  const rows = scratchFile('rows.json');
  expect((await isometer(['report', file, '--processes', rows]).ended).stdout).toContain(': exit 3\n');
  const [shell, child] = JSON.parse(readFileSync(rows, 'utf8'));
  expect(shell).toMatchObject({ name: 'sh', exitCode: 3, signal: null });
  expect(child).toMatchObject({ parentId: shell.id, argv: ['./actor', 'hold', '32', 'burn', '200'] });
  expect(child.cpuSeconds).toBeGreaterThan(0.2);
  expect(child.peakRssBytes / 2 ** 20).toBeCloseTo(33, -0.5);
});

test('a report says which time its processes are of, which can be longer than that of its readings', async () => {
  const { stdout } = await isometer(['report', tenSeconds(), '--from', '3.8s', '--to', '5.5s']).ended;
  expect(stdout).toContain('\nprocesses from 3.800 s to 5.500 s\n');
});
