import { messageOf } from '../common/errors.js';
import { isFailure, type NvmlHandle, nvmlBinding, type Outcome } from '../native/nvml.js';
import { describeFailure, gpuUnavailable } from './reasons.js';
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

function required<Value>(outcome: Outcome<Value>, what: string): Value {
  if (isFailure(outcome)) throw gpuUnavailable(`${what}: ${describeFailure(outcome)}`);
  return outcome;
}

const optional = <Value>(outcome: Outcome<Value>) => (isFailure(outcome) ? undefined : outcome);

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
    const what = `GPU ${index}`;
    const identity = required(await nvmlBinding().identifyGpu(this.handle, index), what);
    return {
      index,
      uuid: identity.uuid,
      minor: optional(identity.minor),
      pciBusId: optional(identity.pciBusId),
      name: optional(identity.name),
      migEnabled: required(identity.migEnabled, what),
    };
  }
}

async function startDriver(path: string): Promise<Driver> {
  const binding = nvmlBinding();
  const handle = await binding.loadNvml(path).catch((cause) => {
    throw gpuUnavailable(
      `cannot load NVML (${messageOf(cause)}). Install the NVIDIA driver, ` +
        'or set ISOMETER_NVML_LIBRARY to the path of its libnvidia-ml.so.1.',
      cause,
    );
  });
  const { version, deviceCount } = required(await binding.startNvml(handle), 'cannot start NVML');
  return new Driver(handle, version, deviceCount);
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
