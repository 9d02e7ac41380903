import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { projectRoot } from '../support/programs.js';

const CLI = join(projectRoot, 'dist/cli.cjs');
const PROCESSES = 50;
/** A process has nine of these ten columns. */
const METRICS = 'cpu,memory,io,faults,pids';
const VALUES_PER_READING = 9;
const BYTES_PER_READING = 105;
const PRINT_USAGE =
  'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';

const peakMiBOf = (pid) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))[1]) / 1024;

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
    for (const count of counts) {
      while (
        (statSync(file, { throwIfNoEntry: false })?.size ?? 0) <
        (count / VALUES_PER_READING) * BYTES_PER_READING
      ) {
        if (recorder.exitCode !== null) throw new Error('the recorder ended early');
        await sleep(100);
      }
      stages.push({ file: `${file}.${count}`, recorderMiB: peakMiBOf(recorder.pid) });
      copyFileSync(file, `${file}.${count}`);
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

export default {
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
      report({ what: 'file', ours: statSync(large.file).size / large.values, unit: 'B a value' });
      compare('record, peak RSS', 'recorderMiB', 'MiB', 1.5);
      compare('report, CPU', 'nsPerValue', 'ns a value', 1.2);
      compare('report, peak RSS', 'reportMiB', 'MiB', 2);
    } finally {
      rmSync(directory, { recursive: true });
    }
  },
};
