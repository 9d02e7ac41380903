import { messageOf } from '../../common/errors.js';
import type { Warn } from '../../isolators/isolator.js';
import { formatBytes } from '../../metrics/format.js';
import { measureTree } from '../../native/tree.js';
import { BYTES_PER_MB } from '../../resources/resource.js';
import { describeVolume } from '../machine/conversions.js';
import type { StateMachine } from '../machine/machine.js';
import { isSameVolume, keyOf, nameOf } from '../machine/volumes.js';
import type { VolumeDirectories } from './volume-directories.js';

/** Ends the tasks that can write a volume which holds more than its size. Readers are not to blame, and run on. */
export async function checkVolumeSizes(
  machine: StateMachine,
  directories: VolumeDirectories,
  signal: AbortSignal,
  warn: Warn,
): Promise<void> {
  const { volumes, tasks } = machine.books;
  const users = tasks.byVolume();
  for (const { resource } of volumes.all()) {
    const name = nameOf(resource);
    const writers = (users.get(keyOf(name)) ?? []).filter(
      (task) =>
        task.state !== 'TASK_STAGING' && task.volumes.some((use) => !use.readOnly && isSameVolume(use, name)),
    );
    if (writers.length === 0) continue;
    const size = resource.scalar * BYTES_PER_MB;
    try {
      const used = await measureTree(directories.pathOf(name), signal);
      if (used <= size || signal.aborted) continue;
      const message = `Disk limit exceeded: ${describeVolume(name)} holds ${formatBytes(used)}, and its size is ${formatBytes(size)}`;
      for (const { containerId } of writers)
        machine.overran(containerId, { cause: 'disk', message, volume: resource });
    } catch (error) {
      if (!signal.aborted && volumes.find(name))
        warn(`cannot measure ${describeVolume(name)}: ${messageOf(error)}`);
    }
  }
}
