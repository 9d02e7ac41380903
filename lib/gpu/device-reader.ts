import { messageOf } from '../common/errors.js';
import type { GpuDeviceLevels } from '../metrics/gpu-usage.js';
import {
  isFailure,
  type NativeClient,
  type NativeReading,
  nvmlBinding,
  type Origin,
} from '../native/nvml.js';
import type { Driver, GpuIdentity } from './driver.js';
import { type Figure, sumFigures, toFigure } from './figure.js';
import type { GpuHost } from './host.js';
import { type Load, ProcessLoads } from './process-loads.js';
import { describeFailure, gpuUnavailable, isFault } from './reasons.js';
import { type Patience, SharedCall } from './shared-call.js';

export const READ_DEADLINE_MS = 2000;

/** A process on a GPU. */
export interface Client extends Load {
  readonly pid: number;
  /** Absent if the pid cannot be matched to a process here. */
  readonly origin: Origin | undefined;
  readonly memoryBytes: Figure;
}

export interface DeviceReading {
  readonly index: number;
  readonly gpu: GpuIdentity;
  /** On the clock of `performance.now()`. */
  readonly atMs: number;
  readonly levels: Readonly<Record<keyof GpuDeviceLevels, Figure>>;
  /** Since the driver was loaded. */
  readonly energyJoules: Figure;
  readonly throttleMask: Figure;
  /** Or why they cannot be listed. */
  readonly clients: readonly Client[] | string;
  /** Something is absent because a call went wrong, and not because the GPU lacks it. */
  readonly hasFault: boolean;
}

export interface DeviceFailure {
  readonly index: number;
  readonly gpu: GpuIdentity | undefined;
  readonly failure: string;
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
      const failure = messageOf(error).replace(/^(GPU \d+: )?/, `GPU ${this.#index}: `);
      return { index: this.#index, gpu: this.#gpu, failure };
    }
  }

  async #read(): Promise<DeviceReading> {
    const index = this.#index;
    this.#gpu ??= await this.#driver.identify(index, { deadlineMs: READ_DEADLINE_MS, background: true });
    const atMs = performance.now();
    const since = this.#loads.since(Date.now());
    const reading = await nvmlBinding().readGpu(this.#driver.handle, index, since, this.#doubtsPids);
    if (isFailure(reading)) throw gpuUnavailable(describeFailure(reading));
    // There is no telling when in that time each figure was taken.
    if (performance.now() - atMs > READ_DEADLINE_MS)
      throw gpuUnavailable(`reading it took over ${READ_DEADLINE_MS} ms`);

    const { figures } = reading;
    const outcomes = [...Object.values(figures), reading.clients, reading.samples];
    const clients = this.#clientsOf(reading, atMs, since);
    const unattributed =
      typeof clients === 'string'
        ? [clients]
        : clients.filter(({ origin }) => !origin).map(({ memoryBytes }) => memoryBytes);
    return {
      index,
      gpu: this.#gpu,
      atMs,
      levels: {
        utilizationPercent: toFigure(figures.utilizationPercent),
        memoryUsedBytes: toFigure(figures.memoryUsedBytes),
        memoryFreeBytes: toFigure(figures.memoryFreeBytes),
        memoryTotalBytes: toFigure(figures.memoryTotalBytes),
        unattributedMemoryBytes: sumFigures(unattributed),
        powerWatts: toFigure(figures.powerWatts),
        powerLimitWatts: toFigure(figures.powerLimitWatts),
        temperatureCelsius: toFigure(figures.temperatureCelsius),
        smClockHertz: toFigure(figures.smClockHertz),
        memoryClockHertz: toFigure(figures.memoryClockHertz),
      },
      energyJoules: toFigure(figures.energyJoules),
      throttleMask: toFigure(figures.throttleMask),
      clients,
      hasFault: outcomes.some((outcome) => isFailure(outcome) && isFault(outcome)),
    };
  }

  #clientsOf({ clients, samples }: NativeReading, atMs: number, since: number): Client[] | string {
    if (isFailure(clients)) return `GPU ${this.#index}: ${describeFailure(clients)}`;
    if (isFailure(samples)) {
      const load = { utilizationPercent: describeFailure(samples), isSettled: false };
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
      origin: this.#doubtsPids && !holdsDevice ? undefined : origin,
      memoryBytes: memoryBytes ?? "the driver does not know the process's memory",
      ...load,
    };
  }
}
