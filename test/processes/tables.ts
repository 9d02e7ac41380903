// Tables made from a description of what each process did, as a watch that ticks would have seen it.
import type { ProcessRow, ProcessSpan } from '../../lib/metrics/process-table.js';

export const MiB = 2 ** 20;

export const row = (id: number, more: Partial<ProcessRow> = {}): ProcessRow => ({
  id,
  pid: 1000 + id,
  parentPid: 1,
  name: `p${id}`,
  startSeconds: 0,
  ...more,
});

export const span = (id: number, fromSeconds: number, toSeconds: number, more = {}): ProcessSpan => ({
  id,
  fromSeconds,
  toSeconds,
  cpuSeconds: 0,
  readBytes: 0,
  writeBytes: 0,
  unseenCpuSeconds: 0,
  unseenReadBytes: 0,
  unseenWriteBytes: 0,
  rssBytes: 0,
  threads: 1,
  sharesMemory: false,
  parentId: 0,
  isGone: false,
  ...more,
});

export interface Life {
  readonly command: string;
  readonly from: number;
  readonly to: number;
  readonly cores?: number;
  readonly mib?: number;
  readonly children?: readonly Life[];
}

export function tableOf(root: Life, tickSeconds = 0.025) {
  const rows: ProcessRow[] = [];
  const spans: ProcessSpan[] = [];
  const queue: [Life, number?][] = [[root]];
  for (const [{ command, from, to, cores = 0, mib = 1, children = [] }, parentId] of queue) {
    const id = rows.length + 1;
    const argv = command.split(' ');
    const figures = { cpuSeconds: cores * (to - from), peakRssBytes: mib * MiB, readBytes: 0, writeBytes: 0 };
    rows.push(row(id, { parentId, name: argv[0], argv, startSeconds: from, endSeconds: to, ...figures }));
    for (let at = from, tick = Math.floor(from / tickSeconds) + 1; at < to; tick++) {
      const next = Math.min(tick * tickSeconds, to);
      const state = next < to ? { rssBytes: mib * MiB } : { threads: 0, isGone: true };
      if (next > at) spans.push(span(id, at, next, { cpuSeconds: cores * (next - at), ...state }));
      at = Math.max(at, next);
    }
    for (const child of children) queue.push([child, id]);
  }
  return { method: 'bpf' as const, rows, spans, lostRecords: 0 };
}

/** The driver waits while its compiler works. */
export const compile = (file: string, from: number, to: number, cores = 1, mib = 50): Life => ({
  command: `gcc -c ${file}`,
  from,
  to,
  cores: 0.001,
  children: [{ command: `cc1 ${file}`, from: from + 0.002, to: to - 0.002, cores, mib }],
});
