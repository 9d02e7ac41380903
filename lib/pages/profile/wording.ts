import { formatQuantity, formatShare, formatSpan } from '../../export/quantity.js';
import { counted, formatCount, formatSeconds } from '../../metrics/format.js';
import { type Frame, type FrameKind, MARKS } from '../../profile/model.js';
import { fullNameOf, shortenName } from '../../profile/names.js';
import { shortened } from '../dom.js';
import { type Task, threadTitleOf } from '../recording/subject.js';
import type { CallTree } from './call-tree.js';
import { isOf, type SampleSelection } from './selection.js';

/** With fewer samples, chance can move a share by 7 points or more. */
const FEW_SAMPLES = 200;
const MOST_LETTERS = 2000;
const LETTER_PIXELS = 7;

export type Kind = FrameKind | 'process';

/** profile.css has a colour for each. */
export const KIND_TITLES: Record<Kind, string> = {
  process: 'process',
  javascript: 'JavaScript',
  jit: 'JIT',
  native: 'native',
  kernel: 'kernel',
  mark: 'missing callers',
};

export const kindOf = ({ frames, firstProgram }: CallTree, frame: number): Kind =>
  frame >= firstProgram ? 'process' : (frames[frame] as Frame).kind;

/** In few enough letters for a narrow column. */
export function formatWeight({ method }: CallTree, weight: number): string {
  if (method.unit === 'count') return formatQuantity(weight, 'count');
  return weight < 1e11 ? formatSeconds(weight / 1e9) : formatQuantity(weight / 1e9, 'seconds');
}

/** As in `1.250 s of CPU time` or `3,000 page-faults`. */
export const describeWeight = ({ method }: CallTree, weight: number) =>
  method.unit === 'count'
    ? `${formatCount(weight)} ${shortened(method.event)}`
    : `${formatSeconds(weight / 1e9)} of CPU time`;

/** A difference of shares, in percentage points. */
export function formatChange(change: number): string {
  const points = Math.abs(100 * change).toFixed(1);
  return points === '0.0' ? points : `${change > 0 ? '+' : '−'}${points}`;
}

export const wholeNameOf = ({ name }: Frame) => shortened(name, MOST_LETTERS);

/** As in `/srv/server.js:12`. */
export const wholePlaceOf = ({ file = '', line }: Frame) =>
  `${shortened(file, MOST_LETTERS)}${line ? `:${line}` : ''}`;

/** A name from C++ or Rust loses its arguments and namespaces first, since what tells it from others is in its middle. */
export const nameWithin = (frame: Frame, pixels: number) =>
  shortened(
    frame.kind === 'native' ? shortenName(wholeNameOf(frame), pixels / LETTER_PIXELS) : fullNameOf(frame),
  );

/** The names that a process and its thread had last. */
export function namesOf({ threads }: CallTree, task: Task): { process: string; thread?: string } {
  const { pid, tid } = task;
  const known = threads.findLast((thread) => isOf(task, thread));
  // Threads do not say which of the processes that had a pid they were of.
  const isReused = task.sinceSeconds !== undefined || task.untilSeconds !== undefined;
  const process = known && !isReused ? `${shortened(known.process)} (${pid})` : `process ${pid}`;
  if (tid === undefined) return { process };
  return { process, thread: threadTitleOf({ pid, name: known?.process }, { tid, name: known?.name }) };
}

/** What a reader must know before trusting the shares. */
export function caveatsOf(tree: CallTree, { chosen, sampleCount }: SampleSelection): string[] {
  const { frames, lost, mergedSeconds, method } = tree;
  const marked = (name: string, words: string) => {
    const mark = frames.findIndex((frame, index) => frame.name === name && kindOf(tree, index) === 'mark');
    const weight = mark < 0 ? 0 : chosen.under((frame) => frame === mark);
    return weight > 0 && `${formatShare(weight / chosen.whole)} of stacks are ${words}.`;
  };
  // The half-width of a 95% interval for a share of a half.
  const points = Math.round(98 / Math.sqrt(sampleCount));
  return [
    sampleCount > 0 &&
      sampleCount < FEW_SAMPLES &&
      `With only ${counted(sampleCount, 'sample')}, a share can be off by ${points} points.`,
    marked(MARKS.broken, 'broken'),
    marked(MARKS.cut, 'cut short'),
    lost > 0 && `The recording lost ${counted(lost, 'sample')}.`,
    method.unavailable.kernel !== undefined &&
      `Kernel mode was not sampled: ${shortened(method.unavailable.kernel, 500).replace(/\.$/, '')}.`,
    mergedSeconds > 0 &&
      `Samples are merged within each ${formatSpan(mergedSeconds)}, so the ends of a range are rough. For every sample, make a page of a shorter range with --from and --to.`,
  ].filter((text) => text !== false);
}
