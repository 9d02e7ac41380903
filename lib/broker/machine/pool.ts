import { IsometerError } from '../../common/errors.js';
import type { Resources } from '../../resources/resources.js';
import type { Holder } from './allocator.js';
import type { Conversion } from './conversions.js';
import { distinct, unshared } from './ledger.js';
import type { FrameworkRecord } from './records.js';

/** What is left of the offers of one ACCEPT. All of it is free in the ledger, but only this call may use it. */
export class Pool implements Holder {
  readonly framework: FrameworkRecord;
  readonly frameworkId: string;
  readonly role: string;
  left: Resources;
  /** Whether any operation has been applied. */
  changed = false;

  constructor(framework: FrameworkRecord, role: string, offered: Resources) {
    this.framework = framework;
    this.frameworkId = framework.id;
    this.role = role;
    this.left = distinct(offered);
  }

  /** The parts are taken one by one, because their sum would hide a port that two of them want. */
  require(...parts: Resources[]): void {
    let { left } = this;
    for (const wanted of parts) {
      if (!left.contains(wanted)) {
        throw new IsometerError(
          'INSUFFICIENT_RESOURCES',
          `it needs ${wanted.minus(left)} more than is left of the offer, which is ${left.isEmpty ? 'nothing' : left}.`,
        );
      }
      left = left.minus(unshared(wanted));
    }
  }

  /** Any number of tasks can have one shared volume. */
  use(resources: Resources): void {
    this.left = this.left.minus(unshared(resources));
    this.changed = true;
  }

  convert({ before, after }: Conversion): void {
    this.left = this.left.minus(before).plus(after);
    this.changed = true;
  }
}
