// The two tests of one thread's samples: whether it ran more than usual, and whether it ran other code than usual.

import { addTo } from '../../processes/groups.js';
import type { Profile } from '../../profile/model.js';
import { type Cluster, ClusterScan, evidenceOfCluster, neededEvidence } from './clusters.js';
import { isFork } from './roles.js';
import { frameAt, type Tally } from './tally.js';

/** Less CPU time than this is no burst, however many samples it has. It is three samples at the default rate. */
export const LEAST_CPU_SECONDS = 0.014;
/** What takes more of the time than this is the usual state, and no burst. */
const LARGEST_COVER = 0.6;
/** The same for the share of a thread's samples that a function in user mode has. */
const LARGEST_RARE_SHARE = 1 / 3;
const LEAST_SHARE_IN_BURST = 0.3;
/** Work that takes less of a CPU than this is light. */
const LIGHT_SHARE = 0.12;
/** Other threads or a quota would have taken the CPU within this time, if they were holding the thread back. */
const LONGEST_TURN_SECONDS = 0.1;
const WINDOW_PERIODS = 50;
const MOST_PASSES = 5;
/** A fork is known to stall a large process, for only a few samples. So it is tested alone, and less strictly. */
const FALSE_FORK_ALARMS = 0.05;

/** What the tests of all threads share. */
export interface Sampling {
  readonly profile: Profile;
  readonly periodSeconds: number;
  /** The length of the profile, in periods. */
  readonly periods: number;
}

/** The share of a CPU that a thread used in the window that is quieter than three quarters of them. */
function quietShare(times: Float64Array, { periodSeconds, periods }: Sampling): number {
  const counts = new Map<number, number>();
  for (const seconds of times) {
    const window = Math.floor(seconds / periodSeconds / WINDOW_PERIODS);
    counts.set(window, (counts.get(window) ?? 0) + 1);
  }
  const windows = Math.max(Math.ceil(periods / WINDOW_PERIODS), counts.size);
  const rank = Math.floor(windows / 4) - (windows - counts.size);
  return (Int32Array.from(counts.values()).sort()[rank] ?? 0) / WINDOW_PERIODS;
}

export function isRise(cluster: Cluster, usualShare: number, { profile, periodSeconds }: Sampling): boolean {
  return (
    cluster.hits * periodSeconds >= LEAST_CPU_SECONDS &&
    cluster.hits / cluster.trials >= Math.min(2 * usualShare + 0.04, usualShare + 0.3) &&
    evidenceOfCluster(cluster, usualShare) >= neededEvidence(profile.seconds.length)
  );
}

const sumOf = (clusters: readonly Cluster[], field: 'hits' | 'trials') =>
  clusters.reduce((sum, cluster) => sum + cluster[field], 0);

/** The long, dense parts of a rise if the rest is only light work, such as a timer's, that came before or after. */
function withoutLightWork(rise: Cluster, dense: readonly Cluster[], { periodSeconds }: Sampling): Cluster[] {
  const parts = dense.filter(({ hits }) => hits * periodSeconds >= LONGEST_TURN_SECONDS);
  const hits = rise.hits - sumOf(parts, 'hits');
  const isLight = hits > 2 && hits < LIGHT_SHARE * (rise.trials - sumOf(parts, 'trials'));
  return parts.length > 0 && isLight ? parts : [rise];
}

/** One scan looks for a thread that has to share a CPU, and one for a thread that has it to itself. */
function risesAbove(usualShare: number, times: Float64Array, sampling: Sampling): Cluster[] {
  const { periodSeconds } = sampling;
  const scanFor = (raisedShare: number) => {
    const rises: Cluster[] = [];
    const scan = new ClusterScan({ usualShare, raisedShare }, periodSeconds, (cluster) => {
      if (isRise(cluster, usualShare, sampling)) rises.push(cluster);
    });
    for (let sample = 0; sample < times.length; sample++) {
      const seconds = times[sample] as number;
      scan.hit(sample, seconds / periodSeconds, seconds);
    }
    scan.finish();
    return rises;
  };
  const highest = (3 + usualShare) / 4;
  const shared = scanFor(Math.min(3 * usualShare + 0.08, highest));
  /** By the index of the shared rise that they overlap, or -1. */
  const dense = new Map<number, Cluster[]>();
  let index = 0;
  for (const rise of scanFor(highest)) {
    while ((shared[index]?.last ?? Infinity) < rise.first) index++;
    addTo(dense, (shared[index]?.first ?? Infinity) <= rise.last ? index : -1, rise);
  }
  return [
    ...shared.flatMap((rise, at) => withoutLightWork(rise, dense.get(at) ?? [], sampling)),
    ...(dense.get(-1) ?? []),
  ];
}

