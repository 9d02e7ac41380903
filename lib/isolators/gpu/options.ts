import { resolve } from 'node:path';
import { invalidArgument } from '../../common/errors.js';
import { checkOptionNames } from '../../common/options.js';
import { parseGpuCount } from '../../resources/limits.js';

/** Which GPUs are handed out, and how. docs/gpus.md explains each. */
export interface GpuOptions {
  /** How many of the machine's GPUs to hand out. All of them by default. Unless it is 0, give `devices` too. */
  count?: number | string;
  /** Their indices, as nvidia-smi shows them. */
  devices?: readonly number[];
  /** Where access cannot be enforced, allocate by CUDA_VISIBLE_DEVICES alone instead of refusing. */
  allowUnenforced?: boolean;
  /** Holds the driver's `dev`, `etc/ld.so.cache` and `usr/bin`. Default: ISOMETER_GPU_DRIVER_ROOT, or `/`. */
  driverRoot?: string;
  /** All who share the GPUs must use the same. Default: ISOMETER_GPU_LOCK_DIR, or /run/lock/isometer-gpus. */
  lockDir?: string;
}

export interface GpuSettings {
  /** Absent for all of them. */
  readonly indices?: readonly number[];
  readonly allowUnenforced: boolean;
  readonly driverRoot: string;
  readonly lockDir: string;
}

const OPTIONS = ['count', 'devices', 'allowUnenforced', 'driverRoot', 'lockDir'];

function faultOf(count: number | undefined, devices: GpuOptions['devices']): string | undefined {
  if (devices === undefined) return count ? 'count needs devices, the indices of those GPUs' : undefined;
  if (!Array.isArray(devices) || !devices.every((index) => Number.isInteger(index) && index >= 0))
    return 'devices must be a list of indices, as in [0, 2]';
  if (!count) return 'devices needs a count above 0';
  if (new Set(devices).size !== devices.length) return 'devices names a GPU twice';
  return devices.length === count ? undefined : `count is ${count}, but devices lists ${devices.length}`;
}

function parsePath(path: unknown, name: string): string {
  if (typeof path === 'string' && /^[^\0]+$/.test(path)) return resolve(path);
  throw invalidArgument(`gpu: ${name} must be the path of a directory.`);
}

export function parseGpuOptions(options: GpuOptions = {}): GpuSettings {
  checkOptionNames(options, OPTIONS, 'the gpu options');
  const {
    devices,
    allowUnenforced = false,
    driverRoot = process.env.ISOMETER_GPU_DRIVER_ROOT || '/',
    lockDir = process.env.ISOMETER_GPU_LOCK_DIR || '/run/lock/isometer-gpus',
  } = options;
  const count = options.count === undefined ? undefined : parseGpuCount(options.count, 'gpu: count');
  const fault = faultOf(count, devices);
  if (fault) throw invalidArgument(`gpu: ${fault}.`);
  if (typeof allowUnenforced !== 'boolean')
    throw invalidArgument('gpu: allowUnenforced must be true or false.');
  return {
    indices: count === undefined ? undefined : [...(devices ?? [])],
    allowUnenforced,
    driverRoot: parsePath(driverRoot, 'driverRoot'),
    lockDir: parsePath(lockDir, 'lockDir'),
  };
}
