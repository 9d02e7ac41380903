import { lstat, lutimes, readdir, statfs } from 'node:fs/promises';
import { absentIfMissing, messageOf } from '../common/errors.js';
import type { Containerizer } from '../containers/containerizer.js';
import { isId, parentOf } from '../containers/ids.js';
import { EARLIER } from '../containers/sandbox.js';
import { deleteTree } from '../native/tree.js';
import type { AgentConfig } from './config/core-options.js';
import type { Logger } from './log.js';

/** Removes the sandboxes of containers that ended long ago, by Mesos's rule: the fuller the disk, the sooner. */
export class SandboxCollector {
  /** As of the last look at the disk. */
  maxAgeMs: number | undefined;
  readonly #config: AgentConfig;
  readonly #containerizer: Containerizer;
  readonly #log: Logger;
  /** The containers that have ended since this sweep began, and the writing of each one's time. */
  readonly #stamps = new Map<string, Promise<void>>();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  /** Make it before recovery, which is when containers that ended meanwhile are reported. */
  constructor(config: AgentConfig, containerizer: Containerizer, log: Logger) {
    this.#config = config;
    this.#containerizer = containerizer;
    this.#log = log;
    containerizer.on('terminated', ({ id }) => parentOf(id) ?? this.#stamp(id));
  }

  /** `isClaimed` is true of those that a feature looks after. */
  async start(isClaimed: (id: string) => boolean): Promise<void> {
    const round = async () => {
      await this.#sweep(isClaimed).catch((error) => this.#warn(error));
      if (!this.#closed) this.#timer = setTimeout(round, this.#config.diskWatchInterval).unref();
    };
    await this.#measureDisk();
    void round();
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
  }

  #pathOf(id: string): string {
    return `${this.#config.workDir}/sandboxes/${id}`;
  }

  /** The directory's own time says when its container ended, so that a restart need remember nothing. */
  #stamp(id: string): void {
    const stamped = lutimes(this.#pathOf(id), new Date(), new Date()).catch(absentIfMissing);
    this.#stamps.set(
      id,
      stamped.catch((error) => this.#warn(error, id)),
    );
  }

  async #measureDisk(): Promise<number> {
    const { workDir, gcDelay, gcDiskHeadroom } = this.#config;
    const { blocks, bfree } = await statfs(workDir);
    const used = blocks > 0 ? 1 - bfree / blocks : 0;
    this.maxAgeMs = gcDelay * Math.max(0, 1 - gcDiskHeadroom - used);
    return this.maxAgeMs;
  }

  async #sweep(isClaimed: (id: string) => boolean): Promise<void> {
    const stamps = [...this.#stamps.values()];
    this.#stamps.clear();
    await Promise.all(stamps);
    const maxAgeMs = await this.#measureDisk();
    const isOld = async (name: string) => {
      const stats = await lstat(this.#pathOf(name)).catch(absentIfMissing);
      return stats?.isDirectory() === true && Date.now() - stats.mtimeMs > maxAgeMs;
    };
    const collectLatest = async (id: string) => {
      const isDue = () => !this.#stamps.has(id) && !isClaimed(id);
      if ((await isOld(id)) && (await this.#containerizer.removeSandboxIf(id, isDue)))
        this.#log.info('removed an old sandbox', { id });
    };
    // These go even while a later container of the id runs.
    const collectEarlier = async (id: string) => {
      for (const time of await this.#list(id + EARLIER)) {
        const name = `${id}${EARLIER}/${time}`;
        if (this.#closed || !(await isOld(name))) continue;
        await deleteTree(this.#pathOf(''), name);
        this.#log.info('removed an old sandbox', { id, earlier: time });
      }
    };
    for (const name of await this.#list('')) {
      if (this.#closed) return;
      const id = name.endsWith(EARLIER) ? name.slice(0, -EARLIER.length) : name;
      if (!isId(id) || parentOf(id)) continue;
      await (id === name ? collectLatest(id) : collectEarlier(id)).catch((error) => this.#warn(error, id));
    }
  }

  async #list(name: string): Promise<string[]> {
    return (await readdir(this.#pathOf(name)).catch(absentIfMissing)) ?? [];
  }

  #warn(error: unknown, id?: string): void {
    if (!this.#closed) this.#log.warn('cannot tidy sandboxes', { id, error: messageOf(error) });
  }
}
