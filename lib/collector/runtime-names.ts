// A cgroup's path holds only a container's id. Runtimes keep its name and image in files, which need no socket.

import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { identifyCgroup } from '../cgroup/identity.js';
import { valueAtPath } from '../common/objects.js';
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

/** deploy/daemonset.yaml mounts each. */
export const PLACES: readonly [(id: string) => string, (config: unknown) => Found][] = [
  [(id) => `var/lib/docker/containers/${id}/config.v2.json`, fromDocker],
  [(id) => `run/containerd/io.containerd.runtime.v2.task/k8s.io/${id}/config.json`, fromBundle],
  [(id) => `run/containers/storage/overlay-containers/${id}/userdata/config.json`, fromBundle],
];

function lookUp(id: string, root: string): Found {
  for (const [place, parse] of PLACES) {
    const config = readJson(join(root, place(id)));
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
