// What a workload is called in the exporters, and when it started.
import { readFileSync, statSync } from 'node:fs';
import { basename, join, posix } from 'node:path';
import { type Cgroups, directoriesOf } from '../cgroup/cgroups.js';
import { identifyCgroup } from '../cgroup/identity.js';
import { currentLayout } from '../cgroup/layout.js';
import { readOrEmpty } from '../common/kernel-text.js';
import { valueAtPath } from '../common/objects.js';
import { startTicksOf } from '../common/process-identity.js';
import { parentOf } from '../containers/ids.js';
import type { Description, Names } from './workload.js';

type Found = Omit<Names, 'id'>;

/** Dashboards tell containers from other cgroups by `image!=""`. */
const UNKNOWN_IMAGE = 'unknown';

function readJson(path: string): unknown {
  try {
    return JSON.parse(readFileSync(path, 'utf8'));
  } catch {
    return undefined;
  }
}

function textAt(root: unknown, ...keys: string[]): string | undefined {
  const value = valueAtPath(root, keys);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

function fromDocker(config: unknown): Found {
  const label = (name: string) => textAt(config, 'Config', 'Labels', `io.kubernetes.${name}`);
  return {
    name: textAt(config, 'Name')?.replace(/^\//, ''),
    image: textAt(config, 'Config', 'Image'),
    container: label('container.name'),
    pod: label('pod.name'),
    namespace: label('pod.namespace'),
  };
}

/** containerd's annotations, or CRI-O's. */
function fromBundle(config: unknown): Found {
  const note = (name: string) => textAt(config, 'annotations', `io.kubernetes.${name}`);
  return {
    image: note('cri.image-name') ?? note('cri-o.ImageName'),
    container: note('cri.container-name') ?? note('container.name'),
    pod: note('cri.sandbox-name') ?? note('pod.name'),
    namespace: note('cri.sandbox-namespace') ?? note('pod.namespace'),
  };
}

/**
 * A cgroup's path holds only a container's id. Runtimes keep its name and image in these files, so no socket is
 * needed. deploy/daemonset.yaml mounts each.
 */
export const RUNTIME_FILES: readonly [(id: string) => string, (config: unknown) => Found][] = [
  [(id) => `var/lib/docker/containers/${id}/config.v2.json`, fromDocker],
  [(id) => `run/containerd/io.containerd.runtime.v2.task/k8s.io/${id}/config.json`, fromBundle],
  [(id) => `run/containers/storage/overlay-containers/${id}/userdata/config.json`, fromBundle],
];

function lookUp(id: string, root: string): Found {
  for (const [pathOf, parse] of RUNTIME_FILES) {
    const config = readJson(join(root, pathOf(id)));
    if (config) return parse(config);
  }
  return {};
}

/** What a cgroup is, from its path. `root` is where the host's files are. */
export function describeCgroup(path: string, root = '/'): Description {
  const { container, slurm } = identifyCgroup(path);
  const last = basename(path);
  if (container && last.includes(container.id)) {
    const { id: containerId, runtime } = container;
    const found = lookUp(containerId, root);
    const isNested = identifyCgroup(path.slice(0, -last.length)).container !== undefined;
    const names: Names = isNested
      ? { id: path, nested: found.name ?? containerId }
      : { id: path, ...found, name: found.name ?? containerId, image: found.image ?? UNKNOWN_IMAGE };
    return { kind: 'container', names, containerId, runtime };
  }
  const isJob = slurm && [slurm.job, `job_${slurm.job}`].includes(last);
  return { kind: 'cgroup', names: isJob ? { id: path, slurm_job: slurm.job } : { id: path } };
}

/** Our containers come from no image, but dashboards look for `image!=""`. */
const IMAGE = 'isometer';

function cgroupPathOf(cgroups: Cgroups): string | undefined {
  const [cgroup] = directoriesOf(cgroups);
  const hierarchy = currentLayout().find(({ mount }) => mount === cgroup?.hierarchy);
  return cgroup && hierarchy && posix.resolve(hierarchy.root, posix.relative(hierarchy.mount, cgroup.path));
}

/** One of our containers. Its `id` label is its cgroup's path, if it has one. */
export function describeOwn(containerId: string, cgroups: Cgroups = {}): Description {
  const id = cgroupPathOf(cgroups) ?? `container:${containerId}`;
  const names = parentOf(containerId) ? { id, nested: containerId } : { id, name: containerId, image: IMAGE };
  return { kind: 'own', names, containerId, runtime: 'isometer' };
}

/** The unit of /proc's times, whatever the kernel's own tick. */
const MS_PER_TICK = 10;

/** This and the other start times are in milliseconds since the epoch. */
export function bootTime(): number | undefined {
  return Number(/^btime (\d+)$/m.exec(readOrEmpty('/proc/stat'))?.[1]) * 1000 || undefined;
}

export function processStartTime(pid: number | undefined): number | undefined {
  const ticks = pid && startTicksOf(pid);
  // btime would be up to a second out.
  const uptimeMs = Number.parseFloat(readOrEmpty('/proc/uptime')) * 1000;
  return ticks && uptimeMs ? Date.now() - uptimeMs + ticks * MS_PER_TICK : undefined;
}

/** The kernel dates a cgroup's files when they are first looked up, which whoever makes a cgroup does at once. */
export function cgroupStartTime(directory: string): number | undefined {
  try {
    return Math.min(statSync(directory).mtimeMs, statSync(`${directory}/cgroup.procs`).mtimeMs);
  } catch {
    return undefined;
  }
}
