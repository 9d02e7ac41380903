import { messageOf } from '../../common/errors.js';
import type { Containerizer } from '../../containers/containerizer.js';
import { rootOf } from '../../containers/ids.js';
import type { Warn } from '../../isolators/isolator.js';
import type { Machine } from '../machine/machine.js';
import type { Sandboxes } from './sandboxes.js';

/** Removes the sandboxes of the tasks that ended before `date`, and whose last update is acknowledged. */
export async function sweepSandboxes(
  { machine, containerizer }: { machine: Machine; containerizer: Containerizer },
  sandboxes: Sandboxes,
  date: number,
  signal: AbortSignal,
  warn: Warn,
): Promise<void> {
  const { tasks } = machine.books;
  const old = await sandboxes.untouchedSince(date);
  // An executor that is given group after group may never end.
  for (const root of [...tasks.executors.keys()]) old.push(...(await sandboxes.untouchedSince(date, root)));
  const wanted = new Set(
    [...tasks.all(), ...tasks.executors.values()].flatMap(({ containerId }) => [
      containerId,
      rootOf(containerId),
    ]),
  );
  for (const id of old) {
    if (wanted.has(id) || signal.aborted) continue;
    await containerizer.removeSandboxIf(id, () => true).catch((error) => warn(messageOf(error)));
  }
}
