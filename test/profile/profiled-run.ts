import { ProfileBuilder } from '../../lib/profile/builder.js';
import { framesOf } from '../../lib/profile/functions.js';
import type { Profile } from '../../lib/profile/model.js';
import { readRecording } from '../support/recordings.js';

/** Each sample with its thread, and its frames from the outermost. */
export const samplesOf = (profile: Profile) =>
  Array.from(profile.weights, (weight, sample) => {
    const frames = framesOf(profile, profile.sampleStacks[sample]).map((frame) => profile.frames[frame]);
    const names = frames.map(({ name }) => name);
    return { ...profile.threads[profile.sampleThreads[sample]], weight, frames, names };
  });

export function recordedSamples(file: string) {
  const builder = new ProfileBuilder();
  for (const entry of readRecording(file).entries) if (entry.type === 'stacks') builder.add(entry);
  return samplesOf(builder.build());
}

export const weightOf = (samples: { weight: number }[]) =>
  samples.reduce((sum, { weight }) => sum + weight, 0);
