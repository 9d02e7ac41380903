import { existsSync, readlinkSync } from 'node:fs';

/** The kernel gives the first pid namespace this fixed number. */
const HOST_PID_NAMESPACE = 'pid:[4026531836]';

/** What can be known of the driver without loading NVML. */
export interface GpuHost {
  /** Processes reach the driver through /dev/nvidiactl, so one that lacks it open is using no GPU. */
  readonly hasDeviceNodes: boolean;
  /** The driver may name processes by their pids on the host, which are not ours. */
  readonly isInPidNamespace: boolean;
}

function isInPidNamespace(): boolean {
  try {
    return readlinkSync('/proc/self/ns/pid') !== HOST_PID_NAMESPACE;
  } catch {
    return false;
  }
}

/** Nothing if there is no sign of a driver. Finding that out takes one system call. */
export function findGpuHost(): GpuHost | undefined {
  const hasDeviceNodes = existsSync('/proc/driver/nvidia');
  if (!hasDeviceNodes && !process.env.ISOMETER_NVML_LIBRARY) return undefined;
  return { hasDeviceNodes, isInPidNamespace: isInPidNamespace() };
}
