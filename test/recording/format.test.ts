import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ArrowEncoder } from '../../lib/recording/encode.js';
import { END_OF_STREAM } from '../../lib/recording/format.js';
import { PYTHON } from '../support/capabilities.js';
import { need } from '../support/needs.js';
import { projectRoot } from '../support/programs.js';
import { encodeRecording, readRecording, rowsOf, scratchFile, targetNote } from '../support/recordings.js';

const column = (name: string) => ({
  name,
  unit: 'count',
  kind: 'gauge',
  intervalSeconds: 1,
  hasCoverage: false,
});
const HEADER = {
  startedAt: '2026-01-01T00:00:00.000Z',
  host: 'host',
  cpus: 2,
  columns: ['shared', 'never', 'own'].map(column),
  children: [{ kind: 'cpu', columns: ['shared', 'idle'].map(column) }],
};

function readings(length: number, id: number, values: Record<string, (row: number) => number>, childKind?) {
  const of = (value: (row: number) => number) => Float64Array.from({ length }, (_, row) => value(row));
  const columns = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, of(value)]));
  const keys = {
    timeSeconds: of((row) => row / 7),
    ticks: of((row) => row),
    targetIds: new Uint32Array(length).fill(id),
  };
  return { type: 'readings', childKind, length, ...keys, columns, coverage: {} };
}

function fileOf(...parts: Uint8Array[]): string {
  const file = scratchFile('a.arrows');
  writeFileSync(file, Buffer.concat(parts));
  return file;
}

const read = (...parts: Uint8Array[]) => readRecording(fileOf(...parts));

/** The schema, and a batch for each list of entries. */
function messagesOf(header, ...batches): Buffer[] {
  const encoder = new ArrowEncoder(header);
  return [encoder.schema, ...batches.map((entries) => Buffer.from([...encoder.messages(entries)][0]))];
}

test('pyarrow finds every value and every null, in batches of each size', (context) => {
  need(context, 'pyarrow');
  const sometimes = (row: number) => (row % 3 ? Math.floor(row / 5) : Number.NaN);
  const batches = [
    [readings(2, 0, { own: sometimes })],
    [
      targetNote(0, 'héllo'),
      readings(40, 0, { shared: Math.sqrt }),
      readings(99, 1, { idle: sometimes }, 'cpu'),
      targetNote(1, 'b'),
    ],
    // Several LZ4 blocks, of which some do not compress.
    [readings(20_000, 1, { shared: Math.random, idle: sometimes }, 'cpu')],
  ];
  const program = `import json, sys, pyarrow as pa
table = pa.ipc.open_stream(sys.argv[1]).read_all()
table.validate(full=True)
print(json.dumps([{k: v for k, v in row.items() if v is not None} for row in table.to_pylist()]))`;
  const file = fileOf(...messagesOf(HEADER, ...batches), END_OF_STREAM);
  const { stdout, stderr } = spawnSync(PYTHON, ['-c', program, file], {
    encoding: 'utf8',
    maxBuffer: 2 ** 24,
  });
  expect(stderr).toBe('');
  const expected = rowsOf(batches.flat()).map(({ timeSeconds, ...row }) => {
    const { id, childKind, coverage: _, ...values } = row;
    if (row.type) return { timeSeconds, note: JSON.stringify(row) };
    return { timeSeconds, target: id, family: childKind && 0, ...values };
  });
  expect(JSON.parse(stdout)).toEqual(expected);
});

test('a value takes at most 12 bytes, though it is random and most cells are absent', () => {
  const names = Array.from({ length: 40 }, (_, index) => `c${index}`);
  const header = { ...HEADER, columns: names.map(column) };
  const sparse = (offset: number) => (row: number) => (row % 4 === offset ? Math.random() : Number.NaN);
  // Each row has 4 of the 40 columns, and the next row has 4 others.
  const values = Object.fromEntries(names.slice(0, 16).map((name, index) => [name, sparse(index % 4)]));
  const entry = readings(6400, 0, values);
  entry.timeSeconds = entry.ticks = entry.ticks.map((row) => row >> 6);
  expect(messagesOf(header, [entry])[1].length / (4 * entry.length)).toBeLessThanOrEqual(12);
});

test('a kind of note that a later release added is passed over', () => {
  const entries = [
    targetNote(0, 'a'),
    { type: 'fromTheFuture', timeSeconds: 1, name: 'x' },
    readings(3, 0, { own: Math.sqrt }),
  ];
  const found = read(encodeRecording(HEADER, entries));
  expect([rowsOf(found.entries), found.warning]).toEqual([rowsOf([entries[0], entries[2]]), undefined]);
});

