import { constants, deflateSync } from 'node:zlib';
import type { RecordedProfile } from '../profile/model.js';
import { type CountedProfile, type ProfileData, toBytes } from './profile-columns.js';

const MOST_SAMPLES = 2 ** 20;
const FIRST_MERGE_SECONDS = 0.05;
/** Merging leaves at least this many stretches, so that there is still a range to choose. */
const FEWEST_STRETCHES = 200;

/** Makes one sample of those that share a thread, a stack and a stretch of time, and puts it in the middle of that. */
function merged(profile: CountedProfile, widthSeconds: number, [first, last]: readonly [number, number]) {
  const { length } = profile.seconds;
  const [seconds, weights] = [new Float64Array(length), new Float64Array(length)];
  const [sampleStacks, sampleThreads] = [new Int32Array(length), new Int32Array(length)];
  const counts = new Int32Array(length);
  const places = new Map<number, number>();
  let [count, stretch] = [0, -1];
  for (let sample = 0; sample < length; sample++) {
    const next = Math.floor(((profile.seconds[sample] as number) - first) / widthSeconds);
    if (next !== stretch) places.clear();
    stretch = next;
    const [stack, thread] = [profile.sampleStacks[sample] as number, profile.sampleThreads[sample] as number];
    const key = stack * profile.threads.length + thread;
    let place = places.get(key);
    if (place === undefined) {
      place = count++;
      places.set(key, place);
      seconds[place] = Math.min(first + (stretch + 0.5) * widthSeconds, last);
      sampleStacks[place] = stack;
      sampleThreads[place] = thread;
    }
    weights[place] = (weights[place] as number) + (profile.weights[sample] as number);
    counts[place] = (counts[place] as number) + (profile.counts[sample] as number);
  }
  return {
    ...profile,
    seconds: seconds.subarray(0, count),
    sampleStacks: sampleStacks.subarray(0, count),
    sampleThreads: sampleThreads.subarray(0, count),
    weights: weights.subarray(0, count),
    counts: counts.subarray(0, count),
  };
}

/** What a page's `mountProfile` takes. */
export function packProfile(recorded: RecordedProfile): ProfileData {
  const { method, lost, frames, threads, seconds } = recorded;
  const [first, last] = [seconds[0] ?? 0, seconds.at(-1) ?? 0];
  let profile: CountedProfile = { ...recorded, counts: new Int32Array(seconds.length).fill(1) };
  let mergedSeconds = 0;
  for (
    let width = FIRST_MERGE_SECONDS;
    profile.seconds.length > MOST_SAMPLES && width * FEWEST_STRETCHES <= last - first;
    width *= 4
  ) {
    profile = merged(profile, width, [first, last]);
    mergedSeconds = width;
  }
  return {
    method,
    lost,
    names: deflateSync(JSON.stringify({ frames, threads }), { level: 3 }).toString('base64'),
    columns: deflateSync(toBytes(profile), { strategy: constants.Z_RLE }).toString('base64'),
    stackCount: profile.leaves.length,
    sampleCount: profile.seconds.length,
    firstSeconds: profile.seconds[0] ?? 0,
    mergedSeconds,
  };
}

/** The time of a page. Samples can come before the first reading and after the last. */
export function rangeWithSamples(
  range: { fromSeconds: number; toSeconds: number },
  profile?: RecordedProfile,
) {
  return {
    fromSeconds: Math.min(range.fromSeconds, profile?.seconds[0] ?? Infinity),
    toSeconds: Math.max(range.toSeconds, profile?.seconds.at(-1) ?? -Infinity),
  };
}
