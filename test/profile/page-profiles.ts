// Profiles of known shares, for the page.
import { ProfileBuilder } from '../../lib/profile/builder.js';
import type { Frame } from '../../lib/profile/model.js';

export const METHOD = {
  event: 'cpu-clock',
  unit: 'nanoseconds',
  rateHz: 100,
  follows: 'tasks',
  stackBytes: 8192,
  unavailable: {},
};

const native = (name: string): Frame => ({ name, kind: 'native', file: '/usr/bin/server' });
export const script = (name: string): Frame => ({ name, kind: 'javascript', file: '/srv/app.js', line: 7 });

/** A run is a thread, a stack, and the time of its first sample, the number of its samples and the time between them. */
export function profileOf(runs, rest = {}, weight = 1e7) {
  const builder = new ProfileBuilder();
  for (const [thread, stack, fromSeconds, length, stepSeconds = 0.01] of runs) {
    const each = (value: number) => new Array(length).fill(value);
    builder.add({
      frames: stack.map((frame) => (typeof frame === 'string' ? native(frame) : frame)),
      threads: [thread],
      leaves: [...stack.keys()],
      callers: stack.map((_, depth) => depth - 1),
      fromSeconds,
      toSeconds: 10,
      stepMicros: each(stepSeconds * 1e6).fill(0, 0, 1),
      sampleStacks: each(stack.length - 1),
      sampleThreads: each(0),
      weights: each(weight),
      lost: 0,
    });
  }
  return { ...builder.build(), method: METHOD, fromSeconds: 0, toSeconds: 10, lost: 0, ...rest };
}

export const MAIN = { pid: 100, tid: 100, process: 'server', name: 'server' };
const POOL = { ...MAIN, tid: 101, name: 'pool' };
const CLIENT = { pid: 200, tid: 200, process: 'client', name: 'client' };
const [render, walk, parse] = ['render', 'walk', 'parse'].map(script);

/** 400 samples of 10 ms. The main thread stalls from 4 s to 5 s, and the pool works from 7 s to 8 s. */
export const SERVER = [
  [MAIN, ['main', 'handle', parse], 1, 100, 0.02],
  [MAIN, ['main', 'handle', render], 4.005, 60],
  [MAIN, ['main', 'handle', render, walk, walk, walk], 4.605, 30],
  [MAIN, ['main', 'handle', parse, walk, { name: 'clear_page', kind: 'kernel' }], 4.905, 10],
  [POOL, ['start_thread', 'hash'], 7.005, 110, 0.009],
  [CLIENT, ['main', 'handle', parse], 8.505, 50],
  [CLIENT, [{ name: '[broken stack]', kind: 'mark' }, 'hash'], 9.005, 30],
  [CLIENT, [{ name: '[cut stack]', kind: 'mark' }, 'hash'], 9.305, 10],
];
