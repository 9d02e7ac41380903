import type { Reason } from '../metrics/reasons.js';
import { loadAddon } from './addon.js';

export type NvmlHandle = { readonly brand: 'NvmlHandle' };

/** A failure is a reason of the kind `nvml`. */
export type Outcome<Value> = Value | Reason;

export interface NativeIdentity {
  readonly uuid: string;
  readonly name: Outcome<string>;
  readonly pciBusId: Outcome<string>;
  readonly minor: Outcome<number>;
  readonly migEnabled: Outcome<boolean>;
}

export type NativeFigure =
  | 'utilizationPercent'
  | 'memoryUsedBytes'
  | 'memoryFreeBytes'
  | 'memoryTotalBytes'
  | 'powerWatts'
  | 'powerLimitWatts'
  | 'energyJoules'
  | 'temperatureCelsius'
  | 'smClockHertz'
  | 'memoryClockHertz'
  | 'throttleMask';

/** Where a process belongs, as our /proc has it. */
export interface Origin {
  /** The process, its parent, and so on up. */
  readonly lineage: readonly number[];
  readonly session: number;
  /** The text of /proc/PID/cgroup. */
  readonly cgroups: string;
}

export interface NativeClient {
  readonly pid: number;
  readonly memoryBytes: number | undefined;
  readonly origin: Origin | undefined;
  /** False unless `checksHolding` was asked for. */
  readonly holdsDevice: boolean;
}

export interface NativeSample {
  readonly pid: number;
  readonly epochMicroseconds: number;
  readonly percent: number;
}

export interface NativeReading {
  readonly figures: Readonly<Record<NativeFigure, Outcome<number>>>;
  readonly clients: Outcome<readonly NativeClient[]>;
  readonly samples: Outcome<readonly NativeSample[]>;
}

/** Any call can hang. None keeps the process alive, and each that enters NVML has a thread to itself. */
interface NvmlBinding {
  /** Rejects with the loader's message. */
  loadNvml(path: string): Promise<NvmlHandle>;
  startNvml(nvml: NvmlHandle): Promise<Outcome<{ version: string; deviceCount: number }>>;
  identifyGpu(nvml: NvmlHandle, index: number): Promise<Outcome<NativeIdentity>>;
  readGpu(
    nvml: NvmlHandle,
    index: number,
    sinceEpochMicroseconds: number,
    checksHolding: boolean,
  ): Promise<Outcome<NativeReading>>;
  /** False if no process of these trees has the driver open. It does not load NVML. */
  treesMayUseGpu(roots: readonly number[]): Promise<boolean>;
}

export const nvmlBinding = () => loadAddon<NvmlBinding>();
