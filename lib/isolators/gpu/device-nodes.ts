import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { DeviceRange } from '../../cgroup/limits/devices.js';
import { ignore } from '../../common/promises.js';
import { findGpuHost } from '../../gpu/host.js';
import type { BindMount } from '../../launcher/mounts.js';

/** Every number that a GPU can have, so that one is closed even while NVML cannot see it. */
export const GPU_DEVICES: DeviceRange = { major: 195, minors: 254, otherMinors: [254, 255] };

const CONTROL_NODES = ['nvidiactl', 'nvidia-uvm'];
const MODPROBE_TIMEOUT_MS = 30_000;

/** Without loading NVML, which can take seconds. */
export function seemsToHaveDriver(driverRoot: string): boolean {
  return findGpuHost() !== undefined || existsSync(join(driverRoot, 'dev/nvidiactl'));
}

/** The driver makes these on first use, so they can be missing after a boot. Returns what is wrong, if anything. */
export async function ensureControlNodes(driverRoot: string): Promise<string | undefined> {
  const findMissing = () =>
    CONTROL_NODES.map((name) => join(driverRoot, 'dev', name)).find((path) => !existsSync(path));
  if (!findMissing()) return undefined;
  const { execFile } = await import('node:child_process');
  const modprobe = join(driverRoot, 'usr/bin/nvidia-modprobe');
  await promisify(execFile)(modprobe, ['-u', '-c', '0'], { timeout: MODPROBE_TIMEOUT_MS }).catch(ignore);
  const missing = findMissing();
  return missing && `CUDA needs ${missing}, which does not exist. Make it with: nvidia-modprobe -u -c 0`;
}

/** Those of every GPU, because an update may grant any. A read-only node can still be opened for writing. */
export function nodeMounts(driverRoot: string): BindMount[] {
  const directory = join(driverRoot, 'dev');
  return (existsSync(directory) ? readdirSync(directory) : [])
    .filter((name) => name.startsWith('nvidia'))
    .map((name) => ({ source: join(directory, name), target: `/dev/${name}`, readOnly: true }));
}
