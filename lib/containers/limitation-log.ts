import type { Limitation } from '../isolators/isolator.js';

/** The limits that one container has hit, each once. */
export class LimitationLog {
  readonly #hit: Limitation[] = [];
  readonly #announce: ((limitation: Limitation) => void) | undefined;

  constructor(announce?: (limitation: Limitation) => void) {
    this.#announce = announce;
  }

  /** The first that ended the container, or else the first that it survived. */
  get decisive(): Limitation | undefined {
    return this.#hit.find(({ survivable }) => !survivable) ?? this.#hit[0];
  }

  record(limitation: Limitation): void {
    if (this.#hit.some(({ resource }) => resource === limitation.resource)) return;
    this.#hit.push(limitation);
    this.#announce?.(limitation);
  }

  /** If the launcher ended it for a limit, that one counts, in an isolator's fuller words where there are any. */
  recordFinal(byIsolators: readonly Limitation[], byLauncher: Limitation | undefined): void {
    for (const limitation of byIsolators) {
      if (!byLauncher || byLauncher.resource === limitation.resource) this.record(limitation);
    }
    if (byLauncher) this.record(byLauncher);
  }
}
