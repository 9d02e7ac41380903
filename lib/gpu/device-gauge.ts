import { isReason, type Reason } from '../metrics/reasons.js';
import { metricsOf } from '../metrics/table.js';
import type { GpuFigure } from './figure.js';
import type { GpuSnapshot } from './snapshot.js';
import { DeviceTotals } from './totals.js';

const NAMES = metricsOf('gpuDevice', ['gpuDevice']).map(({ name }) => name.slice('gpuDevice.'.length));

const allAbsent = (reason: Reason) => Object.fromEntries(NAMES.map((name) => [name, reason]));

/** Follows one whole GPU, named by its index or UUID, through a series of snapshots. */
export class DeviceGauge {
  readonly #wanted: number | string;
  readonly #totals = new DeviceTotals();

  constructor(wanted: number | string) {
    this.#wanted = wanted;
  }

  read(snapshot: GpuSnapshot): Record<string, GpuFigure> {
    if (isReason(snapshot)) return allAbsent(snapshot);
    const state = snapshot.find(({ index, gpu }) => index === this.#wanted || gpu?.uuid === this.#wanted);
    if (!state) return allAbsent({ kind: 'no-such-gpu', gpu: this.#wanted });
    if ('failure' in state) return allAbsent(state.failure);
    this.#totals.add(state);
    return { ...state.levels, energyJoules: this.#totals.joulesSoFar };
  }
}
