import { lstat, readdir, realpath, rmdir, symlink, unlink, utimes } from 'node:fs/promises';
import { dirname } from 'node:path';
import { hasCapability } from '../../common/capabilities.js';
import { absentIfMissing, IsometerError } from '../../common/errors.js';
import { ignore } from '../../common/promises.js';
import { Containerizer } from '../../containers/containerizer.js';
import { makeSandbox } from '../../containers/sandbox.js';
import { resolveUser } from '../../containers/user.js';
import type { BindMount } from '../../launcher/mounts.js';
import { isBrokerContainer } from '../machine/container-ids.js';
import type { TaskLaunch } from '../machine/context.js';
import { describeVolume } from '../machine/conversions.js';
import type { VolumeUse } from '../machine/records.js';
import type { VolumeDirectories } from './volume-directories.js';

/** A security module or seccomp can refuse even those who have the capability, so it is tried. */
export async function canMount(directory: string): Promise<boolean> {
  if (!hasCapability('CAP_SYS_ADMIN')) return false;
  const trial = {
    name: 'trial',
    prepare: () => ({ mounts: [{ source: directory, target: directory, readOnly: true }] }),
  };
  const containerizer = new Containerizer({ cgroup: false, isolation: 'posix/cpu', isolators: [trial] });
  return containerizer
    .launch('trial', { command: ['/bin/sh', '-c', ':'], cwd: '/' })
    .then(
      () => true,
      () => false,
    )
    .finally(() => containerizer.close());
}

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

  /** Makes the links, or returns the mounts for the launch to make. */
  async furnish({ containerId, config, volumes }: TaskLaunch): Promise<BindMount[]> {
    if (volumes.length === 0) return [];
    const user = config.user === undefined ? undefined : await resolveUser(config.user);
    const mounts: BindMount[] = [];
    for (const use of volumes) {
      const source = this.#volumes.pathOf(use);
      if (!(await lstat(source).catch(absentIfMissing))?.isDirectory())
        throw new IsometerError(
          'WORK_DIR_FAILED',
          `the directory of ${describeVolume(use)}, ${source}, is missing.`,
        );
      let target = this.pathOf(containerId);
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
    if (!containerId.includes('.')) await utimes(sandbox, new Date(), new Date()).catch(ignore);
  }

  /** The top-level containers of the broker whose sandboxes last changed before `date`. */
  async untouchedSince(date: number): Promise<string[]> {
    const old: string[] = [];
    for (const id of ((await readdir(this.#top).catch(absentIfMissing)) ?? []).filter(isBrokerContainer)) {
      const stats = await lstat(this.pathOf(id)).catch(ignore);
      if (stats && stats.mtimeMs < date) old.push(id);
    }
    return old;
  }
}
