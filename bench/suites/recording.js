import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';
import { projectRoot } from '../support/programs.js';

const CLI = join(projectRoot, 'dist/cli.cjs');
const PROCESSES = 50;
/** A process has nine of these ten columns. */
const METRICS = 'cpu,memory,io,faults,pids';
const VALUES_PER_READING = 9;
const MOST_BYTES_PER_VALUE = 12;
const PRINT_USAGE =
  'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';

const peakMiBOf = (pid) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))[1]) / 1024;

const isometer = async (...args) =>
  (await promisify(execFile)(process.execPath, [CLI, ...args], { maxBuffer: 2 ** 28 })).stdout;

/** Records once, and copies the file as it passes each count of values. */
async function record(directory, counts) {
  const file = join(directory, 'live.arrows');
  const sleepers = Array.from({ length: PROCESSES }, () => spawn('sleep', ['3600'], { stdio: 'ignore' }));
  const targets = ['--no-descendants', '--pid', sleepers.map(({ pid }) => pid).join()];
  const recorder = spawn(
    process.execPath,
    [CLI, 'record', '-q', '-i', '1ms', '-m', METRICS, '-o', file, ...targets],
    { stdio: 'inherit' },
  );
  const exited = once(recorder, 'exit');
  try {
    const stages = [];
    let [bytes, values] = [0, 0];
    for (const count of counts) {
      const copy = `${file}.${count}`;
      let recorderMiB;
      // How many bytes that takes is known only once some have been written.
      while (values < count) {
        const dueBytes = values > 0 ? (bytes * count) / values : bytes + 2 ** 16;
        while ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) < dueBytes) {
          if (recorder.exitCode !== null) throw new Error('the recorder ended early');
          await sleep(100);
        }
        recorderMiB = peakMiBOf(recorder.pid);
        copyFileSync(file, copy);
        bytes = statSync(copy).size;
        values = JSON.parse(await isometer('report', copy, '--json', '-')).readings * VALUES_PER_READING;
      }
      stages.push({ file: copy, recorderMiB });
    }
    return stages;
  } finally {
    for (const child of [recorder, ...sleepers]) child.kill();
    await exited;
  }
}

function measureReport(file) {
  const args = [
    '--import',
    PRINT_USAGE,
    CLI,
    'report',
    file,
    '-q',
    '--json',
    `${file}.json`,
    '--html',
    `${file}.html`,
  ];
  const usage = JSON.parse(
    spawnSync(process.execPath, args, { encoding: 'utf8' }).stderr.trim().split('\n').at(-1),
  );
  const values = JSON.parse(readFileSync(`${file}.json`, 'utf8')).readings * VALUES_PER_READING;
  const cpuSeconds = (usage.userCPUTime + usage.systemCPUTime) / 1e6;
  return { values, nsPerValue: (cpuSeconds * 1e9) / values, reportMiB: usage.maxRSS / 1024 };
}

const sizeOf = (what, bytes, values, isBounded = true) => ({
  what,
  ours: bytes / values,
  unit: 'B a value',
  target: isBounded ? { atMost: MOST_BYTES_PER_VALUE } : undefined,
});

/** The cells of a recording's metrics that are not absent. */
async function valuesIn(file) {
  const { columns, children = [] } = JSON.parse(await isometer('report', file, '--json', '-'));
  const names = new Set(
    [columns, ...children.map((family) => family.columns)].flat().map(({ name }) => name),
  );
  const lines = (await isometer('report', file, '-q', '--jsonl', '-')).trim().split('\n');
  const countIn = (line) =>
    Object.entries(JSON.parse(line)).filter(([name, value]) => names.has(name) && value !== null);
  return lines.reduce((sum, line) => sum + countIn(line).length, 0);
}

const HOST = ['--host', '-m', 'cpu,memory,io,network,load,perCpu,perDisk,perInterface,perFileSystem'];
const THREADS = `import threading, time
def work():
    while True: time.sleep(0.05)
for _ in range(49): threading.Thread(target=work, daemon=True).start()
print(flush=True)
work()`;

