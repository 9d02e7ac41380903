import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../../common/promises.js';

const RETRY_MS = 500;

interface Steps {
  save(): Promise<void>;
  /** Removes the cgroups and the launcher, and the checkpoint. It must not reject. */
  release(isSaved: boolean): Promise<void>;
  /** Leaves them for the next owner. */
  detach(): Promise<void>;
}

/**
 * A termination that could not be written, as on a full disk. Until it is, or has been returned, the container's
 * launcher, cgroups and checkpoint stay, so that a new owner could work it out again.
 */
export class UnsavedTermination {
  readonly #stop = new AbortController();
  readonly #done: Promise<void>;
  #isWanted = true;

  constructor(steps: Steps) {
    this.#done = this.#saveUntilStopped(steps).then((isSaved) =>
      isSaved || !this.#isWanted ? steps.release(isSaved) : steps.detach(),
    );
  }

  /** It has been returned, or nobody wants it. */
  discard(): Promise<void> {
    this.#isWanted = false;
    return this.close();
  }

  /** The owner is closing. */
  close(): Promise<void> {
    this.#stop.abort();
    return this.#done;
  }

  async #saveUntilStopped({ save }: Steps): Promise<boolean> {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      await sleep(RETRY_MS, undefined, { ref: false, signal }).catch(ignore);
      if (this.#isWanted && (await save().then(() => true, ignore))) return true;
    }
    return false;
  }
}
