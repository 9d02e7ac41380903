import { chmod, lstat, lutimes, readdir, realpath, rmdir, symlink, unlink } from 'node:fs/promises';
import { dirname } from 'node:path';
import { absentIfMissing, IsometerError, messageOf } from '../../common/errors.js';
import { ignore } from '../../common/promises.js';
import type { Containerizer } from '../../containers/containerizer.js';
import { isId, rootOf } from '../../containers/ids.js';
import { makeSandbox } from '../../containers/sandbox.js';
import { resolveUser } from '../../containers/user.js';
import type { Warn } from '../../isolators/isolator.js';
import type { BindMount } from '../../launcher/mounts.js';
import { isBrokerContainer } from '../machine/container-ids.js';
import type { TaskLaunch } from '../machine/context.js';
import { describeVolume } from '../machine/conversions.js';
import type { StateMachine } from '../machine/machine.js';
import type { VolumeUse } from '../machine/records.js';
import type { VolumeDirectories } from './volume-directories.js';

/** Puts volumes into sandboxes. Neither a mount, which only the container sees, nor a link exposes one to `rm -r`. */
export class Sandboxes {
  readonly #top: string;
  readonly #volumes: VolumeDirectories;
  readonly #mounts: boolean;

  constructor(workDir: string, volumes: VolumeDirectories, mounts: boolean) {
    this.#top = `${workDir}/sandboxes`;
    this.#volumes = volumes;
    this.#mounts = mounts;
  }

  pathOf(containerId: string): string {
    return `${this.#top}/${containerId.replaceAll('.', '/containers/')}`;
  }

  /** Makes the sandbox with its links, or returns the mounts for the launch to make. */
  async furnish({ containerId, config, volumes }: TaskLaunch): Promise<BindMount[]> {
    const user = config.user === undefined ? undefined : await resolveUser(config.user);
    const sandbox = this.pathOf(containerId);
    await makeSandbox(this.#top, sandbox, user);
    // What a task prints is not for the host's other users.
    await chmod(sandbox, 0o750);
    const mounts: BindMount[] = [];
    for (const use of volumes) {
      const source = this.#volumes.pathOf(use);
      if (!(await lstat(source).catch(absentIfMissing))?.isDirectory())
        throw new IsometerError(
          'WORK_DIR_FAILED',
          `the directory of ${describeVolume(use)}, ${source}, is missing.`,
        );
      let target = sandbox;
      for (const name of use.containerPath.split('/')) {
        await makeSandbox(this.#top, target, user);
        target += `/${name}`;
      }
      if (this.#mounts) mounts.push({ source, target, readOnly: use.readOnly });
      else await symlink(source, target);
    }
    return mounts;
  }

  /** Removes the links and mount points of a container that has ended, and notes the time. */
  async vacate(containerId: string, volumes: readonly VolumeUse[]): Promise<void> {
    const sandbox = this.pathOf(containerId);
    for (const { containerPath } of volumes) {
      const entry = `${sandbox}/${containerPath}`;
      if ((await realpath(dirname(entry)).catch(ignore)) !== dirname(entry)) continue;
      const stats = await lstat(entry).catch(ignore);
      await (stats?.isSymbolicLink() ? unlink(entry) : rmdir(entry)).catch(ignore);
    }
    await lutimes(sandbox, new Date(), new Date()).catch(ignore);
  }

  /** The broker's containers, at the top or in `root`, whose sandboxes last changed before `date`. */
  async untouchedSince(date: number, root?: string): Promise<string[]> {
    const ids = root
      ? ((await readdir(`${this.pathOf(root)}/containers`).catch(ignore)) ?? []).map(
          (name) => `${root}.${name}`,
        )
      : ((await readdir(this.#top).catch(absentIfMissing)) ?? []);
    const old: string[] = [];
    for (const id of ids.filter(isId).filter(isBrokerContainer)) {
      const stats = await lstat(this.pathOf(id)).catch(ignore);
      if (stats && stats.mtimeMs < date) old.push(id);
    }
    return old;
  }
}

/** Removes the sandboxes of the tasks that ended before `date`, and whose last update is acknowledged. */
export async function sweepSandboxes(
  { machine, containerizer }: { machine: StateMachine; containerizer: Containerizer },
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
