import type { BindMount } from '../launcher/mounts.js';
import type { Isolator, LaunchAdditions } from './isolator.js';

/** By container id, for the launches that are under way. A broker's ids are UUIDs, so containerizers can share it. */
const wanted = new Map<string, readonly BindMount[]>();

/** Gives the container that `launch` starts these mounts. Its containerizer must have a work directory. */
export async function withMounts<T>(
  id: string,
  mounts: readonly BindMount[],
  launch: () => Promise<T>,
): Promise<T> {
  wanted.set(id, mounts);
  try {
    return await launch();
  } finally {
    wanted.delete(id);
  }
}

/** Mounts persistent volumes. The mounts end with the container's namespace, so there is nothing to clean up. */
export class VolumeIsolator implements Isolator {
  readonly name = 'volume/persistent';
  readonly supportsNesting = true;

  prepare(id: string): LaunchAdditions | undefined {
    const mounts = wanted.get(id);
    return mounts && { mounts };
  }
}
