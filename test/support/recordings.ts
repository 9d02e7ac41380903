import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ArrowEncoder } from '../../lib/recording/encode.js';
import { END_OF_STREAM } from '../../lib/recording/format.js';
import { RecordingReader } from '../../lib/recording/reader.js';
import { scratchDirectory } from './containers.js';
import { isometer } from './node-process.js';

export const scratchFile = (name: string) => join(scratchDirectory(), name);

export function scratchFifo(): string {
  const path = scratchFile('fifo');
  execFileSync('mkfifo', [path]);
  return path;
}

export async function summaryOf(file: string, ...flags: string[]) {
  const { code, stdout, stderr } = await isometer(['report', file, '--json', '-', ...flags]).ended;
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

export const targetNote = (id: number, name: string, unavailable = {}) =>
  ({ type: 'target', timeSeconds: 0, id, kind: 'cgroup', name, method: {}, unavailable }) as const;

export function encodeRecording(header, entries): Buffer {
  const encoder = new ArrowEncoder(header);
  const messages = Array.from(encoder.messages(entries), (message) => Buffer.from(message));
  return Buffer.concat([encoder.schema, ...messages, END_OF_STREAM]);
}

/** A recording of known values. A row is `[seconds, tick, target, ...values]`. */
export function madeUpRecording(
  columns: string[][],
  intervalSeconds: number,
  notes,
  rows: number[][],
): string {
  const file = scratchFile('made-up.arrows');
  const header = {
    startedAt: '2026-01-01T00:00:00.000Z',
    host: 'host',
    cpus: 2,
    columns: columns.map(([name, unit, kind]) => ({ name, unit, kind, intervalSeconds, hasCoverage: false })),
  };
  const entries = [...notes];
  for (let first = 0; first < rows.length; first += 1000) {
    const part = rows.slice(first, first + 1000);
    const at = (index: number) => Float64Array.from(part, (row) => row[index]);
    const values = Object.fromEntries(columns.map(([name], index) => [name, at(3 + index)]));
    const keys = { timeSeconds: at(0), ticks: at(1), targetIds: Uint32Array.from(at(2)) };
    entries.push({ type: 'readings', length: part.length, ...keys, columns: values, coverage: {} });
  }
  writeFileSync(file, encodeRecording(header, entries));
  return file;
}

export function readRecording(file: string) {
  const reader = new RecordingReader(file);
  try {
    return { header: reader.header, entries: [...reader.entries()], warning: reader.warning };
  } finally {
    reader.close();
  }
}

/** An object for each note and each reading, so that it does not matter how readings are split into entries. */
export const rowsOf = (entries) =>
  entries.flatMap((entry) => {
    if (entry.type !== 'readings') return [entry];
    const at = (columns: Record<string, Float64Array>, row: number) =>
      Object.fromEntries(
        Object.entries(columns).flatMap(([name, values]) =>
          Number.isNaN(values[row]) ? [] : [[name, values[row]]],
        ),
      );
    const { childKind, timeSeconds, ticks, targetIds, columns, coverage } = entry;
    return Array.from(targetIds, (id, row) => ({
      childKind,
      id,
      ...at({ timeSeconds, tick: ticks, ...columns }, row),
      coverage: at(coverage, row),
    }));
  });

/** One row with no values, which only marks a time. */
export const readingAt = (seconds: number) => ({
  type: 'readings',
  length: 1,
  timeSeconds: Float64Array.of(seconds),
  ticks: Float64Array.of(seconds),
  targetIds: Uint32Array.of(0),
  columns: {},
  coverage: {},
});
