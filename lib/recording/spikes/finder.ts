// Joins what the samples and the readings show into one list of spikes.

import { programOf } from '../../processes/programs.js';
import { lengthOf } from '../../processes/spans.js';
import type { ProfiledThread } from '../../profile/model.js';
import type { Spike } from '../../profile/spike.js';
import type { Entry, Header } from '../entries.js';
import type { Summary } from '../summary.js';
import { culpritOf } from './culprit.js';
import { describeBursts, type Episode, episodesOf, isOfCpu, isOfTarget } from './episodes.js';
import { coincide, type Finding, largestOf, overlapOf } from './finding.js';
import { type ReadingBurst, ReadingBursts } from './reading-bursts.js';
import { type Attribution, SampleSpikes } from './sample-spikes.js';
import { withStartUps } from './start-ups.js';

const MOST_SPIKES = 50;

const sizeOf = (bursts: readonly ReadingBurst[]) => Math.max(...bursts.map(({ size }) => size));

/** Whose burst it is, by its target and the process table alone. */
function ownerOf(bursts: Episode, { targets, processes }: Summary): Attribution {
  const { kind, pid: tid, name, id, parent = id } = bursts[0].target;
  const thread = kind === 'thread' && tid !== undefined && { thread: { tid, name } };
  const whole = targets.find((target) => target.id === parent);
  if (whole?.pid !== undefined && (whole.kind === 'process' || whole.series.processes?.peak === 1))
    return { process: { pid: whole.pid, name: whole.name }, ...thread };
  const [only] = whole?.kind === 'container' && processes?.rows.length === 1 ? processes.rows : [];
  const telling = bursts.find(({ measure }) => measure.figure);
  const process = only
    ? { pid: only.pid, name: programOf(only) }
    : telling && processes && culpritOf(telling, processes);
  return { ...(process && { process }), ...thread };
}

/** Gives the spike that an episode is, if the samples have not shown it. If they have, it adds to that spike. */
function spikeOf(
  episode: Episode,
  summary: Summary,
  samples?: SampleSpikes,
  sampled: readonly Finding[] = [],
): Finding[] {
  const [lead, ...rest] = episode;
  const isOwn = (thread: ProfiledThread) => isOfTarget(lead.target, thread);
  const near = sampled.filter((spike) => overlapOf(spike, lead) > 0 && samples?.isOn(spike, isOwn));
  if (isOfCpu(lead) && samples?.canShow(lead.measure.samples)) {
    const covered = near.reduce((sum, spike) => sum + overlapOf(spike, lead), 0);
    if (near.length > 0 && covered + 2 * lead.binSeconds >= lengthOf(lead) / 3) {
      return episodesOf(rest.filter((burst) => !isOfCpu(burst))).flatMap((other) =>
        spikeOf(other, summary, samples, sampled),
      );
    }
  }
  const byStacks = lead.measure.samples && samples?.attribute(lead, lead.measure.samples, isOwn);
  const who = byStacks ?? ownerOf(episode, summary);
  // In the same thread or process it need only lie within the spike. I/O, which has no samples, is tied to one by its times.
  const isSame = (spike: Finding) =>
    who.process
      ? spike.process?.pid === who.process.pid &&
        (!who.thread || spike.thread?.tid === who.thread.tid) &&
        overlapOf(spike, lead) + lead.binSeconds >= lengthOf(lead) / 2
      : !lead.measure.samples && coincide(spike, lead, 0.5, 2 * lead.binSeconds);
  const [same, ...alike] = near.filter(isSame);
  if (same && (who.thread || alike.length === 0)) {
    // Episodes come largest first, and one of each series says enough.
    const told = same.told ?? [];
    const fresh = episode.filter(({ measure }) => !told.includes(measure));
    if (fresh.length > 0) same.what += `; ${told.length > 0 ? '' : 'meanwhile '}${describeBursts(fresh)}`;
    same.told = [...told, ...fresh.map(({ measure }) => measure)];
    same.size = Math.max(same.size, sizeOf(episode));
    return [];
  }
  const { fromSeconds, toSeconds, target, helpers } = lead;
  return [
    {
      fromSeconds,
      toSeconds,
      what: describeBursts(episode),
      target: target.name,
      ...who,
      ...(helpers && { helpers }),
      size: sizeOf(episode),
    },
  ];
}

/** Finds the bursts in a recording. Give it the entries that the `Summarizer` gets. */
export class SpikeFinder {
  readonly #readings: ReadingBursts;

  constructor(header: Header) {
    this.#readings = new ReadingBursts(header);
  }

  add(entry: Entry): void {
    this.#readings.add(entry);
  }

  /** After the last entry. They are in order of time. */
  find(summary: Summary): Spike[] {
    const samples = summary.stacks?.seconds.length ? new SampleSpikes(summary.stacks) : undefined;
    const sampled = samples?.find() ?? [];
    const read: Finding[] = [];
    for (const episode of episodesOf(this.#readings.finish()).sort((a, b) => sizeOf(b) - sizeOf(a))) {
      // More than fit show that the list was cut, even once those of start-ups are joined.
      if (read.length > 2 * MOST_SPIKES) break;
      read.push(...spikeOf(episode, summary, samples, sampled));
    }
    const all = withStartUps([...sampled, ...read], summary.processes?.rows ?? []);
    const kept = largestOf(all, MOST_SPIKES);
    if (all.length > kept.length) (kept.at(-1) as Finding).isSmallestKept = true;
    return kept.map(({ size: _, told: __, ...spike }) => spike).sort((a, b) => a.fromSeconds - b.fromSeconds);
  }
}
