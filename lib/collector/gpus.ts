import { ignore } from '../common/promises.js';
import { GpuAccount } from '../gpu/account.js';
import type { DeviceState } from '../gpu/device-reader.js';
import type { GpuIdentity } from '../gpu/driver.js';
import type { GpuFigure } from '../gpu/figure.js';
import { findGpuHost } from '../gpu/host.js';
import { driverVersion } from '../gpu/inventory.js';
import { type GpuSnapshot, takeSnapshot } from '../gpu/snapshot.js';
import { isReason } from '../metrics/reasons.js';
import { membershipOf } from '../sampling/gpu-feed.js';
import type { LiveWorkload } from './registry.js';
import { noValues, slotOf, TABLE, type Values } from './values.js';

/** A scrape waits no longer than this for the driver. */
const DEADLINE_MS = 1000;
const GPU_MEMORY = slotOf('gpu.memoryBytes');
const GPU_LOAD = slotOf('gpu.utilizationPercent');

/** One whole GPU at one scrape. */
export interface GpuReport {
  readonly index: number;
  /** Absent for one that has never answered. */
  readonly gpu: GpuIdentity | undefined;
  readonly driverVersion: string | undefined;
  readonly values: Values;
  /** Scrapes so far at which it, or a figure that it should have, could not be read. */
  readonly failures: number;
}

const numberOf = (figure: GpuFigure | undefined) => (typeof figure === 'number' ? figure : Number.NaN);

function valuesOf(state: DeviceState): Values {
  if ('failure' in state) return noValues();
  const figures: Record<string, GpuFigure> = { ...state.levels, energyJoules: state.energyJoules };
  return Float64Array.from(TABLE, ({ name, part }) =>
    numberOf(part === 'gpuDevice' ? figures[name.slice(part.length + 1)] : undefined),
  );
}

/** Reads the GPUs at each scrape: whole, and each workload's own share. Without a driver it costs one stat. */
export class Gpus {
  readonly #isWanted: (state: DeviceState) => boolean;
  readonly #accounts = new WeakMap<LiveWorkload, GpuAccount>();
  readonly #seenOnGpu = new WeakSet<LiveWorkload>();
  readonly #failures = new Map<number, number>();
  #driverVersion: string | undefined;

  /** `wanted` are the indexes and UUIDs of the GPUs to report whole. */
  constructor(wanted: 'all' | readonly (number | string)[]) {
    this.#isWanted = ({ index, gpu }) =>
      wanted === 'all' || wanted.some((one) => one === index || one === gpu?.uuid);
  }

  async read(): Promise<GpuSnapshot | undefined> {
    if (!findGpuHost()) return undefined;
    const snapshot = await takeSnapshot({ deadlineMs: DEADLINE_MS });
    if (!isReason(snapshot)) this.#driverVersion ??= await driverVersion().catch(ignore);
    return snapshot;
  }

  report(snapshot: GpuSnapshot | undefined): GpuReport[] {
    if (!snapshot || isReason(snapshot)) return [];
    return snapshot.filter(this.#isWanted).map((state) => {
      const { index, gpu } = state;
      const failures = (this.#failures.get(index) ?? 0) + ('failure' in state || state.hasFault ? 1 : 0);
      this.#failures.set(index, failures);
      return { index, gpu, driverVersion: this.#driverVersion, values: valuesOf(state), failures };
    });
  }

  /** A workload gets series of its own once it has been seen on a GPU. */
  attribute(snapshot: GpuSnapshot, live: LiveWorkload): void {
    let account = this.#accounts.get(live);
    if (!account) {
      const isOnGpu = membershipOf(live.reader.subject);
      if (!isOnGpu) return;
      account = new GpuAccount(isOnGpu);
      this.#accounts.set(live, account);
    }
    account.note(snapshot);
    if (account.isActive) this.#seenOnGpu.add(live);
    if (!this.#seenOnGpu.has(live)) return;
    const { memoryBytes, utilizationPercent } = account.levels;
    live.workload.values[GPU_MEMORY] = numberOf(memoryBytes);
    live.workload.values[GPU_LOAD] = numberOf(utilizationPercent);
  }
}
