import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ArrowEncoder, END_OF_STREAM } from '../../lib/recording/arrow.js';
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
