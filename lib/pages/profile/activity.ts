// What each thread did in the range in view.
import { FRAME_KINDS, type Frame, type ProfiledThread } from '../../profile/model.js';
import type { TimeView } from '../recording/view.js';
import type { CallTree } from './call-tree.js';
import { samplesInView } from './selection.js';

export interface BusyThread {
  /** Under the names that it had last in the range. */
  thread: ProfiledThread;
  weight: number;
  /** Its places in the table of threads: one for each pair of names. */
  readonly indexes: number[];
}

/** Those with samples in view, the busiest first. */
export function busyThreads(tree: CallTree, view: TimeView): BusyThread[] {
  const [first, after] = samplesInView(tree, view);
  const weights = new Float64Array(tree.threads.length);
  for (let sample = first; sample < after; sample++) {
    const index = tree.sampleThreads[sample] as number;
    weights[index] = (weights[index] as number) + (tree.weights[sample] as number);
  }
  const busy = new Map<string, BusyThread>();
  tree.threads.forEach((thread, index) => {
    if (!weights[index]) return;
    const key = `${thread.pid} ${thread.tid}`;
    const { weight = 0, indexes = [] } = busy.get(key) ?? {};
    busy.set(key, { thread, weight: weight + weights[index], indexes: [...indexes, index] });
  });
  return [...busy.values()].sort((a, b) => b.weight - a.weight);
}

/** For each thread, the weight in each of some columns of time, by the kind of the innermost frame. */
export function activityOf(tree: CallTree, view: TimeView, threads: readonly BusyThread[], columns: number) {
  const { frames, leaves, mergedSeconds, method } = tree;
  const activity = threads.map(() => new Float64Array(columns * FRAME_KINDS.length));
  const cellsByThread = new Array<Float64Array | undefined>(tree.threads.length).fill(undefined);
  threads.forEach(({ indexes }, place) => {
    for (const index of indexes) cellsByThread[index] = activity[place];
  });
  const kinds = frames.map(({ kind }: Frame) => FRAME_KINDS.indexOf(kind));
  const [from, to] = view.range;
  const perSecond = columns / (to - from);
  const [first, after] = samplesInView(tree, view);
  for (let sample = first; sample < after; sample++) {
    const cells = cellsByThread[tree.sampleThreads[sample] as number];
    if (!cells) continue;
    const weight = tree.weights[sample] as number;
    const kind = kinds[leaves[tree.sampleStacks[sample] as number] as number] as number;
    // A sample of time is spread over the time before it, and a merged one over its stretch.
    const end = ((tree.seconds[sample] as number) + mergedSeconds / 2 - from) * perSecond;
    const length = (mergedSeconds || (method.unit === 'count' ? 0 : weight / 1e9)) * perSecond || 1e-6;
    for (let column = Math.max(Math.floor(end - length), 0); column < Math.min(end, columns); column++) {
      const overlap = Math.min(end, column + 1) - Math.max(end - length, column);
      const cell = column * FRAME_KINDS.length + kind;
      cells[cell] = (cells[cell] as number) + (weight * overlap) / length;
    }
  }
  return activity;
}