/** Each is its name, the flags of `record`, and whether docs/recording.md promises the bound for it. */
const sizeCases = (pid) => [
  ["the host's families, 10 ms", [...HOST, '-i', '10ms'], true],
  ["the host's families, 100 ms", HOST, true],
  ['one process, 10 ms', ['--pid', pid, '-i', '10ms'], true],
  ['with PSS on its own schedule', ['--pid', pid, '-i', '10ms', '-m', `${METRICS},pss`], true],
  ['50 threads, 100 ms', ['--pid', pid, '-m', 'perThread'], true],
  ['one value a row, 1 ms', ['--pid', pid, '--no-descendants', '-i', '1ms', '-m', 'memory.rssBytes'], false],
  ['the host alone, 100 ms', ['--host'], false],
  ['one process, 100 ms', ['--pid', pid], false],
  ['one process, 1 s', ['--pid', pid, '-i', '1s'], false],
];

async function importEncoder() {
  const [{ text }] = buildSync({
    entryPoints: [join(projectRoot, 'lib/recording/encode.ts')],
    bundle: true,
    write: false,
    platform: 'node',
    format: 'esm',
  }).outputFiles;
  return import(`data:text/javascript;base64,${Buffer.from(text).toString('base64')}`);
}

/** A minute of a host with that many CPUs, under a real header. Each value is random, so none compresses. */
function randomCpus(encoder, header, cpus, intervalSeconds) {
  const ticksPerBatch = Math.max(0.5 / intervalSeconds, 1);
  const { columns } = header.children.find(({ kind }) => kind === 'cpu');
  const length = cpus * ticksPerBatch;
  const column = (value) => Float64Array.from({ length }, (_, row) => value(row));
  let [bytes, values] = [encoder.schema.length, 0];
  for (let first = 0; first * intervalSeconds < 60; first += ticksPerBatch) {
    const ticks = column((row) => first + Math.floor(row / cpus));
    const readings = {
      type: 'readings',
      childKind: 'cpu',
      length,
      ticks,
      timeSeconds: ticks.map((tick) => (tick + Math.sin(tick) ** 2 / 10) * intervalSeconds),
      targetIds: Uint32Array.from(column((row) => 1 + (row % cpus))),
      columns: Object.fromEntries(columns.map(({ name }) => [name, column(Math.random)])),
      coverage: {},
    };
    for (const message of encoder.messages([readings])) bytes += message.length;
    values += length * columns.length;
  }
  return [bytes, values];
}

export default {
  async 'The size of 15 s of recording, for each value that is present'(report) {
    const directory = mkdtempSync(join(tmpdir(), 'isometer-bench-'));
    const workload = spawn('python3', ['-c', THREADS], { stdio: ['ignore', 'pipe', 'inherit'] });
    try {
      await once(workload.stdout, 'data');
      const cases = sizeCases(`${workload.pid}`);
      const files = cases.map((_, index) => join(directory, `${index}.arrows`));
      await Promise.all(
        cases.map(([, flags], index) => isometer('record', '-q', '-d', '15s', '-o', files[index], ...flags)),
      );
      for (const [index, [what, , isBounded]] of cases.entries())
        report(sizeOf(what, statSync(files[index]).size, await valuesIn(files[index]), isBounded));

      const { startedAt, host, cpus, columns, children } = JSON.parse(
        await isometer('report', files[0], '--json', '-'),
      );
      const header = { startedAt, host, cpus, columns, children };
      const encoder = new (await importEncoder()).ArrowEncoder(header);
      report(sizeOf('64 random CPUs, 10 ms', ...randomCpus(encoder, header, 64, 0.01)));
      report(sizeOf('64 random CPUs, 100 ms', ...randomCpus(encoder, header, 64, 0.1)));
      report(sizeOf('64 random CPUs, 1 s', ...randomCpus(encoder, header, 64, 1), false));
    } finally {
      workload.kill();
      rmSync(directory, { recursive: true });
    }
  },

  async 'A recording of 10 million values, beside its first million'(report) {
    const directory = mkdtempSync(join(tmpdir(), 'isometer-bench-'));
    try {
      const [small, large] = (await record(directory, [1e6, 1e7])).map((stage) => ({
        ...stage,
        ...measureReport(stage.file),
      }));
      const compare = (what, key, unit, atMost) =>
        report({
          what,
          ours: large[key],
          unit,
          peer: { name: 'first million', value: small[key] },
          target: { atMost },
        });
      report({ what: 'recorded', ours: large.values / 1e6, unit: 'million values' });
      report(sizeOf('file', statSync(large.file).size, large.values));
      compare('record, peak RSS', 'recorderMiB', 'MiB', 1.5);
      compare('report, CPU', 'nsPerValue', 'ns a value', 1.2);
      compare('report, peak RSS', 'reportMiB', 'MiB', 2);
    } finally {
      rmSync(directory, { recursive: true });
    }
  },
};
