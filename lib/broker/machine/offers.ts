import type { Resources } from '../../resources/resources.js';
import type { Offer } from '../events.js';
import type { Allocator, FrameworkRole } from './allocator.js';
import type { Cancel, Context } from './context.js';
import type { Frameworks } from './frameworks.js';

export interface Outstanding extends Offer, FrameworkRole {
  readonly cancelTimeout?: Cancel;
}

/** The offers that are waiting for an answer. None outlives a restart. */
export class Offers {
  readonly outstanding = new Map<string, Outstanding>();
  readonly #context: Context;
  readonly #frameworks: Frameworks;
  readonly #allocator: Allocator;

  constructor(context: Context, frameworks: Frameworks, allocator: Allocator) {
    this.#context = context;
    this.#frameworks = frameworks;
    this.#allocator = allocator;
  }

  make({ frameworkId, role }: FrameworkRole, resources: Resources): void {
    const { offerTimeoutMs } = this.#context.settings;
    const id = this.#context.newId();
    const cancelTimeout =
      offerTimeoutMs === undefined
        ? undefined
        : this.#context.after(offerTimeoutMs, () => this.rescind(offer));
    const offer: Outstanding = { id, frameworkId, role, resources, cancelTimeout };
    this.outstanding.set(id, offer);
    this.#frameworks.send(frameworkId, { type: 'offer', offer: { id, role, resources } });
  }

  /** Those of `ids` that are outstanding and the framework's own, each once. */
  ownedBy(frameworkId: string, ids: Iterable<string> = this.outstanding.keys()): Outstanding[] {
    return [...new Set(ids)].flatMap((id) => {
      const offer = this.outstanding.get(id);
      return offer?.frameworkId === frameworkId ? [offer] : [];
    });
  }

  /** Voids the offer, and frees all that it held. */
  withdraw(offer: Outstanding): void {
    offer.cancelTimeout?.();
    this.outstanding.delete(offer.id);
    this.#allocator.recover(offer, offer.resources);
  }

  rescind(offer: Outstanding): void {
    this.withdraw(offer);
    this.#frameworks.send(offer.frameworkId, { type: 'rescind', offerId: offer.id });
    this.#allocator.allocateSoon();
  }
}
