import type { Method } from '../metrics/method.js';
import { describeReason, isReason, type Reason } from '../metrics/reasons.js';
import type { Usage } from '../metrics/usage.js';
import type { Client, DeviceState } from './device-reader.js';
import { type Figure, splitFigures, sumFigures } from './figure.js';
import type { Membership } from './membership.js';
import type { Snapshot } from './snapshot.js';
import { Stake } from './stake.js';
import { peakOf } from './totals.js';

export type GpuLevels = Record<'memoryBytes' | 'utilizationPercent', Figure>;

/** One workload's share of a series of snapshots. */
export class GpuAccount {
  readonly #isMember: Membership;
  readonly #stakes = new Map<number, Stake>();
  /** Why its processes on some GPU may have gone unseen in the last snapshot, and in any. */
  #blindSpot: Reason | undefined = { kind: 'gpu-not-read' };
  #pastBlindSpot: Reason | undefined;
  /** The UUIDs of the GPUs whose processes have ever been listed. */
  readonly #listed = new Set<string>();
  /** Set while it holds a GPU that is not among them, without which no sum is whole. */
  #unreadGrant: Reason | undefined;
  #failures: Reason[] = [];
  #peakMemory: Figure | undefined;
  /** The time in which it held or used any GPU. */
  #loadSeconds = 0;

  constructor(isMember: Membership) {
    this.#isMember = isMember;
  }

  get isActive(): boolean {
    return [...this.#stakes.values()].some(({ isActive }) => isActive);
  }

  /** `granted` are the UUIDs of the GPUs that it holds. */
  note(snapshot: Snapshot, granted: readonly string[] = []): void {
    this.#blindSpot = isReason(snapshot) ? snapshot : undefined;
    this.#failures = [];
    const secondsOn = ({ index }: DeviceState) => this.#stakes.get(index)?.loadSeconds ?? 0;
    let longestSpan = 0;
    for (const state of isReason(snapshot) ? [] : snapshot) {
      const before = secondsOn(state);
      this.#noteDevice(state, granted);
      longestSpan = Math.max(longestSpan, secondsOn(state) - before);
    }
    this.#loadSeconds += longestSpan;
    const unread = granted.find((uuid) => !this.#listed.has(uuid));
    this.#unreadGrant = unread ? { kind: 'granted-gpu-silent', gpu: unread } : undefined;
    this.#blindSpot ??= this.#unreadGrant;
    this.#pastBlindSpot = this.#blindSpot ?? this.#pastBlindSpot;
    if (this.#used.length > 0) this.#peakMemory = peakOf(this.#peakMemory, this.#memoryInUse);
  }

  get levels(): GpuLevels {
    return { memoryBytes: this.#level('memoryBytes'), utilizationPercent: this.#level('utilizationPercent') };
  }

  /** As of the last snapshot. */
  usageNow(): Usage {
    return this.#toUsage(this.levels, false);
  }

  /** With peaks, means and energy. Nothing but a reason if it has had nothing to do with a GPU. */
  usageSoFar(): Usage {
    const unseen: Reason = this.#pastBlindSpot ?? this.#blindSpot ?? { kind: 'gpu-not-seen' };
    if (this.#stakes.size === 0) return { unavailable: { gpu: describeReason(unseen) } };
    // Weighted by time, so that GPUs which were used one after the other do not add up.
    const means = this.#used.map(({ meanUtilizationPercent: mean, loadSeconds }) =>
      typeof mean === 'number' ? mean * (loadSeconds / this.#loadSeconds) : mean,
    );
    const totals = {
      peakMemoryBytes: this.#peakMemory ?? unseen,
      meanUtilizationPercent: means.length > 0 ? sumFigures([...means, this.#unreadGrant ?? 0]) : unseen,
    };
    return this.#toUsage({ ...this.levels, ...totals }, true);
  }

  get #used(): Stake[] {
    return [...this.#stakes.values()].filter(({ wasUsed }) => wasUsed);
  }

  /** The 0 of a workload that has left is no peak, where its memory was unknown while it was there. */
  get #memoryInUse(): Figure {
    const level = this.#level('memoryBytes');
    return level === 0 && isReason(this.#peakMemory) ? this.#peakMemory : level;
  }

  #level(name: keyof GpuLevels): Figure {
    const terms = [...this.#stakes.values()].map((stake) => stake.level(name));
    const level = sumFigures([...terms, this.#unreadGrant ?? 0]);
    const isPresent = [...this.#stakes.values()].some(({ isPresent }) => isPresent);
    return isPresent ? level : (this.#blindSpot ?? level);
  }

  #noteDevice(state: DeviceState, granted: readonly string[]): void {
    const clients = 'failure' in state ? state.failure : state.clients;
    const own = this.#ownOf(clients);
    if (isReason(clients)) this.#failures.push(clients);
    else if (state.gpu) this.#listed.add(state.gpu.uuid);
    const isGranted = state.gpu !== undefined && granted.includes(state.gpu.uuid);
    // A workload that was granted GPUs is kept from the others.
    if (isReason(own) && (isGranted || granted.length === 0)) this.#blindSpot ??= own;
    const isInvolved = isGranted || (!isReason(own) && own.length > 0);
    if (state.gpu && isInvolved && !this.#stakes.has(state.index))
      this.#stakes.set(state.index, new Stake(state.gpu));
    this.#stakes.get(state.index)?.note(state, own, isGranted);
  }

  #ownOf(clients: readonly Client[] | Reason): readonly Client[] | Reason {
    if (isReason(clients)) return clients;
    const own = clients.filter(({ origin }) => origin && this.#isMember(origin));
    return own.length === 0 && clients.some(({ origin }) => !origin) ? { kind: 'gpu-unattributed' } : own;
  }

  #toUsage(figures: Readonly<Record<string, Figure>>, hasHistory: boolean): Usage {
    const stakes = [...this.#stakes.values()].sort((left, right) => left.gpu.index - right.gpu.index);
    if (stakes.length === 0 && this.#blindSpot)
      return { unavailable: { gpu: describeReason(this.#blindSpot) } };
    const unavailable: Record<string, string> = {};
    if (this.#failures.length > 0)
      unavailable['gpu.unread'] = this.#failures.map((failure) => describeReason(failure)).join('; ');
    const numbers = splitFigures(figures, 'gpu', unavailable);
    const devices = stakes.map((stake, at) => stake.describe(`gpu.devices.${at}`, unavailable, hasHistory));
    return { gpu: { ...numbers, devices }, method: { gpu: 'nvml' satisfies Method }, unavailable };
  }
}
