import { isReason, type Reason } from '../metrics/reasons.js';
import type { DeviceReading } from './device-reader.js';
import type { GpuFigure } from './figure.js';

/** The driver's utilisation looks back up to 1 s. A level is not stretched over a longer gap than that. */
const LONGEST_PERIOD_SECONDS = 1;
/** The energy counter moves in steps of up to 100 ms. */
const SHORTEST_ENERGY_SECONDS = 0.2;
const LONGEST_POWER_GAP_SECONDS = 5;

export const TOO_SHORT: Reason = { kind: 'gpu-too-short' };

/** A mean over time. Unknown levels are left out of it. */
export class Mean {
  #area = 0;
  #seconds = 0;
  #reason = TOO_SHORT;

  add(level: GpuFigure, seconds: number): void {
    if (isReason(level)) {
      this.#reason = level;
      return;
    }
    const weight = Math.min(seconds, LONGEST_PERIOD_SECONDS);
    this.#area += level * weight;
    this.#seconds += weight;
  }

  get seconds(): number {
    return this.#seconds;
  }

  get value(): GpuFigure {
    return this.#seconds > 0 ? this.#area / this.#seconds : this.#reason;
  }
}

export function peakOf(peak: GpuFigure | undefined, level: GpuFigure): GpuFigure {
  if (typeof peak !== 'number') return level;
  return typeof level === 'number' ? Math.max(peak, level) : peak;
}

function joulesBetween(before: DeviceReading, after: DeviceReading, seconds: number): GpuFigure {
  const [from, to] = [before.energyJoules, after.energyJoules];
  // The counter starts again when the driver is reloaded, and GPUs before Volta have none.
  if (typeof from === 'number' && typeof to === 'number' && to >= from) return to - from;
  const [first, last] = [before.levels.powerWatts, after.levels.powerWatts];
  if (isReason(first)) return first;
  if (isReason(last)) return last;
  if (seconds > LONGEST_POWER_GAP_SECONDS) return { kind: 'gpu-power-gap' };
  return ((first + last) / 2) * seconds;
}

/** What one whole GPU did over a series of readings. */
export class DeviceTotals {
  readonly #utilization = new Mean();
  #previous: DeviceReading | undefined;
  #seconds = 0;
  #joules = 0;
  /** Why the last span's energy is unknown. A later reading may yet make up for it. */
  #energyGap: Reason | undefined;
  #energyFrom: DeviceReading | undefined;
  #hasLostEnergy = false;
  #peakMemory: GpuFigure | undefined;

  /** Returns the seconds that the reading adds. */
  add(reading: DeviceReading): number {
    // Two callers can hand over the same reading, or hand readings over out of order.
    if (this.#previous && reading.atMs <= this.#previous.atMs) return 0;
    const seconds = this.#previous ? (reading.atMs - this.#previous.atMs) / 1000 : 0;
    this.#previous = reading;
    this.#seconds += seconds;
    this.#utilization.add(reading.levels.utilizationPercent, seconds);
    this.#peakMemory = peakOf(this.#peakMemory, reading.levels.memoryUsedBytes);
    if (!this.#hasLostEnergy) this.#addEnergy(reading);
    return seconds;
  }

  /** The time until the next reading does not count. */
  pause(): void {
    this.#hasLostEnergy ||= this.#energyGap !== undefined;
    this.#previous = this.#energyFrom = undefined;
  }

  /** However short the time. */
  get joulesSoFar(): GpuFigure {
    return this.#energyGap ?? this.#joules;
  }

  get figures() {
    const seconds = this.#seconds;
    const mean = this.#utilization.value;
    const hasEnergy = seconds >= SHORTEST_ENERGY_SECONDS && this.#joules > 0;
    return {
      measuredSeconds: seconds,
      energyJoules: this.#energyGap ?? (hasEnergy ? this.#joules : TOO_SHORT),
      meanUtilizationPercent: isReason(mean) || seconds >= LONGEST_PERIOD_SECONDS ? mean : TOO_SHORT,
      peakMemoryUsedBytes: this.#peakMemory ?? TOO_SHORT,
    };
  }

  #addEnergy(reading: DeviceReading): void {
    const from = this.#energyFrom ?? reading;
    const joules = joulesBetween(from, reading, (reading.atMs - from.atMs) / 1000);
    this.#energyGap = isReason(joules) ? joules : undefined;
    this.#energyFrom = isReason(joules) ? from : reading;
    if (typeof joules === 'number') this.#joules += joules;
  }
}
