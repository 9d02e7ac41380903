// Process tables of known values, and pages that show them.
import { RecordingPage } from '../../lib/export/recording-page.js';
import { Summarizer } from '../../lib/recording/summary.js';
import { span } from '../processes/tables.js';

export class MadeUpTable {
  method = 'bpf';
  lostRecords = 0;
  rows = [];
  spans = [];

  /** Adds a process that uses its CPU time evenly, unless `spans` gives `[from, to, fields]` for each. Its pid is 1000 more than its id. */
  add(
    parent,
    argv: string[],
    startSeconds: number,
    endSeconds?: number,
    { spans, ...fields }: Record<string, unknown> = {},
  ) {
    const id = this.rows.length + 1;
    const row = {
      id,
      ...(parent && { parentId: parent.id }),
      pid: 1000 + id,
      parentPid: parent?.pid ?? 1,
      name: argv[0].split('/').at(-1).slice(0, 15),
      argv,
      uid: 1000,
      user: 'ada',
      startSeconds,
      ...(endSeconds !== undefined && { endSeconds, exitCode: 0, signal: null }),
      cpuSeconds: 0,
      peakRssBytes: 2 ** 20,
      readBytes: 0,
      writeBytes: 0,
      ...fields,
    };
    const { cpuSeconds = Number.NaN } = row;
    const even = endSeconds === undefined ? [] : [[startSeconds, endSeconds, { cpuSeconds, threads: 0 }]];
    this.rows.push(row);
    for (const [from, to, gains] of spans ?? even) this.spans.push(span(id, from, to, gains));
    return row;
  }
}

const FLAGS = Array.from({ length: 40 }, (_, at) => `-I/src/project/third_party/library-${at}/include`);

/** `make -j2` with long command lines. Each file takes a shell, a driver, a compiler and an assembler. */
export function madeUpBuild(files: number) {
  const table = new MadeUpTable();
  const make = table.add(undefined, ['make', '-j2'], 0, 0);
  const free = [0.01, 0.012];
  let seed = 1;
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  for (let file = 0; file < files; file++) {
    const slot = free[0] <= free[1] ? 0 : 1;
    const [start, seconds] = [free[slot], 0.05 + random() ** 3];
    const end = start + seconds;
    const stem = `module-${file % 97}/file-${file}`;
    const temporary = `/tmp/ccA${(random() * 2 ** 26 + 2 ** 25).toString(36).slice(0, 5)}.s`;
    const cc = ['cc', '-MMD', '-MF', `${stem}.d`, ...FLAGS, '-c', `${stem}.c`, '-o', `${stem}.o`];
    const used = (cpuSeconds: number) => ({ cpuSeconds, peakRssBytes: 4096 * Math.round(2e4 * random()) });
    const shell = table.add(make, ['/bin/sh', '-c', cc.join(' ')], start, end, used(0.001 * random()));
    const driver = table.add(shell, cc, start + 0.001, end - 0.001, used(0.002 * random()));
    const compiler = ['/usr/lib/gcc/cc1', '-quiet', ...FLAGS, `${stem}.c`, '-o', temporary];
    table.add(driver, compiler, start + 0.003, end - 0.02, used((seconds - 0.023) * 0.9));
    table.add(driver, ['as', '-o', `${stem}.o`, temporary], end - 0.019, end - 0.002, used(0.015 * random()));
    free[slot] = end + 0.001;
  }
  make.endSeconds = Math.max(...free);
  return table;
}

/** The HTML of a recording from 0 to `seconds`, with one chart. */
export const pageOfTable = (table: MadeUpTable, seconds: number) =>
  pageOf(seconds, { processes: { ...table, fromSeconds: 0, toSeconds: seconds } });

/** The same with any `parts` of a summary. */
export function pageOf(seconds: number, parts, extras = {}): string {
  const column = { name: 'memory.rssBytes', unit: 'bytes', kind: 'gauge', hasCoverage: false };
  const columns = [{ ...column, intervalSeconds: seconds / 2 }];
  const header = { startedAt: '2026-01-01T00:00:00.000Z', host: 'host', cpus: 2, columns };
  const page = new RecordingPage(header);
  const summarizer = new Summarizer(header, page.open);
  summarizer.add({
    type: 'target',
    timeSeconds: 0,
    id: 0,
    kind: 'cgroup',
    name: 'job',
    method: {},
    unavailable: {},
  });
  summarizer.add({
    type: 'readings',
    length: 3,
    timeSeconds: Float64Array.of(0, seconds / 2, seconds),
    ticks: Float64Array.of(0, 1, 2),
    targetIds: new Uint32Array(3),
    columns: { [column.name]: Float64Array.of(1, 3, 2) },
    coverage: {},
  });
  summarizer.finish();
  return page.render({ ...summarizer.summary([]), ...parts }, extras);
}
