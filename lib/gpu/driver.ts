import { messageOf } from '../common/errors.js';
import { isReason } from '../metrics/reasons.js';
import { type NvmlHandle, type NvmlResult, nvmlBinding } from '../native/nvml.js';
import { GpuError } from './reasons.js';
import { type Patience, SharedCall } from './shared-call.js';

/** Without persistence mode, the driver takes seconds to wake each GPU. */
export const START_DEADLINE_MS = 30_000;

export interface GpuIdentity {
  /** NVML's, which follows the PCI bus and can change at a reboot. */
  index: number;
  uuid: string;
  /** The N of /dev/nvidiaN. It need not equal the index. */
  minor?: number;
  /** As nvidia-smi writes it: `00000000:1A:00.0`. */
  pciBusId?: string;
  name?: string;
  migEnabled: boolean;
}

function required<Value>(outcome: NvmlResult<Value>): Value {
  if (isReason(outcome)) throw new GpuError(outcome);
  return outcome;
}

const optional = <Value>(outcome: NvmlResult<Value>) => (isReason(outcome) ? undefined : outcome);

/** NVML, loaded and initialised. */
export class Driver {
  readonly handle: NvmlHandle;
  readonly version: string;
  /** The index of every GPU, those that are lost or closed to us included. */
  readonly indexes: readonly number[];
  readonly #identities = new Map<number, SharedCall<GpuIdentity>>();

  constructor(handle: NvmlHandle, version: string, deviceCount: number) {
    this.handle = handle;
    this.version = version;
    this.indexes = Array.from({ length: deviceCount }, (_, index) => index);
  }

  identify(index: number, patience: Patience): Promise<GpuIdentity> {
    const call =
      this.#identities.get(index) ?? new SharedCall(`identifying GPU ${index}`, () => this.#identify(index));
    this.#identities.set(index, call);
    return call.wait(patience);
  }

  async #identify(index: number): Promise<GpuIdentity> {
    const identity = required(await nvmlBinding().identifyGpu(this.handle, index));
    return {
      index,
      uuid: identity.uuid,
      minor: optional(identity.minor),
      pciBusId: optional(identity.pciBusId),
      name: optional(identity.name),
      migEnabled: required(identity.migEnabled),
    };
  }
}

async function startDriver(path: string): Promise<Driver> {
  const binding = nvmlBinding();
  const handle = await binding.loadNvml(path).catch((cause) => {
    throw new GpuError({ kind: 'nvml-not-loaded', loaderMessage: messageOf(cause) }, cause);
  });
  const started = await binding.startNvml(handle);
  if (isReason(started)) throw new GpuError({ kind: 'nvml-not-started', reason: started });
  return new Driver(handle, started.version, started.deviceCount);
}

const drivers = new Map<string, Driver | SharedCall<Driver>>();

/** Starts NVML once for the process. A start that failed is tried again. Rejects with GPU_UNAVAILABLE. */
export async function openDriver(patience: Patience): Promise<Driver> {
  const path = process.env.ISOMETER_NVML_LIBRARY || 'libnvidia-ml.so.1';
  const known = drivers.get(path);
  if (known instanceof Driver) return known;
  const start =
    known ??
    new SharedCall('starting NVML', async () => {
      const driver = await startDriver(path);
      drivers.set(path, driver);
      return driver;
    });
  drivers.set(path, start);
  return start.wait(patience);
}
