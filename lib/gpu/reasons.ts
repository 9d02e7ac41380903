import type { NvmlFailure } from '../native/nvml.js';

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
