import type { GpuDeviceUsage } from '../metrics/gpu-usage.js';
import { isReason, type Reason } from '../metrics/reasons.js';
import type { Client, DeviceReading, DeviceState } from './device-reader.js';
import type { GpuIdentity } from './driver.js';
import { type GpuFigure, splitFigures, sumFigures } from './figure.js';
import { throttleReasonsOf } from './reasons.js';
import { DeviceTotals, Mean, TOO_SHORT } from './totals.js';

/** One workload's use of one GPU. Time counts while it holds the GPU or has a process on it. */
export class DeviceAccount {
  readonly gpu: GpuIdentity;
  readonly #totals = new DeviceTotals();
  readonly #load = new Mean();
  /** Its processes that the driver has had no time to sample. They may have been busy. */
  readonly #unsettled = new Set<number>();
  #state: DeviceState | undefined;
  #own: readonly Client[] | Reason = [];
  #isActive = false;
  #wasUsed = false;
  #isShared = false;
  #doubt = TOO_SHORT;

  constructor(gpu: GpuIdentity) {
    this.gpu = gpu;
  }

  /** It held the GPU, or had a process on it, when that could last be told. */
  get isActive(): boolean {
    return this.#isActive;
  }

  /** It had a process on the GPU in the last reading. */
  get isPresent(): boolean {
    return !isReason(this.#own) && this.#own.length > 0;
  }

  get wasUsed(): boolean {
    return this.#wasUsed;
  }

  /** `own` are the workload's processes on the GPU, or why they are not known. */
  note(state: DeviceState, own: readonly Client[] | Reason, isGranted: boolean): void {
    const wasActive = this.#isActive;
    this.#state = state;
    this.#own = own;
    const isUnread = 'failure' in state || isReason(state.clients);
    this.#isActive = isGranted || (isUnread ? wasActive : this.isPresent);
    if ('failure' in state || !(wasActive || this.#isActive)) return;
    const seconds = this.#totals.add(state);
    if (!this.#isActive) this.#totals.pause();
    if (!isReason(own)) this.#noteClients(state, own, seconds);
  }

  level(name: 'memoryBytes' | 'utilizationPercent'): GpuFigure {
    if (isReason(this.#own)) return this.#isActive ? this.#own : 0;
    return sumFigures(this.#own.map((client) => client[name]));
  }

  /** The time that `meanUtilizationPercent` covers. */
  get loadSeconds(): number {
    return this.#load.seconds;
  }

  get meanUtilizationPercent(): GpuFigure {
    const mean = this.#load.value;
    const isDoubtful = this.#unsettled.size > 0 && (mean === 0 || isReason(mean));
    return isDoubtful ? this.#doubt : mean;
  }

  /** `hasHistory` adds the figures that cover time. */
  describe(path: string, unavailable: Record<string, string>, hasHistory: boolean): GpuDeviceUsage {
    const { index, uuid, name, migEnabled } = this.gpu;
    return {
      index,
      uuid,
      name,
      migEnabled,
      shared: this.#isShared,
      ...(hasHistory && splitFigures(this.#totals.figures, path, unavailable)),
      ...this.#levels(path, unavailable),
    };
  }

  #levels(path: string, unavailable: Record<string, string>): Partial<GpuDeviceUsage> {
    const state = this.#state;
    if (!state || !this.#isActive || 'failure' in state) return {};
    const mask = splitFigures({ throttleReasons: state.throttleMask }, path, unavailable).throttleReasons;
    return {
      ...splitFigures(state.levels, path, unavailable),
      ...(mask !== undefined && { throttleReasons: throttleReasonsOf(mask) }),
    };
  }

  #noteClients({ clients }: DeviceReading, own: readonly Client[], seconds: number): void {
    this.#wasUsed ||= this.isPresent;
    this.#isShared ||= !isReason(clients) && clients.filter(({ origin }) => origin).length > own.length;
    const level = this.level('utilizationPercent');
    const isSettled = own.every((client) => client.isSettled);
    if (isReason(level)) this.#doubt = level;
    // The reading in which it is found gone says nothing of how much of that span it was there for.
    if (this.#isActive && (level !== 0 || isSettled)) this.#load.add(level, seconds);
    for (const client of own) {
      if (client.isSettled) this.#unsettled.delete(client.pid);
      else this.#unsettled.add(client.pid);
    }
  }
}
