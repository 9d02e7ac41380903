import { codeOf, IsometerError } from '../../common/errors.js';
import { ignore } from '../../common/promises.js';
import type { Command } from '../../launcher/protocol.js';
import type { ContainerInfo } from '../isolator.js';
import { type GpuHolder, holderOf, isRunning, isSameHolder } from './holder.js';
import type { LockDirectory } from './lock-directory.js';

/**
 * One container's claims on GPUs, against every other on the machine. A claim is a lock that its launcher holds,
 * so it outlives the owner and ends with the container. In case the launcher is killed, the locked file also
 * names the container, and that counts for as long as the container has a process.
 */
export class Claims {
  readonly #directory: LockDirectory;
  readonly #container: ContainerInfo;
  #pid: number | undefined;

  constructor(directory: LockDirectory, container: ContainerInfo, pid?: number) {
    this.#directory = directory;
    this.#container = container;
    this.#pid = pid;
  }

  /** Claims the first `count` of `candidates` that are free, or none. */
  take(count: number, candidates: readonly string[]): Promise<string[]> {
    return this.#directory.inTurn(async () => {
      const taken: string[] = [];
      try {
        for (const uuid of candidates)
          if (taken.length < count && (await this.#tryTake(uuid))) taken.push(uuid);
        if (taken.length === count) return taken;
        throw new IsometerError(
          'GPUS_BUSY',
          `cannot allocate ${count} GPU${count === 1 ? '' : 's'}: other containers hold all but ${taken.length}. Wait for one to end, or ask for fewer.`,
        );
      } catch (error) {
        await this.#release(taken);
        throw error;
      }
    });
  }

  /** Writes the first process into the claims. */
  async notePid(pid: number, held: readonly string[]): Promise<void> {
    this.#pid = pid;
    for (const uuid of held) await this.#directory.write(uuid, this.#holder);
  }

  /** In case the files were lost while the owner was down. Returns those that another container has since taken. */
  reassert(held: readonly string[]): Promise<string[]> {
    return this.#directory.inTurn(async () => {
      const lost: string[] = [];
      for (const uuid of held) {
        if (await this.#namesAnother(uuid)) lost.push(uuid);
        else await this.#directory.write(uuid, this.#holder);
      }
      return lost;
    });
  }

  /** It goes by the directory, so that it also frees what an update had claimed when a crash cut it short. */
  async keepOnly(held: readonly string[]): Promise<void> {
    await this.#release((await this.#directory.uuids()).filter((uuid) => !held.includes(uuid)));
  }

  /** For a container that has ended. The files may name it still, which means nothing once it has no process. */
  async unlock(uuids: readonly string[]): Promise<void> {
    // If the launcher has gone, so have its locks.
    if (uuids.length > 0) await this.#tellLauncher('unlock', uuids).catch(ignore);
  }

  get #holder(): GpuHolder {
    return holderOf(this.#container.cgroups, this.#pid);
  }

  async #tryTake(uuid: string): Promise<boolean> {
    if (await this.#namesAnother(uuid)) return false;
    try {
      await this.#tellLauncher('lock', [uuid]);
    } catch (error) {
      if (error instanceof Error && codeOf(error.cause) === 'EAGAIN') return false;
      throw error;
    }
    await this.#directory.write(uuid, this.#holder);
    return true;
  }

  async #namesAnother(uuid: string): Promise<boolean> {
    const holder = await this.#directory.read(uuid);
    return holder !== undefined && !isSameHolder(this.#holder, holder) && isRunning(holder);
  }

  async #release(uuids: readonly string[]): Promise<void> {
    for (const uuid of uuids) {
      // Any user can add to the directory, and what cannot be read holds no claim of ours.
      const holder = await this.#directory.read(uuid).catch(ignore);
      if (isSameHolder(this.#holder, holder)) await this.#directory.write(uuid, undefined);
    }
    await this.unlock(uuids);
  }

  async #tellLauncher(verb: 'lock' | 'unlock', uuids: readonly string[]): Promise<void> {
    const commands = uuids.map((uuid): Command => [verb, this.#directory.pathOf(uuid)]);
    await this.#container.supervision?.request?.(commands);
  }
}
