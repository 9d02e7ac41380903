import { lstatSync, lutimesSync } from 'node:fs';
import { readdir, statfs } from 'node:fs/promises';
import { absentIfMissing, codeOf, messageOf } from '../common/errors.js';
import type { Containerizer } from '../containers/containerizer.js';
import { isId, parentOf } from '../containers/ids.js';
import type { AgentConfig } from './config/core-options.js';
import type { Logger } from './log.js';

/** Removes the sandboxes of containers that ended long ago, by Mesos's rule: the fuller the disk, the sooner. */
export class SandboxCollector {
  /** As of the last look at the disk. */
  maxAgeMs: number | undefined;
  readonly #config: AgentConfig;
  readonly #containerizer: Containerizer;
  readonly #log: Logger;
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
    try {
      lutimesSync(this.#pathOf(id), new Date(), new Date());
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') this.#warn(error, id);
    }
  }

  async #measureDisk(): Promise<number> {
    const { workDir, gcDelay, gcDiskHeadroom } = this.#config;
    const { blocks, bfree } = await statfs(workDir);
    const used = blocks > 0 ? 1 - bfree / blocks : 0;
    this.maxAgeMs = gcDelay * Math.max(0, 1 - gcDiskHeadroom - used);
    return this.maxAgeMs;
  }

  async #sweep(isClaimed: (id: string) => boolean): Promise<void> {
    const maxAgeMs = await this.#measureDisk();
    for (const id of (await readdir(this.#pathOf('')).catch(absentIfMissing)) ?? []) {
      if (this.#closed) return;
      if (!isId(id) || parentOf(id)) continue;
      const isDue = () => {
        const stats = lstatSync(this.#pathOf(id), { throwIfNoEntry: false });
        return stats?.isDirectory() === true && Date.now() - stats.mtimeMs > maxAgeMs && !isClaimed(id);
      };
      try {
        if (await this.#containerizer.removeSandboxIf(id, isDue))
          this.#log.info('removed an old sandbox', { id });
      } catch (error) {
        this.#warn(error, id);
      }
    }
  }

  #warn(error: unknown, id?: string): void {
    if (!this.#closed) this.#log.warn('cannot tidy sandboxes', { id, error: messageOf(error) });
  }
}
