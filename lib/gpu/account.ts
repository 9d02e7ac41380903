import type { Method } from '../metrics/method.js';
import { describeReason, isReason, type Reason } from '../metrics/reasons.js';
import type { Usage } from '../metrics/usage.js';
import { DeviceAccount } from './device-account.js';
import type { Client, DeviceState } from './device-reader.js';
import { type GpuFigure, splitFigures, sumFigures } from './figure.js';
import type { Membership } from './membership.js';
import type { GpuSnapshot } from './snapshot.js';
import { peakOf } from './totals.js';

export type GpuLevels = Record<'memoryBytes' | 'utilizationPercent', GpuFigure>;

/** One workload's share of a series of snapshots. */
export class GpuAccount {
  readonly #isMember: Membership;
  readonly #devices = new Map<number, DeviceAccount>();
  /** Why its processes on some GPU may have gone unseen in the last snapshot, and in any. */
  #whyUnseen: Reason | undefined = { kind: 'gpu-not-read' };
  #whyEverUnseen: Reason | undefined;
  /** The UUIDs of the GPUs whose processes have ever been listed. */
  readonly #listed = new Set<string>();
  /** Set while it holds a GPU that is not among them, without which no sum is whole. */
  #unreadGrant: Reason | undefined;
  #failures: Reason[] = [];
  #peakMemory: GpuFigure | undefined;
  /** The time in which it held or used any GPU. */
  #loadSeconds = 0;

  constructor(isMember: Membership) {
    this.#isMember = isMember;
  }

  get isActive(): boolean {
    return [...this.#devices.values()].some(({ isActive }) => isActive);
  }

  /** `granted` are the UUIDs of the GPUs that it holds. */
  note(snapshot: GpuSnapshot, granted: readonly string[] = []): void {
    this.#whyUnseen = isReason(snapshot) ? snapshot : undefined;
    this.#failures = [];
    const secondsOn = ({ index }: DeviceState) => this.#devices.get(index)?.loadSeconds ?? 0;
    let longestSpan = 0;
    for (const state of isReason(snapshot) ? [] : snapshot) {
      const before = secondsOn(state);
      this.#noteDevice(state, granted);
      longestSpan = Math.max(longestSpan, secondsOn(state) - before);
    }
    this.#loadSeconds += longestSpan;
    const unread = granted.find((uuid) => !this.#listed.has(uuid));
    this.#unreadGrant = unread ? { kind: 'granted-gpu-silent', gpu: unread } : undefined;
    this.#whyUnseen ??= this.#unreadGrant;
    this.#whyEverUnseen = this.#whyUnseen ?? this.#whyEverUnseen;
    if (this.#used.length > 0) this.#peakMemory = peakOf(this.#peakMemory, this.#memoryInUse);
  }

  get levels(): GpuLevels {
    return { memoryBytes: this.#level('memoryBytes'), utilizationPercent: this.#level('utilizationPercent') };
  }

  /** As of the last snapshot. */
  usageNow(): Usage {
    return this.#toUsage(this.levels, false);
  }

  /** With peaks, means and energy. If it never held or used a GPU, there is only a reason. */
  usageSoFar(): Usage {
    const unseen: Reason = this.#whyEverUnseen ?? this.#whyUnseen ?? { kind: 'gpu-not-seen' };
    if (this.#devices.size === 0) return { unavailable: { gpu: describeReason(unseen) } };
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

  get #used(): DeviceAccount[] {
    return [...this.#devices.values()].filter(({ wasUsed }) => wasUsed);
  }

  /** The 0 of a workload that has left is no peak, where its memory was unknown while it was there. */
  get #memoryInUse(): GpuFigure {
    const level = this.#level('memoryBytes');
    return level === 0 && isReason(this.#peakMemory) ? this.#peakMemory : level;
  }

  #level(name: keyof GpuLevels): GpuFigure {
    const terms = [...this.#devices.values()].map((device) => device.level(name));
    const level = sumFigures([...terms, this.#unreadGrant ?? 0]);
    const isPresent = [...this.#devices.values()].some(({ isPresent }) => isPresent);
    return isPresent ? level : (this.#whyUnseen ?? level);
  }

  #noteDevice(state: DeviceState, granted: readonly string[]): void {
    const clients = 'failure' in state ? state.failure : state.clients;
    const own = this.#ownOf(clients);
    if (isReason(clients)) this.#failures.push(clients);
    else if (state.gpu) this.#listed.add(state.gpu.uuid);
    const isGranted = state.gpu !== undefined && granted.includes(state.gpu.uuid);
    // A workload that was granted GPUs is kept from the others.
    if (isReason(own) && (isGranted || granted.length === 0)) this.#whyUnseen ??= own;
    const isInvolved = isGranted || (!isReason(own) && own.length > 0);
    if (state.gpu && isInvolved && !this.#devices.has(state.index))
      this.#devices.set(state.index, new DeviceAccount(state.gpu));
    this.#devices.get(state.index)?.note(state, own, isGranted);
  }

  #ownOf(clients: readonly Client[] | Reason): readonly Client[] | Reason {
    if (isReason(clients)) return clients;
    const own = clients.filter(({ origin }) => origin && this.#isMember(origin));
    return own.length === 0 && clients.some(({ origin }) => !origin) ? { kind: 'gpu-unattributed' } : own;
  }

  #toUsage(figures: Readonly<Record<string, GpuFigure>>, hasHistory: boolean): Usage {
    const accounts = [...this.#devices.values()].sort((left, right) => left.gpu.index - right.gpu.index);
    if (accounts.length === 0 && this.#whyUnseen)
      return { unavailable: { gpu: describeReason(this.#whyUnseen) } };
    const unavailable: Record<string, string> = {};
    if (this.#failures.length > 0)
      unavailable['gpu.unread'] = this.#failures.map((failure) => describeReason(failure)).join('; ');
    const numbers = splitFigures(figures, 'gpu', unavailable);
    const devices = accounts.map((device, at) =>
      device.describe(`gpu.devices.${at}`, unavailable, hasHistory),
    );
    return { gpu: { ...numbers, devices }, method: { gpu: 'nvml' satisfies Method }, unavailable };
  }
}
