import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withCrowd } from '../support/crowd.js';
import { interleave, median } from '../support/interleave.js';
import { BIN, program } from '../support/programs.js';
import { cpuSoFar, inScratch, output, peakMiBOf, whileRunning } from '../support/running.js';
import { script } from '../support/samplers.js';
import { needBpf, needPeer } from '../support/skip.js';

const LOOP = ['sh', '-c', 'i=0; while [ $i -lt 1000 ]; do /bin/true; i=$((i+1)); done'];
const STRACE = ['strace', '-f', '--seccomp-bpf', '-e', 'trace=execve', '-o', '/dev/null'];
const [OUR_PAIRS, STRACE_PAIRS] = [81, 15];

/**
 * The CPU time that `wrapper` adds to `plain`, within the loop's processes and outside them. Each is the median
 * difference between neighbouring runs, since the loop's own time drifts.
 */
const addedToLoop = (pairs, wrapper, plain) =>
  inScratch(async (directory) => {
    const [all, inner] = ['all', 'inner'].map((name) => join(directory, name));
    const measure = async (command) => {
      await output(program('tree-cpu'), all, ...command, program('tree-cpu'), inner, ...LOOP);
      const [total, inside] = [all, inner].map((file) => Number(readFileSync(file, 'latin1')));
      return { inside, outside: total - inside };
    };
    const runs = [];
    for (let pair = 0; pair < pairs; pair++) {
      const first = await measure(pair % 2 ? wrapper : plain);
      const second = await measure(pair % 2 ? plain : wrapper);
      runs.push(pair % 2 ? [first, second] : [second, first]);
    }
    const added = (part) => median(runs.map(([wrapped, bare]) => wrapped[part] - bare[part]));
    return {
      loopMs: median(runs.map(([, bare]) => bare.inside)),
      insideMs: added('inside'),
      outsideMs: added('outside'),
    };
  });

/** The CPU milliseconds that a recorder takes for each second, once it has settled. */
const steadyCost = (command, options) =>
  whileRunning(command, options, async (child) => {
    const seconds = 16;
    await sleep(3500);
    const before = await cpuSoFar(child);
    await sleep(seconds * 1000);
    return ((await cpuSoFar(child)) - before) / seconds;
  });

/** Records a program that runs /bin/true `count` times, and checks that every one has its row. */
async function recordMany(directory, count) {
  const file = join(directory, `${count}.arrows`);
  const runner = `read go; "$0" ${count} 0 /bin/true >/dev/null; echo done; read stop`;
  const shell = spawn('sh', ['-c', runner, program('time-command')], { stdio: ['pipe', 'pipe', 'inherit'] });
  const recorder = [BIN, 'record', '-q', '--processes', '--pid', String(shell.pid), '-o', file];
  const cost = await whileRunning(recorder, {}, async (child) => {
    while (!existsSync(file) && child.exitCode === null) await sleep(20);
    await sleep(1000);
    const before = await cpuSoFar(child);
    shell.stdin.write('\n');
    await once(shell.stdout, 'data');
    await sleep(1000);
    return { cpuMs: (await cpuSoFar(child)) - before, peakMiB: peakMiBOf(child) };
  }).finally(() => shell.stdin.end());
  const rows = JSON.parse(await output(BIN, 'report', '-q', file, '--processes', '-')).length;
  if (rows !== count + 2) throw new Error(`${rows} rows, for ${count + 2} processes`);
  await output(BIN, 'report', '-q', file, '--html', `${file}.html`);
  return { ...cost, page: `${file}.html` };
}

export default {
  async 'the CPU that the table adds to a shell loop of 1,000 /bin/true, ours and the loop’s together'(
    report,
  ) {
    await needBpf();
    needPeer([...STRACE, 'true'], 'apt-get install strace');
    const ours = await addedToLoop(OUR_PAIRS, [BIN, 'run', '--processes', '--'], [BIN, 'run', '--']);
    const strace = await addedToLoop(STRACE_PAIRS, STRACE, []);
    const loop = { name: 'the loop', value: ours.loopMs };
    const added = { what: 'added', ours: ours.outsideMs + ours.insideMs, unit: 'ms' };
    report({ what: 'in isometer', ours: ours.outsideMs, unit: 'ms', peer: loop });
    report({ what: 'in the loop', ours: ours.insideMs, unit: 'ms', peer: loop });
    report({ ...added, peer: loop, target: { atMost: 0.05 } });
    report({
      ...added,
      peer: { name: 'by strace', value: strace.outsideMs + strace.insideMs },
      target: { atMost: 0.2 },
    });
  },

  async 'record --all --processes at 1 Hz, beside 1,000 processes of which 1% are busy'(report) {
    await needBpf();
    needPeer(['atop', '-V'], 'apt-get install atop');
    // With this variable empty, atop does not turn on the machine's process accounting.
    const env = { ...process.env, ATOPACCT: '' };
    const { ours, value } = await inScratch((directory) =>
      withCrowd(1000, 10, () =>
        interleave(1, {
          ours: () =>
            steadyCost([BIN, 'record', '-q', '--all', '--processes', '-i', '1s', '-o', join(directory, 'a')]),
          value: () => steadyCost(['atop', '-w', join(directory, 'b'), '1'], { env }),
        }),
      ),
    );
    report({ ours, unit: 'ms', peer: { name: 'atop -w', value }, target: { atMost: 0.1 } });
  },

  async 'recording 100,000 processes against 10,000'(report) {
    await needBpf();
    await inScratch(async (directory) => {
      const few = await recordMany(directory, 10_000);
      const many = await recordMany(directory, 100_000);
      const compare = (what, figure, unit, atMost) =>
        report({
          what,
          ours: many[figure],
          unit,
          peer: { name: '10,000', value: few[figure] },
          target: { atMost },
        });
      compare('CPU', 'cpuMs', 'ms', 12);
      compare('peak memory', 'peakMiB', 'MiB', 1.15);
      needPeer(['chromium', '--version'], 'apt-get install chromium');
      for (const side of [few, many])
        Object.assign(side, JSON.parse(await output(process.execPath, script('process-page.js'), side.page)));
      compare("Chromium's CPU to open the page", 'openCpuMs', 'ms', 12);
      const frame = { name: 'a frame at 60 Hz', value: 1000 / 60 };
      report({
        what: 'and to zoom',
        ours: many.meanFrameCpuMs,
        unit: 'ms',
        peer: frame,
        target: { atMost: 1 },
      });
    });
  },
};
