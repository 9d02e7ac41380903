import { statfs } from 'node:fs/promises';
import { availableParallelism, totalmem } from 'node:os';
import { dirname, posix, resolve } from 'node:path';
import { type EffectiveLimits, limitReader } from '../cgroup/effective-limits.js';
import { currentLayout } from '../cgroup/layout.js';
import { absentIfMissing, asIsometerError, invalidArgument } from '../common/errors.js';
import { readResources } from './input.js';
import { BYTES_PER_MB, type Resource } from './resource.js';
import { Resources, type ResourcesInput } from './resources.js';

/** What this process may use of the machine. */
export interface HostCapacity extends EffectiveLimits {
  readonly diskBytes: number;
  readonly gpus: number;
}

const GB = 1024;

/** Leaves `spare` MB to the system, or half where there is less than twice that. */
function leaving(spare: number, bytes: number): number {
  const megabytes = Math.floor(bytes / BYTES_PER_MB);
  return megabytes >= 2 * spare ? megabytes - spare : Math.floor(megabytes / 2);
}

/** On cgroup v1 each hierarchy can have us at a different path. */
export function ownLimits(layout = currentLayout()): EffectiveLimits {
  const limits = layout.map((hierarchy) => {
    const { root, mount, own } = hierarchy;
    return limitReader([hierarchy])(posix.resolve(root, posix.relative(mount, own)));
  });
  return {
    cpus: Math.min(availableParallelism(), ...limits.map(({ cpus }) => cpus)),
    memoryBytes: Math.min(totalmem(), ...limits.map(({ memoryBytes }) => memoryBytes)),
  };
}

/** The directory need not exist yet. */
async function sizeOfFileSystem(path: string): Promise<number> {
  const found = await statfs(path).catch(absentIfMissing);
  return found ? found.blocks * found.bsize : sizeOfFileSystem(dirname(path));
}

/** The entries of a host's configuration, with the explicit zeros that turn detection off. */
export function readHostResources(given: ResourcesInput = []): Resource[] {
  const entries = given instanceof Resources ? given.toJSON() : readResources(given);
  const made = entries.find(
    (each) => each.volume || each.allocationRole || each.reservation?.type === 'dynamic',
  );
  if (!made) return entries;
  throw invalidArgument(
    `resources: a host's ${Resources.of([made])} cannot be a volume, allocated or dynamically reserved. Give plain amounts or static reservations.`,
  );
}

/** `given`, with the defaults for each name that it lacks. */
export function withDefaults(given: readonly Resource[], host: HostCapacity): Resources {
  const defaults: Resource[] = [
    { name: 'cpus', scalar: Math.floor(host.cpus * 1000 + 1e-6) / 1000 },
    { name: 'mem', scalar: leaving(GB, host.memoryBytes) },
    { name: 'disk', scalar: leaving(5 * GB, host.diskBytes) },
    { name: 'gpus', scalar: host.gpus },
    { name: 'ports', ranges: [[31_000, 32_000]] },
  ];
  const lacking = defaults.filter(({ name }) => !given.some((resource) => resource.name === name));
  const total = Resources.of([...given, ...lacking]);
  if (total.amount('gpus') <= host.gpus) return total;
  throw invalidArgument(
    `resources: gpus is ${total.amount('gpus')}, but the GPU isolator has ${host.gpus} to hand out. Lower it, or leave it out.`,
  );
}

/** What the host has to share. `gpus` is how many the GPU isolator hands out. */
export async function hostResources(options: {
  given?: ResourcesInput;
  workDir: string;
  gpus?: number;
}): Promise<Resources> {
  const { given, workDir, gpus = 0 } = options;
  const entries = readHostResources(given);
  const diskBytes = await sizeOfFileSystem(resolve(workDir)).catch((error) => {
    throw asIsometerError(error, 'WORK_DIR_FAILED', `cannot measure the file system of ${workDir}`);
  });
  return withDefaults(entries, { ...ownLimits(), diskBytes, gpus });
}
