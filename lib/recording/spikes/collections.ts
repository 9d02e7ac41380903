// Garbage collections, whose threads may each have too few samples for a burst of their own.

import { addTo } from '../../processes/groups.js';
import type { ProfiledThread } from '../../profile/model.js';
import type { Explainer } from './explainer.js';
import type { ThreadBurst } from './thread-bursts.js';
import { findRises, type Sampling } from './thread-scans.js';

/** A burst, with the thread that stands for it. */
export interface LocatedBurst extends ThreadBurst {
  readonly thread: ProfiledThread;
  readonly helpers: number;
}

/** One for each rise in the samples that a process's threads together have in the collector, with their times. */
export function findCollections(sampling: Sampling, explainer: Explainer) {
  const { profile, periodSeconds } = sampling;
  const threadOf = (sample: number) =>
    profile.threads[profile.sampleThreads[sample] as number] as ProfiledThread;
  const secondsOf = (sample: number) => profile.seconds[sample] as number;
  const byProcess = new Map<number, number[]>();
  /** By sample of a main thread in the collector: the first of those since the thread last did something else. */
  const pauseStarts = new Map<number, number>();
  const openPauses = new Map<number, number>();
  for (const [sample, stack] of profile.sampleStacks.entries()) {
    const { pid, tid } = threadOf(sample);
    const isCollecting = explainer.isInCollector(stack);
    if (isCollecting) addTo(byProcess, pid, sample);
    if (pid !== tid) continue;
    if (isCollecting) {
      const start = openPauses.get(pid) ?? sample;
      openPauses.set(pid, start);
      pauseStarts.set(sample, start);
    } else {
      openPauses.delete(pid);
    }
  }

  return [...byProcess.values()].flatMap((all) => {
    const { rises, usualShare } = findRises(Float64Array.from(all, secondsOf), sampling);
    return rises.map(({ first, last }) => {
      const samples = all.slice(first, last + 1);
      const [pauses, byThread] = [new Map<number, number[]>(), new Map<number, number[]>()];
      for (const sample of samples) {
        addTo(byThread, threadOf(sample).tid, sample);
        if (pauseStarts.has(sample)) addTo(pauses, pauseStarts.get(sample) as number, sample);
      }
      // The main thread's longest pause is what holds the program up. One sample does not say how long that was.
      const pause = longestOf(pauses);
      const own = pause.length > 1 ? pause : longestOf(byThread);
      const timed = pause.length > 1 ? pause : samples;
      const fromSeconds = Math.max(secondsOf(timed[0] as number) - periodSeconds, 0);
      const toSeconds = secondsOf(timed.at(-1) as number);
      const hits = samples.filter(
        (sample) => secondsOf(sample) > fromSeconds && secondsOf(sample) <= toSeconds,
      );
      const burst: LocatedBurst = {
        fromSeconds,
        toSeconds,
        excess: samples.length,
        shift: {
          of: 'collection',
          usual: usualShare,
          during: (hits.length * periodSeconds) / (toSeconds - fromSeconds),
        },
        explanation: explainer.explain(Int32Array.from(own)),
        thread: threadOf(own[0] as number),
        helpers: byThread.size - 1,
      };
      return { burst, times: samples.map(secondsOf) };
    });
  });
}

const longestOf = (lists: Map<number, number[]>) =>
  [...lists.values()].reduce((longest, list) => (list.length > longest.length ? list : longest), []);
