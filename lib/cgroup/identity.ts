import { labelRunsIn } from './run-names.js';

export type Runtime = 'docker' | 'containerd' | 'cri-o' | 'podman';

/** What a cgroup's path says of its workload. Names of pods and containers, and images, are never in a path. */
export interface CgroupIdentity {
  /** The innermost container. A bare id in a pod does not say which runtime made it. */
  readonly container?: { readonly id: string; readonly runtime?: Runtime };
  readonly pod?: { readonly uid: string; readonly qos: 'guaranteed' | 'burstable' | 'besteffort' };
  /** From Slurm 26.05 `job` is by default an opaque id, and not the job's number. */
  readonly slurm?: { readonly job: string; readonly step?: string; readonly task?: string };
  /** The innermost systemd service or scope. */
  readonly unit?: string;
}

const RUNTIME_OF_PREFIX: Record<string, Runtime> = {
  docker: 'docker',
  'cri-containerd': 'containerd',
  nerdctl: 'containerd',
  crio: 'cri-o',
  libpod: 'podman',
};
const RUNTIME_OF_PARENT = new Map<string, Runtime>([
  ['docker', 'docker'],
  ['moby', 'docker'],
  ['default', 'containerd'],
  ['k8s.io', 'containerd'],
]);

/** A runtime's monitor, as in `crio-conmon-ID`, does not match. */
const CONTAINER = /^(?:(?:.*:)?(docker|cri-containerd|nerdctl|crio|libpod)[-:])?([0-9a-f]{64})(?:\.scope)?$/;
const POD = /(?:^|[/-])kubepods[/-](?:(burstable|besteffort)[/-])?pod([0-9a-f][0-9a-f_-]{31,35})(?=$|[/.])/g;
const SLURM =
  /\/(?:slurm(?:_[^/]+)?\/uid_\d+|(?:[^/]+_)?slurmstepd\.scope)\/(?:job_(\d+)|(s[0-9A-Z]{13}))(?:\/step_([^/]+)(?:(?:\/user)?\/task_([^/]+))?)?(?=$|\/)/;
const UNIT = /.\.(service|scope)$/;

function findContainer(names: readonly string[]): CgroupIdentity['container'] {
  const index = names.findLastIndex((name) => CONTAINER.test(name));
  const [, prefix, id] = CONTAINER.exec(names[index] ?? '') ?? [];
  if (!id) return undefined;
  const runtime = prefix ? RUNTIME_OF_PREFIX[prefix] : RUNTIME_OF_PARENT.get(names[index - 1] ?? '');
  return runtime ? { id, runtime } : { id };
}

function findPod(path: string): CgroupIdentity['pod'] {
  const [, qos, uid] = [...path.matchAll(POD)].at(-1) ?? [];
  if (!uid) return undefined;
  return {
    uid: uid.replaceAll('_', '-'),
    qos: qos === 'burstable' || qos === 'besteffort' ? qos : 'guaranteed',
  };
}

function findSlurm(path: string): CgroupIdentity['slurm'] {
  const [, number, opaque, step, task] = SLURM.exec(path) ?? [];
  const job = number ?? opaque;
  return job ? { job, ...(step && { step }), ...(task && { task }) } : undefined;
}

/** From a path as /proc/PID/cgroup shows it. A cgroup beneath a container's has that container's identity. */
export function identifyCgroup(path: string): CgroupIdentity {
  const names = path.split('/');
  const container = findContainer(names);
  const pod = findPod(path);
  const slurm = findSlurm(path);
  const unit = names.findLast((name) => UNIT.test(name));
  return {
    ...(container && { container }),
    ...(pod && { pod }),
    ...(slurm && { slurm }),
    ...(unit && { unit }),
  };
}

/** systemd writes a byte that a unit's name cannot hold as `\x2d`. */
function unescapeUnit(name: string): string {
  return name.replace(/(?:\\x[0-9a-f]{2})+/g, (bytes) =>
    Buffer.from(bytes.replaceAll('\\x', ''), 'hex').toString(),
  );
}

/** A short name for the last part of a path, as in `docker 3f2a9c81d4e7`. This is users' text. */
export function labelCgroup(path: string): string {
  const name = path.slice(path.lastIndexOf('/') + 1);
  const { container, pod, slurm } = identifyCgroup(path);
  if (container && name.includes(container.id))
    return `${container.runtime ?? 'container'} ${container.id.slice(0, 12)}`;
  if (pod && name.replaceAll('_', '-').includes(pod.uid)) return `pod ${pod.uid}`;
  if (slurm && [slurm.job, `job_${slurm.job}`].includes(name)) return `slurm job ${slurm.job}`;
  return /\.(service|scope|slice|mount|socket|swap)$/.test(name)
    ? unescapeUnit(name)
    : labelRunsIn(name) || '/';
}
