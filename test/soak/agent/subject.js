import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { STEADY_V8 } from '../memory.js';
import { repeatUntil } from '../rounds.js';
import { clientsOf } from './clients.js';

const CLI = join(import.meta.dirname, '../../../dist/cli.cjs');

/** A real `isometer agent`. It watches no cgroups but its containers', because the machine's come and go. */
export async function startAgent({ directory, env, canLimit }) {
  const args = [
    ...['--work-dir', `${directory}/work`, '--port', '0', '--watch-cgroups', 'none'],
    ...['--sample-interval', '20ms', '--peak-interval', '10ms', '--metrics-grace-period', '2s'],
    ...(canLimit
      ? ['--perf-events', 'task-clock', '--perf-interval', '500ms', '--perf-duration', '200ms']
      : []),
  ];
  const child = spawn(process.execPath, [...STEADY_V8, CLI, 'agent', ...args], {
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const address = await new Promise((resolve, reject) => {
    child.on('exit', () => reject(new Error('the agent did not start')));
    createInterface(child.stderr).on('line', (line) => {
      if (line.includes('"message":"ready"')) resolve(JSON.parse(line));
      else if (!line.startsWith('{') || line.includes('"message":"crashed')) console.error(line);
    });
  });
  // Its first container makes a cgroup for launchers and starts the sampler of peaks. Both are meant to stay.
  const first = clientsOf(address, canLimit);
  await first.activities[0].round('-first').finally(first.close);
  return {
    child,
    async begin(signal, report) {
      const { activities, close } = clientsOf(address, canLimit);
      const finished = repeatUntil(signal, activities, report).then(close);
      return { names: activities.map(({ name }) => name), finished };
    },
  };
}
