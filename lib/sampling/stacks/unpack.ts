import type { PackedStacks } from '../../native/stack-sampler.js';
import { FRAME_KINDS, type Frame, type ProfileChunk, type ProfiledThread } from '../../profile/model.js';

/** One field of each row of a table that has `width` numbers to a row. */
const column = (table: Float64Array, width: number, field: number): number[] =>
  Array.from({ length: table.length / width }, (_, row) => table[row * width + field] as number);

export function unpackStacks(packed: PackedStacks): ProfileChunk {
  const texts = packed.texts.split('\0');
  const frames: Frame[] = [];
  for (let at = 0; at < packed.frames.length; at += 3) {
    const [kind = 0, name = 0, file = 0] = packed.frames.subarray(at, at + 3);
    frames.push({
      name: texts[name] as string,
      kind: FRAME_KINDS[kind] as Frame['kind'],
      file: texts[file] || undefined,
    });
  }
  const threads: ProfiledThread[] = [];
  for (let at = 0; at < packed.threads.length; at += 6) {
    const [pid = 0, tid = 0, rootPid = 0, process = 0, name = 0, cgroup = 0] = packed.threads.subarray(
      at,
      at + 6,
    );
    threads.push({
      pid,
      tid,
      process: texts[process] as string,
      name: texts[name] as string,
      rootPid: rootPid || undefined,
      cgroup: texts[cgroup] || undefined,
    });
  }
  return {
    fromSeconds: packed.fromSeconds,
    toSeconds: packed.toSeconds,
    frames,
    threads,
    leaves: column(packed.stacks, 2, 0),
    callers: column(packed.stacks, 2, 1).map((caller) => caller - 1),
    stepMicros: column(packed.samples, 4, 0).map((micros, sample, all) => micros - (all[sample - 1] ?? 0)),
    sampleStacks: column(packed.samples, 4, 1),
    sampleThreads: column(packed.samples, 4, 2),
    weights: column(packed.samples, 4, 3),
    lost: packed.lost,
  };
}
