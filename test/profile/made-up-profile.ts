// Recordings whose every sample is known.
import type { Frame, ProfiledThread } from '../../lib/profile/model.js';
import { RecordingWriter } from '../../lib/recording/writer.js';
import { scratchFile } from '../support/recordings.js';

export const METHOD = {
  event: 'cpu-clock',
  unit: 'nanoseconds',
  rateHz: 1000,
  follows: 'tasks',
  stackBytes: 32768,
  unavailable: {},
};

export const threadOf = (pid: number, process: string, more = {}) => ({
  pid,
  tid: pid,
  process,
  name: process,
  ...more,
});

/** `count` samples of one stack, the outermost frame first, a millisecond apart after `from`. Each weighs 1 ms. */
export interface Stretch {
  stack: (string | Frame)[];
  count: number;
  from?: number;
  thread?: ProfiledThread;
  weight?: number;
  lost?: number;
}

function chunkOf({ stack, count, from = 0, thread = threadOf(10, 'app'), weight = 1e6, lost = 0 }: Stretch) {
  const toSeconds = from + count / 1000;
  const each = (value: number) => Array(count).fill(value);
  return {
    type: 'stacks',
    timeSeconds: toSeconds,
    fromSeconds: from,
    toSeconds,
    frames: stack.map((name) =>
      typeof name === 'string' ? { name, kind: 'native', file: '/bin/app' } : name,
    ),
    threads: [thread],
    leaves: [...stack.keys()],
    callers: stack.map((_, index) => index - 1),
    stepMicros: each(1000),
    sampleStacks: each(stack.length - 1),
    sampleThreads: each(0),
    weights: each(weight),
    lost,
  };
}

export async function madeUpProfile(
  stretches: Stretch[],
  { method = {}, header = {}, before = [], after = [], isPrivate = false } = {},
): Promise<string> {
  const file = scratchFile('profile.arrows');
  const common = { startedAt: '2026-01-01T00:00:00.000Z', host: 'host', cpus: 2, columns: [] };
  const writer = new RecordingWriter(
    file,
    { ...common, profile: { ...METHOD, ...method }, ...header },
    { isPrivate },
  );
  await writer.opened;
  writer.write([...before, ...stretches.map(chunkOf), ...after], 0);
  await writer.finish();
  return file;
}
