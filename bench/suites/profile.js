import { readFileSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BIN, program } from '../support/programs.js';
import { inScratch, output, peakMiBOf, whileRunning } from '../support/running.js';
import { needPeer } from '../support/skip.js';

const SECONDS = 30;
const perfRecord = (file) => [
  ...['perf', 'record', '-q', '-N', '-e', 'cpu-clock', '-F', '199', '--call-graph', 'dwarf'],
  ...['-o', file, '--'],
];
const numberIn = (file) => Number.parseFloat(/^[\d.]+/m.exec(readFileSync(file, 'latin1'))[0]);

/** Gives a command that keeps `xz` busy for about 30 s of CPU time. It compresses Node's binary, over and over. */
async function xzCommand(directory) {
  needPeer(['xz', '--version'], 'apt-get install xz-utils');
  needPeer(['perf', '--version'], 'apt-get install linux-perf');
  const [input, cpu] = [join(directory, 'input'), join(directory, 'cpu')];
  await output('sh', '-c', 'tail -c +10000000 "$0" | head -c 8000000 >"$1"', process.execPath, input);
  const compress = (count) => [
    'sh',
    '-c',
    'exec xz -T1 -2 -c "$@" >/dev/null',
    '-',
    ...Array(count).fill(input),
  ];
  await output(program('tree-cpu'), cpu, ...compress(2));
  return compress(Math.ceil((2000 * SECONDS) / numberIn(cpu)));
}

export default {
  // The machine's speed drifts by more than 2% from run to run. So all take turns on one CPU, and meet the same
  // drift. The task clock counts the interrupts in which samples are taken. Taking turns adds a little to both
  // profilers' figures, since each switch stops or starts a timer. A second xz alone shows the method's own error.
  'the slowdown of 30 s of xz': (report) =>
    inScratch(async (directory) => {
      const xz = await xzCommand(directory);
      const cpu = String(availableParallelism() - 1);
      const timeUnder = async (name, wrapper) => {
        const file = join(directory, name);
        await output(
          ...wrapper,
          'taskset',
          '-c',
          cpu,
          'perf',
          'stat',
          '-x,',
          '-e',
          'task-clock',
          '-o',
          file,
          ...xz,
        );
        return numberIn(file);
      };
      const [ours, underPerf, alone, again] = await Promise.all([
        timeUnder('ours', [BIN, 'run', '-q', '--profile', '--record', join(directory, 'a.arrows'), '--']),
        timeUnder('perf', perfRecord(join(directory, 'perf.data'))),
        timeUnder('alone', []),
        timeUnder('again', []),
      ]);
      report({ what: 'xz alone again', ours: again, unit: 'ms', peer: { name: 'xz alone', value: alone } });
      report({ ours, unit: 'ms', peer: { name: 'xz alone', value: alone }, target: { atMost: 1.02 } });
      report({
        ours,
        unit: 'ms',
        peer: { name: 'under perf record', value: underPerf },
        target: { atMost: 1 },
      });
    }),

  'from the start of 30 s of xz to a finished flame graph': (report) =>
    inScratch(async (directory) => {
      const xz = await xzCommand(directory);
      const [all, inner, file, page, data] = ['all', 'inner', 'a.arrows', 'a.html', 'perf.data'].map((name) =>
        join(directory, name),
      );
      const cpuAround = async (wrapper) => {
        await output(program('tree-cpu'), all, ...wrapper, program('tree-cpu'), inner, ...xz);
        return numberIn(all) - numberIn(inner);
      };
      const ours = await cpuAround([BIN, 'run', '-q', '--profile', '--record', file, '--html', page, '--']);
      const recordMs = await cpuAround(perfRecord(data));
      await output(program('tree-cpu'), all, 'perf', 'script', '-i', data);
      const peer = { name: 'perf record and perf script', value: recordMs + numberIn(all) };
      report({ what: "CPU, the workload's apart", ours, unit: 'ms', peer, target: { atMost: 1 } });
      report({
        what: 'file size',
        ours: statSync(file).size / 1024,
        unit: 'KiB',
        peer: { name: 'perf.data', value: statSync(data).size / 1024 },
        target: { atMost: 0.02 },
      });
    }),

  async 'record --profile --keep 10s, for 300 s of xz against 30 s'(report) {
    needPeer(['xz', '--version'], 'apt-get install xz-utils');
    const xz = ['xz', '-T1', '-2', '-c', ...Array(2000).fill(process.execPath)];
    const [value, ours] = await inScratch((directory) =>
      whileRunning(xz, {}, ({ pid }) => {
        const record = ['record', '-q', '--profile', '--keep', '10s', '--pid', String(pid)];
        return whileRunning([BIN, ...record, '-o', join(directory, 'a.arrows')], {}, async (recorder) => {
          const peakAfter = (seconds) => sleep(1000 * seconds).then(() => peakMiBOf(recorder));
          return [await peakAfter(SECONDS), await peakAfter(9 * SECONDS)];
        });
      }),
    );
    report({
      what: 'peak memory',
      ours,
      unit: 'MiB',
      peer: { name: '30 s', value },
      target: { atMost: 1.05 },
    });
  },
};
