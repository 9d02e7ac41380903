import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import type { Cgroups } from '../cgroup/cgroups.js';
import { codeOf, invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import type { ProcessScope } from '../native/sampler.js';
import { type CgroupLocation, cgroupsAt } from './cgroup-location.js';
import { checkPid, noSuchProcess, processUnreadable } from './process-tree.js';
import type { Target, TargetSpec, WorkloadTarget } from './target.js';

/** A target, and where its numbers are to be found. */
export interface Subject extends Pick<Target, 'kind' | 'name'> {
  readonly process?: ProcessScope;
  readonly cgroups?: Cgroups;
  /** An index or a UUID. */
  readonly gpu?: number | string;
}

const FORMS =
  '{ pid }, { pid, descendants: false }, { cgroup }, { cgroupsUnder }, { host: true }, { gpu }, or a container';

export function checkTargetSpec(spec: TargetSpec): void {
  if (typeof spec !== 'object' || spec === null) {
    throw invalidArgument(`"${spec}" is not a target. Give one of: ${FORMS}.`);
  }
  if ('target' in spec) return;
  checkOptionNames(
    spec,
    ['pid', 'descendants', 'cgroup', 'cgroupsUnder', 'host', 'gpu'],
    'the fields of a target',
  );
  const forms = Object.keys(spec).filter((key) => key !== 'descendants' || !('pid' in spec));
  if (forms.length !== 1 || forms[0] === 'descendants' || ('host' in spec && spec.host !== true)) {
    throw invalidArgument(`a target must be exactly one of: ${FORMS}.`);
  }
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}

function readProcessName(pid: number): string {
  try {
    // The sampler sees no more than this of a kernel thread's longer name.
    return readFileSync(`/proc/${pid}/comm`).subarray(0, -1).toString('utf8', 0, 15);
  } catch (cause) {
    throw exists(pid) ? processUnreadable(pid, cause) : noSuchProcess(pid, cause);
  }
}

export function processSubject(pid: number, descendants: boolean): Subject {
  checkPid(pid);
  const kind = descendants ? 'tree' : 'process';
  return { kind, name: readProcessName(pid), process: { pid, descendants, rootIsLauncher: false } };
}

export function cgroupSubject(location: CgroupLocation): Subject {
  return { kind: 'cgroup', name: location.path, cgroups: cgroupsAt(location) };
}

export const hostSubject = (): Subject => ({ kind: 'host', name: hostname() });

export function gpuSubject(gpu: number | string): Subject {
  if (typeof gpu === 'string' && gpu.startsWith('GPU-')) return { kind: 'gpu', name: gpu, gpu };
  if (typeof gpu === 'number' && Number.isInteger(gpu) && gpu >= 0)
    return { kind: 'gpu', name: `GPU ${gpu}`, gpu };
  throw invalidArgument(`"${gpu}" is not a GPU. Give an index as a number, or a UUID that starts with GPU-.`);
}

export function workloadSubject(workload: WorkloadTarget): Subject {
  const { name, pid, cgroups, rootIsLauncher = false } = workload ?? {};
  const hasCgroup = Object.values(cgroups ?? {}).some(Boolean);
  if (typeof name !== 'string' || (pid === undefined && !hasCgroup)) {
    throw invalidArgument("a container's target needs a name, and a pid or cgroups.");
  }
  if (pid !== undefined) checkPid(pid);
  return {
    kind: 'container',
    name,
    cgroups: hasCgroup ? cgroups : undefined,
    process: pid === undefined ? undefined : { pid, descendants: true, rootIsLauncher },
  };
}
