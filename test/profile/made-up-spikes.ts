// Recordings of made-up workloads, whose bursts are known, for the tests of --spikes.
import { SpikeFinder } from '../../lib/recording/spikes/finder.js';
import { Summarizer } from '../../lib/recording/summary.js';
import { seededRandom } from '../support/random.js';

export const PERIOD = 1 / 199;
export const TICK = 0.004;

/** Numbers from 0 to below 1, by xorshift. The tests need millions, which `seededRandom` is too slow for. */
export function uniform(seed): () => number {
  let state = 1 + seededRandom(seed)(2 ** 31);
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

export const during = (seconds: number, from: number, length: number) =>
  seconds >= from && seconds < from + length;

/** `[k]` ends a function of the kernel, and `@FILE` gives a file. */
function frameOf(text: string) {
  const [name, file] = text.split('@');
  if (name.startsWith('[')) return { name, kind: 'mark' };
  if (name.endsWith('[k]')) return { name: name.slice(0, -3), kind: 'kernel' };
  return { name, kind: /\.js$|^node:/.test(file) ? 'javascript' : 'native', file: file ?? '/bin/app' };
}

export interface MadeUpThread {
  pid?: number;
  tid?: number;
  process?: string;
  /** Its stack at a moment, as in `main;work`, or nothing if it is not running. */
  at: (seconds: number) => string | false | undefined;
}

export function stacksNote(toSeconds: number, threads: MadeUpThread[]) {
  const note = {
    type: 'stacks',
    timeSeconds: toSeconds,
    fromSeconds: 0,
    toSeconds,
    lost: 0,
    threads: threads.map(({ pid = 10, tid = pid, process = 'app' }) => ({
      pid,
      tid,
      process,
      name: process,
    })),
    frames: [],
    leaves: [],
    callers: [],
    stepMicros: [],
    sampleStacks: [],
    sampleThreads: [],
    weights: [],
  };
  const stacks = new Map([['', -1]]);
  const stackOf = (path: string) => {
    if (!stacks.has(path)) {
      const cut = path.lastIndexOf(';');
      note.callers.push(stackOf(path.slice(0, Math.max(cut, 0))));
      stacks.set(path, note.leaves.push(note.frames.push(frameOf(path.slice(cut + 1))) - 1) - 1);
    }
    return stacks.get(path);
  };
  let lastMicros = 0;
  for (let seconds = PERIOD; seconds < toSeconds; seconds += PERIOD) {
    for (const [thread, { at }] of threads.entries()) {
      const path = at(seconds);
      if (!path) continue;
      note.stepMicros.push(Math.round(seconds * 1e6) - lastMicros);
      lastMicros = Math.round(seconds * 1e6);
      note.sampleStacks.push(stackOf(path));
      note.sampleThreads.push(thread);
      note.weights.push(Math.round(PERIOD * 1e9));
    }
  }
  return note;
}

export const PROFILE = {
  event: 'cpu-clock',
  unit: 'nanoseconds',
  rateHz: 199,
  follows: 'tasks',
  stackBytes: 8192,
  unavailable: {},
};

export function analyse(facts, entries) {
  const header = {
    startedAt: '2026-01-01T00:00:00.000Z',
    host: 'host',
    cpus: 4,
    tickSeconds: TICK,
    columns: [],
    ...facts,
  };
  const [summarizer, finder] = [new Summarizer(header), new SpikeFinder(header)];
  for (const entry of entries) {
    summarizer.add(entry);
    finder.add(entry);
  }
  summarizer.finish();
  const summary = summarizer.summary([]);
  return { spikes: finder.find(summary), summary };
}

export const spikesOfThreads = (seconds: number, ...threads: MadeUpThread[]) =>
  analyse({ profile: PROFILE }, [stacksNote(seconds, threads)]).spikes;

/** By column: a counter's gain in the tick that ends at a moment, or a gauge's level. */
type Gains = Record<string, (seconds: number) => number>;

/** The header's columns and the entries of one target, whose counters advance by scheduler ticks. */
export function readingsOf(seconds: number, intervalSeconds: number, gains: Gains, target = {}) {
  const note = {
    type: 'target',
    timeSeconds: 0,
    id: 0,
    kind: 'cgroup',
    name: '/app',
    method: {},
    unavailable: {},
    ...target,
  };
  const length = Math.floor(seconds / intervalSeconds) + 1;
  const ticks = Float64Array.from({ length }, (_, tick) => tick);
  const timeSeconds = ticks.map((tick) => tick * intervalSeconds);
  const isGauge = (name: string) => name.startsWith('memory.');
  const valuesOf = (name: string) => {
    let [total, tick] = [0, 1];
    return timeSeconds.map((now) => {
      if (isGauge(name)) return gains[name](now);
      for (; tick * TICK <= now; tick++) total += gains[name](tick * TICK);
      return total;
    });
  };
  const names = Object.keys(gains);
  const columns = names.map((name) => ({
    name,
    unit: /Seconds$/.test(name) ? 'seconds' : /Bytes$/.test(name) ? 'bytes' : 'count',
    kind: isGauge(name) ? 'gauge' : 'counter',
    intervalSeconds,
    hasCoverage: false,
  }));
  const readings = {
    type: 'readings',
    length,
    timeSeconds,
    ticks,
    targetIds: new Uint32Array(length).fill(note.id),
    columns: Object.fromEntries(names.map((name) => [name, valuesOf(name)])),
    coverage: {},
  };
  return { columns, entries: [note, readings] };
}

export function spikesOfReadings(seconds: number, intervalSeconds: number, gains: Gains) {
  const { columns, entries } = readingsOf(seconds, intervalSeconds, gains);
  return analyse({ columns }, entries).spikes;
}

/** The CPU columns of a thread that is in one mode, or in none, at each tick. */
export function cpuOf(modeAt: (seconds: number) => 'user' | 'system' | false): Gains {
  const modes = new Map();
  const gainIn = (mode: string) => (seconds: number) => {
    if (!modes.has(seconds)) modes.set(seconds, modeAt(seconds));
    return modes.get(seconds) === mode ? TICK : 0;
  };
  return { 'cpu.userSeconds': gainIn('user'), 'cpu.systemSeconds': gainIn('system') };
}
