import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import type { Cgroup, Cgroups } from '../cgroup/cgroups.js';
import { absentIfShort, codeOf, IsometerError, invalidArgument, messageOf } from '../common/errors.js';
import { readOrEmpty } from '../common/kernel-text.js';
import { checkOptionNames } from '../common/options.js';
import { requireOwnProc } from '../native/proc.js';
import type { TreeRoot } from '../native/source.js';
import { type CgroupLocation, cgroupsAt } from './cgroup-location.js';
import type { Target, TargetSpec, WorkloadTarget } from './target.js';

/** A target, and where its numbers are to be found. */
export interface Subject extends Pick<Target, 'kind' | 'name'> {
  readonly process?: TreeRoot;
  readonly cgroups?: Cgroups;
  /** An index or a UUID. */
  readonly gpu?: number | string;
}

const FORMS =
  '{ pid }, { pid, descendants: false }, { cgroup }, { cgroupsUnder }, { host: true }, { gpu }, or a container';

const LARGEST_PID = 2 ** 31 - 1;

export const PROCESS_PARTS = ['cpu', 'memory', 'io', 'pss', 'faults', 'scheduler', 'pids'] as const;
export type ProcessPart = (typeof PROCESS_PARTS)[number];

export function checkPid(pid: number): void {
  if (!Number.isInteger(pid) || pid < 1 || pid > LARGEST_PID) {
    throw invalidArgument(`"${pid}" is not a pid. Give a whole number above 0.`);
  }
}

export function checkDescendants(descendants: unknown): void {
  if (descendants !== undefined && typeof descendants !== 'boolean') {
    throw invalidArgument('descendants must be true or false.');
  }
}

/** /proc answers to a thread's id as if it were a pid. `status` is the text of that file. */
function threadErrorOf(pid: number, status: string): IsometerError | undefined {
  const owner = Number(/^Tgid:\t(\d+)$/m.exec(status)?.[1]);
  if (!(owner > 0) || owner === pid) return undefined;
  return new IsometerError('NO_SUCH_PROCESS', `${pid} is a thread. Give its process, which is ${owner}.`);
}

export function noSuchProcess(pid: number, cause?: unknown): IsometerError {
  return (
    threadErrorOf(pid, absentIfShort(() => readOrEmpty(`/proc/${pid}/status`)) ?? '') ??
    new IsometerError('NO_SUCH_PROCESS', `process ${pid} does not exist, or has ended`, { cause })
  );
}

export function processUnreadable(pid: number, cause: unknown): IsometerError {
  const advice =
    codeOf(cause) === 'EMFILE'
      ? 'Close some files, or raise ulimit -n.'
      : 'Check that /proc is mounted and that this user may read the process.';
  return new IsometerError(
    'PROCESS_UNREADABLE',
    `cannot read /proc/${pid} (${messageOf(cause)}). ${advice}`,
    { cause },
  );
}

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
  if ('pid' in spec) checkDescendants(spec.descendants);
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}

function readProcessFile(pid: number, file: string): Buffer {
  try {
    return readFileSync(`/proc/${pid}/${file}`);
  } catch (cause) {
    throw exists(pid) ? processUnreadable(pid, cause) : noSuchProcess(pid, cause);
  }
}

function checkIsNotThread(pid: number): void {
  const error = threadErrorOf(pid, readProcessFile(pid, 'status').toString());
  if (error) throw error;
}

export function processSubject(pid: number, descendants: boolean): Subject {
  checkPid(pid);
  requireOwnProc();
  checkIsNotThread(pid);
  // The sampler sees no more than this of a kernel thread's longer name.
  const name = readProcessFile(pid, 'comm').subarray(0, -1).toString('utf8', 0, 15);
  return {
    kind: descendants ? 'tree' : 'process',
    name,
    process: { pid, descendants, rootIsLauncher: false },
  };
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

const isCgroup = ({ path, version, hierarchy }: Cgroup) =>
  typeof path === 'string' && typeof hierarchy === 'string' && (version === 1 || version === 2);

export function workloadSubject(workload: WorkloadTarget): Subject {
  const { name, pid, cgroups, rootIsLauncher = false, isBeforeExec } = workload ?? {};
  const hasCgroup = Object.values(cgroups ?? {}).some(Boolean);
  if (typeof name !== 'string' || (pid === undefined && !hasCgroup)) {
    throw invalidArgument("a container's target needs a name, and a pid or cgroups.");
  }
  if (!Object.values(cgroups ?? {}).every((cgroup) => cgroup === undefined || isCgroup(cgroup ?? {}))) {
    throw invalidArgument(
      "each of a container's cgroups must be { path, version, hierarchy }, with version 1 or 2.",
    );
  }
  if (pid !== undefined) checkPid(pid);
  return {
    kind: 'container',
    name,
    cgroups: hasCgroup ? cgroups : undefined,
    process: pid === undefined ? undefined : { pid, descendants: true, rootIsLauncher, isBeforeExec },
  };
}
