import type { Reason } from '../metrics/reasons.js';
import { loadAddon } from './addon.js';

export type NvmlHandle = { readonly brand: 'NvmlHandle' };

/** A failure is a reason of the kind `nvml`. */
export type NvmlResult<Value> = Value | Reason;

export interface NativeIdentity {
  readonly uuid: string;
  readonly name: NvmlResult<string>;
  readonly pciBusId: NvmlResult<string>;
  readonly minor: NvmlResult<number>;
  readonly migEnabled: NvmlResult<boolean>;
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
export interface ProcessOrigin {
  /** The process, its parent, and so on up. */
  readonly lineage: readonly number[];
  readonly session: number;
  /** The text of /proc/PID/cgroup. */
  readonly cgroups: string;
}

export interface NativeClient {
  readonly pid: number;
  readonly memoryBytes: number | undefined;
  readonly origin: ProcessOrigin | undefined;
  /** False unless `checksHolding` was asked for. */
  readonly holdsDevice: boolean;
}

export interface NativeSample {
  readonly pid: number;
  readonly epochMicroseconds: number;
  readonly percent: number;
}

export interface NativeReading {
  readonly figures: Readonly<Record<NativeFigure, NvmlResult<number>>>;
  readonly clients: NvmlResult<readonly NativeClient[]>;
  readonly samples: NvmlResult<readonly NativeSample[]>;
}

/** Any call can hang. None keeps the process alive, and each that enters NVML has a thread to itself. */
interface NvmlBinding {
  /** Rejects with the loader's message. */
  loadNvml(path: string): Promise<NvmlHandle>;
  startNvml(nvml: NvmlHandle): Promise<NvmlResult<{ version: string; deviceCount: number }>>;
  identifyGpu(nvml: NvmlHandle, index: number): Promise<NvmlResult<NativeIdentity>>;
  readGpu(
    nvml: NvmlHandle,
    index: number,
    sinceEpochMicroseconds: number,
    checksHolding: boolean,
  ): Promise<NvmlResult<NativeReading>>;
  /** False if no process of these trees has the driver open. It does not load NVML. */
  treesMayUseGpu(roots: readonly number[]): Promise<boolean>;
}

export const nvmlBinding = () => loadAddon<NvmlBinding>();
