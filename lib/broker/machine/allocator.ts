import { Resources } from '../../resources/resources.js';
import type { Cancel, Context } from './context.js';
import { isShared, type ResourceLedger } from './ledger.js';
import type { FrameworkRecord } from './records.js';
import { type Capacity, capacityOf, compareShares, DominantShare } from './share.js';

/** Whose an offer, a task or an executor is. */
export interface FrameworkRole {
  readonly frameworkId: string;
  readonly role: string;
}

interface Filter {
  readonly refused: Resources;
  readonly until: number;
}

/** A framework in one of its roles. It lasts while the framework is connected in the role or holds something. */
interface Seat extends FrameworkRole {
  readonly share: DominantShare;
  connected: boolean;
  suppressed: boolean;
  seesGpus: boolean;
  seesShared: boolean;
  filters: Filter[];
}

interface Role {
  readonly share: DominantShare;
  /** By framework id. */
  readonly seats: Map<string, Seat>;
}

export const isWorthOffering = (resources: Resources): boolean =>
  resources.amount('cpus') >= 0.01 || resources.amount('mem') >= 32;

/** Decides who is offered what, and when. */
export class Allocator {
  readonly #context: Context;
  readonly #ledger: ResourceLedger;
  readonly #offer: (holder: FrameworkRole, resources: Resources) => void;
  readonly #capacity: Capacity;
  readonly #roles = new Map<string, Role>();
  #prompt: Cancel | undefined;

  constructor(
    context: Context,
    ledger: ResourceLedger,
    offer: (holder: FrameworkRole, resources: Resources) => void,
  ) {
    this.#context = context;
    this.#ledger = ledger;
    this.#offer = offer;
    this.#capacity = capacityOf(ledger.total);
  }

  start(): void {
    this.#context.after(this.#context.settings.allocationIntervalMs, () => {
      this.start();
      this.allocate();
    });
  }

  /** Changes that come together share one cycle. */
  allocateSoon(): void {
    this.#prompt ??= this.#context.after(0, () => this.allocate());
  }

  connect({ id, name, roles, capabilities }: FrameworkRecord, suppressedRoles: readonly string[]): void {
    const suppressed = new Set(suppressedRoles);
    for (const role of roles) {
      const seat = this.#seat({ frameworkId: id, role });
      seat.share.name = name;
      seat.connected = true;
      seat.suppressed = suppressed.has(role);
      seat.seesGpus = capabilities.includes('GPU_RESOURCES');
      seat.seesShared = capabilities.includes('SHARED_RESOURCES');
    }
    this.allocateSoon();
  }

  disconnect({ id, roles }: FrameworkRecord): void {
    for (const role of roles) {
      const seat = this.#seat({ frameworkId: id, role });
      seat.connected = false;
      seat.filters = [];
      this.#dropIfIdle(seat);
    }
  }

  suppress(holder: FrameworkRole): void {
    this.#seat(holder).suppressed = true;
  }

  revive(holder: FrameworkRole): void {
    const seat = this.#seat(holder);
    seat.suppressed = false;
    seat.filters = [];
    this.allocateSoon();
  }

  refuse(holder: FrameworkRole, refused: Resources, milliseconds: number): void {
    if (milliseconds === 0 || refused.isEmpty) return;
    const { clock, settings } = this.#context;
    const now = clock.now();
    const until = now + Math.max(milliseconds, settings.allocationIntervalMs);
    const seat = this.#seat(holder);
    const stillCounts = (old: Filter) =>
      old.until > now && (old.until > until || !refused.contains(old.refused));
    seat.filters = [...seat.filters.filter(stillCounts), { refused, until }];
  }

  /** Moves free resources to `holder`. */
  grant(holder: FrameworkRole, resources: Resources): void {
    this.#ledger.take(resources);
    this.#changeShares(holder, resources, 'plus');
  }

  /** Makes resources of `holder` free again. */
  recover(holder: FrameworkRole, resources: Resources): void {
    this.#ledger.release(resources);
    this.#changeShares(holder, resources, 'minus');
  }

  /** One cycle. An offer takes every CPU and all the memory that its role may use, so a role gets at most one. */
  allocate(): void {
    this.#prompt?.();
    this.#prompt = undefined;
    this.#context.count('allocations');
    const now = this.#context.clock.now();
    let sharedOffered = Resources.none;
    for (const role of [...this.#roles.values()].sort((a, b) => compareShares(a.share, b.share))) {
      const free = this.#ledger.freeFor(role.share.name);
      if (!isWorthOffering(free)) continue;
      const shared = this.#ledger.sharedFor(role.share.name);
      const chosen = firstEligible(role, free, shared.isEmpty ? shared : shared.minus(sharedOffered), now);
      if (!chosen) continue;
      const { seat, resources } = chosen;
      sharedOffered = sharedOffered.plus(resources.filter(isShared));
      role.share.allocations++;
      seat.share.allocations++;
      this.grant(seat, resources);
      this.#offer(seat, resources);
    }
  }

  standings(): { role: string; dominantShare: number; held: Resources; filters: number }[] {
    const now = this.#context.clock.now();
    return [...this.#roles].map(([role, { share, seats }]) => ({
      role,
      dominantShare: share.dominant,
      held: share.held.resources,
      filters: [...seats.values()].flatMap(({ filters }) => filters).filter(({ until }) => until > now)
        .length,
    }));
  }

  #changeShares(holder: FrameworkRole, resources: Resources, operation: 'plus' | 'minus'): void {
    const seat = this.#seat(holder);
    seat.share.change(resources, operation);
    this.#roles.get(holder.role)?.share.change(resources, operation);
    this.#dropIfIdle(seat);
  }

  #seat({ frameworkId, role: name }: FrameworkRole): Seat {
    const role: Role = this.#roles.get(name) ?? {
      share: new DominantShare(name, this.#capacity, this.#context.settings.weights.get(name)),
      seats: new Map(),
    };
    const seat = role.seats.get(frameworkId) ?? {
      frameworkId,
      role: name,
      share: new DominantShare(frameworkId, this.#capacity),
      connected: false,
      suppressed: false,
      seesGpus: false,
      seesShared: false,
      filters: [],
    };
    this.#roles.set(name, role);
    role.seats.set(frameworkId, seat);
    return seat;
  }

  #dropIfIdle({ frameworkId, role, connected, share }: Seat): void {
    if (connected || !share.held.isEmpty) return;
    const seats = this.#roles.get(role)?.seats;
    seats?.delete(frameworkId);
    if (seats?.size === 0) this.#roles.delete(role);
  }
}

function firstEligible({ seats }: Role, free: Resources, shared: Resources, now: number) {
  const views: Resources[] = [];
  const viewOf = ({ seesGpus, seesShared }: Seat) => {
    const index = 2 * Number(seesGpus) + Number(seesShared);
    views[index] ??= free
      .filter(({ name }) => seesGpus || name !== 'gpus')
      .plus(seesShared ? shared : Resources.none);
    return views[index];
  };
  let first: { seat: Seat; resources: Resources } | undefined;
  for (const seat of seats.values()) {
    if (!seat.connected || seat.suppressed || (first && compareShares(seat.share, first.seat.share) >= 0))
      continue;
    const resources = viewOf(seat);
    if (!seat.filters.some(({ refused, until }) => until > now && refused.contains(resources)))
      first = { seat, resources };
  }
  return first;
}
