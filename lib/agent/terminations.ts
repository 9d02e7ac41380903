import { readFile, rm } from 'node:fs/promises';
import * as z from 'zod/mini';
import { makeDirectories } from '../common/directories.js';
import { absentIfMissing, codeOf, IsometerError, messageOf } from '../common/errors.js';
import { ignore } from '../common/promises.js';
import { replaceFile } from '../common/replace-file.js';
import type { ContainerOutcome } from '../containers/container.js';
import type { Containerizer } from '../containers/containerizer.js';
import { parentOf } from '../containers/ids.js';
import type { Logger } from './log.js';

const FORMAT_VERSION = 1;
const RETRY_MS = 1000;

const ENDING = z.object({
  /** The raw wait status. */
  status: z.optional(z.number()),
  limitation: z.optional(z.string()),
  message: z.optional(z.string()),
  peakMemoryBytes: z.optional(z.number()),
  /** Why its destroy failed. */
  failure: z.optional(z.string()),
});
const RECORD = z.object({ version: z.literal(FORMAT_VERSION), ending: ENDING });

/** As much of a termination as WAIT_CONTAINER tells. */
export type StoredTermination = z.infer<typeof ENDING>;

type Waiter = (ending: Promise<StoredTermination | undefined>) => void;

function endingOf({
  termination: { status, limitation, message, usage },
  failure,
}: ContainerOutcome): StoredTermination {
  return {
    status,
    limitation: limitation ?? undefined,
    message,
    peakMemoryBytes: usage.memory?.peakBytes,
    failure: failure?.message,
  };
}

/**
 * Keeps how each standalone container ended, in a file, until it is removed or its id is launched again.
 * The containerizer would forget it at the first `wait`, and keeps only so many.
 */
export class Terminations {
  readonly #directory: string;
  readonly #containerizer: Containerizer;
  readonly #log: Logger;
  /** The changes to one id's file happen in order. */
  readonly #changes = new Map<string, Promise<void>>();
  readonly #waiters = new Map<string, Set<Waiter>>();
  #closed = false;

  constructor(workDir: string, containerizer: Containerizer, log: Logger) {
    this.#directory = `${workDir}/terminations`;
    this.#containerizer = containerizer;
    this.#log = log;
  }

  /** For a top-level container that has just been launched or recovered. */
  follow(id: string, isRetry = false): void {
    const keep = async () => {
      const outcome = await this.#containerizer.peek(id);
      if (!outcome || this.#closed) return;
      await this.#change(id, () => this.#write(id, endingOf(outcome)));
      // Only now, so that a crash loses nothing. Until a write succeeds, the containerizer's copy serves.
      await this.#containerizer.release(outcome);
    };
    keep().catch((error) => {
      if (codeOf(error) === 'CLOSED') return;
      if (!isRetry) this.#log.warn('cannot store a termination', { id, error: messageOf(error) });
      setTimeout(() => this.follow(id, true), RETRY_MS).unref();
    });
  }

  /** Resolves once the container has ended, or with nothing if it is unknown or `abandoned` resolves first. */
  wait(id: string, abandoned: Promise<unknown>): Promise<StoredTermination | undefined> {
    // Waiters share one lookup, because what is attached to a container's outcome stays until it ends.
    const waiters = this.#waiters.get(id) ?? this.#lookUpFor(id);
    return new Promise((resolve) => {
      waiters.add(resolve);
      void abandoned.then(() => waiters.delete(resolve) && resolve(undefined));
    });
  }

  forget(id: string): Promise<void> {
    return this.#change(id, () => rm(this.#pathOf(id), { force: true }));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#changes.values());
  }

  #lookUpFor(id: string): Set<Waiter> {
    const waiters = new Set<Waiter>();
    const ending = this.#lookUp(id);
    const answer = () => {
      this.#waiters.delete(id);
      for (const waiter of waiters) waiter(ending);
    };
    this.#waiters.set(id, waiters);
    ending.then(answer, answer);
    return waiters;
  }

  async #lookUp(id: string): Promise<StoredTermination | undefined> {
    const outcome = await this.#containerizer.peek(id);
    if (outcome) return endingOf(outcome);
    if (parentOf(id)) return undefined;
    await this.#changes.get(id);
    return this.#read(id);
  }

  #pathOf(id: string): string {
    return `${this.#directory}/${id}.json`;
  }

  #change(id: string, change: () => Promise<void>): Promise<void> {
    const done = Promise.resolve(this.#changes.get(id)).then(change);
    const settled = done.catch(ignore).then(() => {
      if (this.#changes.get(id) === settled) this.#changes.delete(id);
    });
    this.#changes.set(id, settled);
    return done;
  }

  async #write(id: string, ending: StoredTermination): Promise<void> {
    const partial = `${this.#directory}/${id}.partial`;
    await makeDirectories(this.#directory, 0o700);
    const text = `${JSON.stringify({ version: FORMAT_VERSION, ending })}\n`;
    await replaceFile(this.#pathOf(id), text, { partial });
  }

  async #read(id: string): Promise<StoredTermination | undefined> {
    const path = this.#pathOf(id);
    const text = await readFile(path, 'utf8').catch(absentIfMissing);
    try {
      return text === undefined ? undefined : RECORD.parse(JSON.parse(text)).ending;
    } catch {
      throw new IsometerError(
        'DAMAGED_CHECKPOINT',
        `${path} is damaged, or from a newer isometer. REMOVE_CONTAINER deletes it.`,
      );
    }
  }
}
