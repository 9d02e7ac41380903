import { IsometerError } from '../../common/errors.js';
import type { Resources } from '../../resources/resources.js';
import { ResourceTally } from '../../resources/tally.js';
import type { FrameworkRole } from './allocator.js';
import type { Conversion } from './conversions.js';
import { distinct, sum, unshared } from './ledger.js';
import type { FrameworkRecord } from './records.js';

/** What is left of the offers of one ACCEPT. All of it is free in the ledger, but only this call may use it. */
export class AcceptedOffers implements FrameworkRole {
  readonly framework: FrameworkRecord;
  readonly frameworkId: string;
  readonly role: string;
  readonly #left: ResourceTally;
  /** Whether any operation has been applied. */
  changed = false;

  constructor(framework: FrameworkRecord, role: string, offered: Resources) {
    this.framework = framework;
    this.frameworkId = framework.id;
    this.role = role;
    this.#left = new ResourceTally(distinct(offered));
  }

  get left(): Resources {
    return this.#left.resources;
  }

  /** The parts are taken one by one, because their sum would hide a port that two of them want. */
  require(parts: readonly Resources[]): void {
    const taken: Resources[] = [];
    try {
      for (const wanted of parts) {
        const lacking = this.#left.lackOf(wanted);
        if (!lacking.isEmpty) {
          throw new IsometerError(
            'INSUFFICIENT_RESOURCES',
            `it needs ${lacking} more than is left of the offer, which is ${this.left.isEmpty ? 'nothing' : this.left}.`,
          );
        }
        if (taken.length === parts.length - 1) return;
        taken.push(unshared(wanted));
        this.#left.minus(unshared(wanted));
      }
    } finally {
      this.#left.plus(sum(taken));
    }
  }

  /** Any number of tasks can have one shared volume. */
  use(resources: Resources): void {
    this.#left.minus(unshared(resources));
    this.changed = true;
  }

  convert({ before, after }: Conversion): void {
    this.#left.minus(before);
    this.#left.plus(after);
    this.changed = true;
  }
}