describe('damage', () => {
  const batches = [
    [targetNote(0, 'a')],
    ...[1, 2, 3].map((value) => [readings(200, 0, { own: (row) => value + Math.sqrt(row) })]),
  ];
  const [schema, notes, first, second, third] = messagesOf(HEADER, ...batches);
  const [, stray] = messagesOf({ ...HEADER, host: 'other' }, batches[2]);

  test.for([
    ['has zeros for its end', Buffer.concat([second.subarray(0, -1500), Buffer.alloc(8192)])],
    ['has lost some bytes', Buffer.concat([second.subarray(0, 1001), second.subarray(1104)])],
    ['reads as the end of the stream', Buffer.concat([END_OF_STREAM, second.subarray(8)])],
    ['is from another recording', stray],
  ])('a batch that %s is dropped, and the next is read', ([, broken]) => {
    const { entries, warning } = read(schema, notes, first, broken, third, END_OF_STREAM);
    expect(rowsOf(entries)).toEqual(rowsOf(batches.toSpliced(2, 1).flat()));
    expect(warning).toContain(
      `damaged at byte ${schema.length + notes.length + first.length}. ${broken.length} bytes`,
    );
  });

  test("readings outlive their target's note", () => {
    const { entries } = read(schema, notes.subarray(1), first);
    expect(entries).toMatchObject([{ type: 'target', id: 0, name: 'target 0' }, { length: 200 }]);
  });

  test('a header that was changed is refused', () => {
    const changed = Buffer.from(schema.toString('latin1').replace('"cpus":2', '"cpus":3'), 'latin1');
    expect(() => read(changed, notes)).toThrow(/header .* is damaged/);
  });
});

describe('version 1', () => {
  const file = join(projectRoot, 'test/recording/fixtures/v1.arrows');
  const bytes = readFileSync(file);
  const whole = rowsOf(readRecording(file).entries);
  const texts = new Set(whole.map((row) => JSON.stringify(row)));
  const schemaBytes = 8 + bytes.readUInt32LE(4);
  const invented = (entries) => rowsOf(entries).filter((row) => !row.type && !texts.has(JSON.stringify(row)));

  test('a file that is cut anywhere gives its whole batches', () => {
    const counts = [];
    for (let length = schemaBytes + 1; length < bytes.length; length += 200) {
      const { entries, warning } = read(bytes.subarray(0, length));
      expect(rowsOf(entries)).toEqual(whole.slice(0, rowsOf(entries).length));
      expect(warning).toMatch(/truncated/);
      counts.push(entries.length);
    }
    expect(counts.at(-1)).toBeGreaterThan(3);
  });

  test('zeros in place of its end give no readings', () => {
    for (let length = schemaBytes; length < bytes.length; length += 200) {
      const { entries, warning } = read(bytes.subarray(0, length), Buffer.alloc(8192));
      expect([invented(entries), warning]).toEqual([[], expect.stringContaining('damaged')]);
    }
  });

  test.for(['timeSeconds', 'cpu.userSeconds'])('a batch in which %s falls to 0 is dropped', (name) => {
    const { timeSeconds, columns } = readRecording(file).entries.findLast(({ length }) => length > 10);
    const values = name === 'timeSeconds' ? timeSeconds : columns[name];
    const end = bytes.lastIndexOf(Buffer.from(values.slice().buffer)) + values.byteLength;
    const { entries, warning } = read(Buffer.from(bytes).fill(0, end - 8, end));
    expect([invented(entries), warning]).toEqual([[], expect.stringContaining('damaged')]);
  });

  test('a page of zeros within it gives no readings, and what follows is read', () => {
    for (let start = 4096; start + 8192 < bytes.length; start += 4096) {
      const { entries, warning } = read(Buffer.from(bytes).fill(0, start, start + 4096));
      expect([invented(entries), warning]).toEqual([[], expect.stringContaining('damaged')]);
      expect(entries.at(-1).type).toBe('stopped');
    }
  });
});

test('a recording of version 2 opens', () => {
  // It is of a process that started a thread named "burner", which used 200 ms of CPU.
  const { entries, warning } = readRecording(join(projectRoot, 'test/recording/fixtures/v2.arrows'));
  const rows = rowsOf(entries);
  const cpuOf = (id: number) => {
    const last = rows.findLast((row) => row.id === id && 'cpu.userSeconds' in row);
    return last['cpu.userSeconds'] + last['cpu.systemSeconds'];
  };
  expect([warning, rows.at(-1).type]).toEqual([undefined, 'stopped']);
  const burner = rows.find(({ name }) => name === 'burner');
  expect(burner).toMatchObject({ type: 'target', kind: 'thread', parent: 0 });
  expect(cpuOf(burner.id)).toBeCloseTo(0.2, 2);
  expect(cpuOf(0)).toBeGreaterThan(0.2);
});