/**
 * The stretches in which a thread used more CPU than it usually does. A mean would take in the bursts, and so hide the
 * small ones. So the usual share starts low, and is worked out again from what lies outside the stretches found.
 * If too little does, only what stands out from the mean is a rise.
 */
export function findRises(times: Float64Array, sampling: Sampling): { rises: Cluster[]; usualShare: number } {
  const { periods } = sampling;
  const above = (share: number) => {
    const rises = share < 0.7 ? risesAbove(share, times, sampling) : [];
    const trials = sumOf(rises, 'trials');
    const outside = (times.length - sumOf(rises, 'hits') + 1) / Math.max(periods - trials, 1);
    return { rises, outside, isMost: trials > LARGEST_COVER * periods };
  };
  let usualShare = Math.max(quietShare(times, sampling), 1 / periods);
  for (let pass = 1; usualShare < 0.7; pass++) {
    const { rises, outside, isMost } = above(usualShare);
    const isSettled = Math.abs(outside - usualShare) <= 0.02 * outside || pass === MOST_PASSES;
    if (isSettled && isMost) break;
    if (isSettled) return { rises, usualShare };
    usualShare = outside;
  }
  const meanShare = Math.min(times.length / periods, 1);
  const { rises, outside, isMost } = above(meanShare);
  return rises.length > 0 && !isMost ? { rises, usualShare: outside } : { rises: [], usualShare: meanShare };
}

export interface Change extends Cluster {
  readonly frame: number;
  readonly evidence: number;
}

/**
 * The stretches of a thread's samples that a rare function fills, the surest first. They are counted in samples and
 * not in time, so it does not matter how long the thread waited for a CPU.
 */
export function findChanges(
  samples: Int32Array,
  all: Tally,
  { profile, periodSeconds, periods }: Sampling,
): Change[] {
  const { sampleStacks, seconds, leaves, callers } = profile;
  const secondsAt = (index: number) => seconds[samples[index] as number] as number;
  // Beside a burst, the light work that a quiet thread does all the time has few samples, but it is nothing new.
  const lightShare = Math.min(LIGHT_SHARE, samples.length / periods / 2);
  const changes: Change[] = [];
  const scans = new Map<number, ClusterScan>();
  for (const [frame, { count }] of all.byFrame) {
    const { kind } = frameAt(profile, frame);
    const usualShare = count / all.count;
    const isRare = usualShare <= (kind === 'kernel' ? LARGEST_COVER : LARGEST_RARE_SHARE);
    if (count < 2 || !isRare || kind === 'mark') continue;
    const [needed, leastSeconds] = isFork(frameAt(profile, frame))
      ? [neededEvidence(count, FALSE_FORK_ALARMS), LEAST_CPU_SECONDS / 2]
      : [neededEvidence(count * profile.frames.length), LEAST_CPU_SECONDS];
    const onCluster = (cluster: Cluster) => {
      const { first, last, hits, trials } = cluster;
      if (hits * periodSeconds < lightShare * (secondsAt(last) - secondsAt(first))) return;
      const leastShare = Math.max(LEAST_SHARE_IN_BURST, (2 * (count - hits)) / (all.count - trials + 1));
      if (hits * periodSeconds < leastSeconds || hits / trials < leastShare) return;
      const evidence = evidenceOfCluster(cluster, usualShare);
      if (evidence >= needed) changes.push({ ...cluster, frame, evidence });
    };
    scans.set(
      frame,
      new ClusterScan({ usualShare, raisedShare: (1 + usualShare) / 2 }, periodSeconds, onCluster),
    );
  }
  for (let index = 0; scans.size > 0 && index < samples.length; index++) {
    const sample = samples[index] as number;
    for (let at = sampleStacks[sample] as number; at >= 0; at = callers[at] as number)
      scans.get(leaves[at] as number)?.hit(index, index, seconds[sample] as number);
  }
  for (const scan of scans.values()) scan.finish();
  return changes.sort((a, b) => b.evidence - a.evidence);
}
