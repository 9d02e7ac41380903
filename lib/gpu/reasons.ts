import { IsometerError } from '../common/errors.js';
import type { NvmlFailure } from '../native/nvml.js';

export const gpuUnavailable = (message: string, cause?: unknown) =>
  new IsometerError('GPU_UNAVAILABLE', message, { cause });

const RESET = 'Reset it with `nvidia-smi --gpu-reset`, or reboot.';

/** By NVML's return code: the cause, and the fix where there is one. */
const REASONS: Readonly<Record<number, readonly [cause: string, fix?: string]>> = {
  3: ['this GPU does not support it'],
  4: ['this user is not allowed to read it', 'Run as root, or allow access to /dev/nvidia*.'],
  7: ['its list kept outgrowing the buffer'],
  9: ['the NVIDIA driver is not loaded', 'Install it, or load it with `modprobe nvidia`.'],
  10: ['the driver timed out'],
  13: ['the NVML library lacks this function', 'Install a newer NVIDIA driver.'],
  15: ['the GPU is lost', RESET],
  16: ['the GPU needs a reset', RESET],
  17: ['the operating system blocks access to it', 'Give this container the /dev/nvidia* devices.'],
  18: [
    'the NVML library and the loaded driver differ in version',
    'Reload the kernel module, or reboot, to finish the upgrade.',
  ],
  999: ['the driver gave an unknown error', 'See `dmesg`, and check that /dev/nvidiactl can be opened.'],
};

export function describeFailure({ call, nvmlCode }: NvmlFailure): string {
  const [cause, fix] = REASONS[nvmlCode] ?? ['the driver refused'];
  return `${cause} (${call} returned ${nvmlCode})${fix ? `. ${fix}` : ''}`;
}

/** Not supported, not allowed, and not in this library: these never change. */
const LASTING_CODES = [3, 4, 13];

/** Whether something went wrong, as opposed to a figure that this machine never gives. */
export const isFault = ({ nvmlCode }: NvmlFailure) => !LASTING_CODES.includes(nvmlCode);

/** By bit, as nvidia-smi names them. */
const THROTTLE_REASONS = [
  'gpu_idle',
  'applications_clocks_setting',
  'sw_power_cap',
  'hw_slowdown',
  'sync_boost',
  'sw_thermal_slowdown',
  'hw_thermal_slowdown',
  'hw_power_brake_slowdown',
  'display_clock_setting',
];

export function throttleReasonsOf(mask: number): string[] {
  const bits = [...mask.toString(2)].reverse();
  return bits.flatMap((isSet, bit) => (isSet === '1' ? [THROTTLE_REASONS[bit] ?? `bit_${bit}`] : []));
}

export const NOT_SEEN = 'none of its processes was seen on a GPU, though brief use can fall between samples';
export const NOT_READ_YET = 'the GPUs have not been read yet';
