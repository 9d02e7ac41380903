import { hasOwnProc } from '../common/process-identity.js';
import type { GpuDeviceLevels } from '../metrics/gpu-usage.js';
import { isReason, type Reason } from '../metrics/reasons.js';
import { type NativeClient, type NativeReading, nvmlBinding, type ProcessOrigin } from '../native/nvml.js';
import type { Driver, GpuIdentity } from './driver.js';
import { type GpuFigure, sumFigures } from './figure.js';
import type { GpuHost } from './host.js';
import { type Load, ProcessLoads } from './process-loads.js';
import { GpuError, isFault } from './reasons.js';
import { type Patience, SharedCall } from './shared-call.js';

export const READ_DEADLINE_MS = 2000;

/** A process on a GPU. */
export interface Client extends Load {
  readonly pid: number;
  /** Absent if the pid cannot be matched to a process here. */
  readonly origin: ProcessOrigin | undefined;
  readonly memoryBytes: GpuFigure;
}

export interface DeviceReading {
  readonly index: number;
  readonly gpu: GpuIdentity;
  /** On the clock of `performance.now()`. */
  readonly atMs: number;
  readonly levels: Readonly<Record<keyof GpuDeviceLevels, GpuFigure>>;
  /** Since the driver was loaded. */
  readonly energyJoules: GpuFigure;
  readonly throttleMask: GpuFigure;
  /** Or why they cannot be listed. */
  readonly clients: readonly Client[] | Reason;
  /** Something is absent because a call went wrong, and not because the GPU lacks it. */
  readonly hasFault: boolean;
}

export interface DeviceFailure {
  readonly index: number;
  readonly gpu: GpuIdentity | undefined;
  readonly failure: Reason;
}

export type DeviceState = DeviceReading | DeviceFailure;

/** Reads one GPU for everyone in this process, so that a hung one holds a single thread. */
export class DeviceReader {
  readonly #driver: Driver;
  readonly #index: number;
  readonly #doubtsPids: boolean;
  readonly #loads = new ProcessLoads();
  readonly #call: SharedCall<DeviceReading>;
  #gpu: GpuIdentity | undefined;

  constructor(driver: Driver, index: number, host: GpuHost | undefined) {
    this.#driver = driver;
    this.#index = index;
    this.#doubtsPids = host?.hasDeviceNodes === true && host.isInPidNamespace;
    this.#call = new SharedCall('reading it', () => this.#read());
  }

  async read(patience: Patience): Promise<DeviceState> {
    try {
      return await this.#call.wait(patience);
    } catch (error) {
      const index = this.#index;
      return { index, gpu: this.#gpu, failure: { kind: 'on-gpu', index, reason: GpuError.reasonOf(error) } };
    }
  }

  async #read(): Promise<DeviceReading> {
    const index = this.#index;
    this.#gpu ??= await this.#driver.identify(index, { deadlineMs: READ_DEADLINE_MS, background: true });
    const atMs = performance.now();
    const since = this.#loads.since(Date.now());
    const reading = await nvmlBinding().readGpu(this.#driver.handle, index, since, this.#doubtsPids);
    if (isReason(reading)) throw new GpuError(reading);
    // There is no telling when in that time each figure was taken.
    if (performance.now() - atMs > READ_DEADLINE_MS)
      throw new GpuError({ kind: 'gpu-slow', what: 'reading it', deadlineMs: READ_DEADLINE_MS });

    const { energyJoules, throttleMask, ...levels } = reading.figures;
    const outcomes = [...Object.values(reading.figures), reading.clients, reading.samples];
    const clients = this.#clientsOf(reading, atMs, since);
    const unattributed = isReason(clients)
      ? [clients]
      : clients.filter(({ origin }) => !origin).map(({ memoryBytes }) => memoryBytes);
    return {
      index,
      gpu: this.#gpu,
      atMs,
      levels: { ...levels, unattributedMemoryBytes: sumFigures(unattributed) },
      energyJoules,
      throttleMask,
      clients,
      hasFault: outcomes.some((outcome) => isReason(outcome) && isFault(outcome)),
    };
  }

  #clientsOf({ clients, samples }: NativeReading, atMs: number, since: number): Client[] | Reason {
    if (isReason(clients)) return { kind: 'on-gpu', index: this.#index, reason: clients };
    if (isReason(samples)) {
      const load = { utilizationPercent: samples, isSettled: false };
      return clients.map((client) => this.#toClient(client, load));
    }
    const pids = clients.map(({ pid }) => pid);
    this.#loads.update(pids, samples, atMs, { since, epochMs: Date.now() });
    return clients.map((client) => this.#toClient(client, this.#loads.of(client.pid)));
  }

  #toClient({ pid, origin, holdsDevice, memoryBytes }: NativeClient, load: Load): Client {
    return {
      pid,
      // A pid of the host can be some other process's pid here.
      origin: (this.#doubtsPids && !holdsDevice) || !hasOwnProc() ? undefined : origin,
      memoryBytes: memoryBytes ?? { kind: 'gpu-memory-unknown' },
      ...load,
    };
  }
}
