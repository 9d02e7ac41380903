// Each contender is a process of its own. It warms up, samples at a pace, and gives the CPU milliseconds of the
// whole process for each sample.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { figuresFrom, program, projectRoot } from './programs.js';

export const script = (name) => join(projectRoot, 'bench/programs', name);
export const paceArguments = ({ intervalMs, warmTicks, ticks }) => [intervalMs, warmTicks, ticks];

/** `work` has the `targets` and `options` of monitor(), and the least value to `expect` of some columns. */
export async function sampleWithMonitor({ intervalMs, ...pace }, { options, ...work }) {
  const running = promisify(execFile)(process.execPath, [script('monitor-host.js')]);
  const rowsPerTick = work.targets.length;
  running.child.stdin.end(
    JSON.stringify({ ...pace, ...work, rowsPerTick, options: { ...options, interval: intervalMs } }),
  );
  const [cpuMs, ticks] = (await running).stdout.split(' ').map(Number);
  return { cpuMs, ticks };
}

export async function sampleInC(pace, ...work) {
  const [cpuMs, ticks] = await figuresFrom([program('bare-sampler'), ...paceArguments(pace), ...work]);
  return { cpuMs, ticks };
}

export const sampleInJavaScript = (pace, ...work) =>
  figuresFrom([process.execPath, script('javascript-sampler.js'), ...paceArguments(pace), ...work]);

export const cpuOf = async (sampling) => (await sampling).cpuMs;
