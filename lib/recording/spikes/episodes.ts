// Groups the bursts in the readings into events.

import { isWithin } from '../../cgroup/layout.js';
import { lengthOf } from '../../processes/spans.js';
import type { ProfiledThread } from '../../profile/model.js';
import type { RecordedTarget } from '../entries.js';
import { coincide, IN_STEP, overlapOf } from './finding.js';
import type { ReadingBurst } from './reading-bursts.js';

/** Bursts of one target at one time, the one that says most about their cause first. */
export type Episode = [ReadingBurst, ...ReadingBurst[]];

const ORDER = ['cpu', 'user', 'system', 'memory', 'other'];

/** Whether whatever `inner` uses is in `outer`'s readings too. */
const contains = (outer: RecordedTarget, inner: RecordedTarget) =>
  outer.id !== inner.id &&
  (outer.kind === 'host' ||
    inner.parent === outer.id ||
    (outer.kind === 'cgroup' && inner.kind === 'cgroup' && isWithin(inner.name, outer.name)));

export function isOfTarget({ kind, name, pid }: RecordedTarget, thread: ProfiledThread): boolean {
  if (kind === 'thread') return thread.tid === pid;
  if (kind === 'process') return thread.pid === pid;
  if (kind === 'tree') return (thread.rootPid ?? thread.pid) === pid;
  return kind !== 'cgroup' || isWithin(thread.cgroup ?? name, name);
}

export const isOfCpu = ({ measure }: ReadingBurst) => ['cpu', 'user', 'system'].includes(measure.name);

/** CPU time goes with anything. Memory and I/O at one time may well be those of two processes. */
function areTogether(lead: ReadingBurst, other: ReadingBurst): boolean {
  const riseOf = ({ rate, usualRate }: ReadingBurst) => rate - usualRate;
  // A large rise in system time is more than a side of the rise in CPU time, so it keeps its own times.
  const isLarge = other.measure.name === 'system' && 2 * riseOf(other) > riseOf(lead);
  const areRelated = isOfCpu(lead) || lead.measure.samples === other.measure.samples;
  return areRelated && coincide(lead, other, isLarge ? 0.9 : 0.3, lead.binSeconds);
}

const excessOf = (burst: ReadingBurst) => (burst.rate - burst.usualRate) * lengthOf(burst);

/** Makes one burst of those of threads that keep in step. The oldest thread stands for them. */
function withHelpers(bursts: readonly ReadingBurst[]): ReadingBurst[] {
  const leads: ReadingBurst[] = [];
  for (const burst of bursts.toSorted((a, b) => (a.target.pid ?? 0) - (b.target.pid ?? 0))) {
    const isInStep = (other: ReadingBurst) =>
      other.target.parent === burst.target.parent &&
      other.measure === burst.measure &&
      coincide(other, burst, IN_STEP, 2 * burst.binSeconds);
    const index = burst.target.kind === 'thread' ? leads.findIndex(isInStep) : -1;
    const lead = leads[index];
    if (!lead) {
      leads.push(burst);
      continue;
    }
    leads[index] = {
      ...lead,
      usualRate: lead.usualRate + burst.usualRate,
      rate: lead.rate + (burst.rate * overlapOf(lead, burst)) / lengthOf(lead),
      size: lead.size + burst.size,
      helpers: (lead.helpers ?? 0) + 1,
    };
  }
  return leads;
}

/** A burst shows in each target that holds its cause, and only the innermost is kept. */
export function episodesOf(found: readonly ReadingBurst[]): Episode[] {
  const all = withHelpers(found);
  const isEcho = (outer: ReadingBurst) =>
    all.some(
      (inner) =>
        inner.measure === outer.measure &&
        overlapOf(inner, outer) > 0 &&
        contains(outer.target, inner.target) &&
        excessOf(inner) >= excessOf(outer) / 2,
    );
  const bursts = all
    .filter((burst) => !isEcho(burst))
    .sort((a, b) => ORDER.indexOf(a.measure.name) - ORDER.indexOf(b.measure.name));
  const episodes: Episode[] = [];
  for (const burst of bursts.filter(({ measure }) => measure.name !== 'user')) {
    const episode = episodes.find(
      (others) =>
        others[0].target.id === burst.target.id &&
        areTogether(others[0], burst) &&
        others.every(({ measure }) => measure !== burst.measure),
    );
    const fall = (other: ReadingBurst) =>
      other.measure.name === 'user' && other.target.id === burst.target.id && overlapOf(other, burst) > 0;
    const givesWay = burst.measure.name === 'system' ? bursts.find(fall) : undefined;
    if (episode) episode.push(burst);
    else episodes.push(givesWay ? [burst, givesWay] : [burst]);
  }
  return episodes;
}

export const describeBursts = (bursts: readonly ReadingBurst[]) =>
  bursts
    .toSorted((a, b) => ORDER.indexOf(a.measure.name) - ORDER.indexOf(b.measure.name))
    .map((burst) => burst.measure.describe(burst))
    .join('; ');
