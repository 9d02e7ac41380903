import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchDirectory } from '../support/containers.js';
import { need } from '../support/needs.js';
import { CLI, nodeProgram, startProcess } from '../support/node-process.js';
import { projectRoot, workload } from '../support/programs.js';

const FIX = /seccomp filter.*SystemCallFilter=perf_event_open/;

/** Where core dumps are files, one would be left in `cwd`. */
async function killedFor(calls: string, command: string[]) {
  const cwd = scratchDirectory();
  const withCores = ['sh', '-c', 'ulimit -c "$(ulimit -Hc)"; exec "$@"', 'sh'];
  const ended = await startProcess([...withCores, workload('forbid-calls'), calls, ...command], { cwd })
    .ended;
  expect(ended, ended.stderr).toMatchObject({ code: 0, signal: null });
  expect(readdirSync(cwd)).toEqual([]);
  return ended;
}

const COUNT_EVERY_WAY = `
  import { spawn } from 'node:child_process';
  import { once } from 'node:events';
  import { readdirSync, readFileSync } from 'node:fs';
  const childEnded = once(spawn('sh', ['-c', 'exit 7']), 'exit');
  const own = (await isometer.counters('task-clock')).read();
  let row;
  for await (const batch of isometer.monitor({ pid: process.pid }, { events: 'task-clock' })) {
    if (([row] = batch.rows()).length > 0) break;
  }
  const [childStatus] = await childEnded;
  let children;
  while (children === undefined) {
    try {
      children = readdirSync('/proc/self/task')
        .map((thread) => readFileSync('/proc/self/task/' + thread + '/children', 'utf8'))
        .join('');
    } catch (error) {
      // A thread of the closed monitor has ended, and any child of its has passed to another.
      if (error.code !== 'ENOENT') throw error;
    }
  }
  const run = await isometer.run(['true'], { events: ['task-clock'] });
  console.log(JSON.stringify({ readings: [own, row, run], childStatus, children }));`;

test('under a filter that kills for perf_event_open, events are absent with the fix', async (context) => {
  need(context, 'proc-children');
  const { stdout } = await killedFor('perf_event_open', nodeProgram(COUNT_EVERY_WAY));
  const { readings, ...rest } = JSON.parse(stdout);
  expect(readings.map(({ perf }) => perf?.task_clock)).toEqual([undefined, undefined, undefined]);
  for (const { unavailable } of readings) expect(unavailable['perf.task_clock']).toMatch(FIX);
  expect(rest).toEqual({ childStatus: 7, children: '' });
});

test('a filter that allows perf_event_open costs no event', async (context) => {
  need(context, 'perf', 'proc-children');
  const { readings } = JSON.parse((await killedFor('bpf', nodeProgram(COUNT_EVERY_WAY))).stdout);
  expect(readings.map(({ perf }) => perf.task_clock.unit)).toEqual(['ms', 'ms', 'ms']);
});

test('the command line runs its command under such a filter', async () => {
  const { stdout } = await killedFor('perf_event_open,bpf', [...CLI, 'run', '--', 'echo', 'ran']);
  expect(stdout).toBe('ran\n');
});

test('under a filter that kills for bpf, a device filter is refused', async () => {
  const addon = JSON.stringify(join(projectRoot, 'build/Release/isometer.node'));
  const source = `require(${addon}).setDeviceFilter('.', 195, 254, []).catch(({ code }) => console.log(code))`;
  expect((await killedFor('bpf', [process.execPath, '-e', source])).stdout).toBe('ENOSYS\n');
});
