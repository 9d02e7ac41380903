// Sets the samples beside the CPU time that was measured by other means.
import { isWithin } from '../cgroup/layout.js';
import type { Profile, ProfiledThread, ProfileMethod } from '../profile/model.js';
import type { RecordedTarget } from './entries.js';

/** The CPU time of the same targets over the same time, as the samples add up and as the kernel counted it. */
export interface Coverage {
  readonly sampledSeconds: number;
  readonly measuredSeconds: number;
}

export interface MeasuredTarget extends RecordedTarget {
  readonly firstSeconds?: number;
  readonly lastSeconds?: number;
  readonly series: Readonly<Record<string, { readonly total?: number }>>;
}

/** Whether a thread is a part of a target. A container is the command of a run. */
export function holds({ kind, name, pid }: RecordedTarget, thread: ProfiledThread): boolean {
  if (kind === 'host' || kind === 'container') return true;
  if (kind === 'cgroup') return thread.cgroup !== undefined && isWithin(thread.cgroup, name);
  return pid !== undefined && (thread.pid === pid || (kind === 'tree' && thread.rootPid === pid));
}

export const weightOf = ({ weights }: Profile) => weights.reduce((sum, weight) => sum + weight, 0);

/** The kinds of target that a sampler can have been opened on. */
const SAMPLED_KINDS = {
  tasks: ['container', 'tree', 'process'],
  cgroup: ['container', 'cgroup'],
  cpus: ['host'],
};

/** There is none unless one target holds all the others, since targets can overlap in ways that no note tells. */
export function coverageOf(
  { threads, seconds, sampleThreads, weights }: Profile,
  { follows }: ProfileMethod,
  targets: readonly MeasuredTarget[],
): Coverage | undefined {
  const measured = targets.filter(({ kind, series }) => SAMPLED_KINDS[follows].includes(kind) && series.cpu);
  const [outermost] = measured.toSorted((one, other) => one.name.length - other.name.length);
  const measuredSeconds = outermost?.series.cpu?.total;
  if (!outermost || measuredSeconds === undefined) return undefined;
  const isInner = ({ kind, name }: RecordedTarget) => kind === 'cgroup' && isWithin(name, outermost.name);
  if (!measured.every((target) => target === outermost || isInner(target))) return undefined;
  // The thread of a sampled cgroup may have ended before its own cgroup was read.
  const isHeld = threads.map(
    (thread) => holds(outermost, thread) || (follows === 'cgroup' && thread.cgroup === undefined),
  );
  const { firstSeconds = Infinity, lastSeconds = -Infinity } = outermost;
  const weight = seconds.reduce((sum, time, sample) => {
    const isMeasured = isHeld[sampleThreads[sample] as number] && time > firstSeconds && time <= lastSeconds;
    return isMeasured ? sum + (weights[sample] as number) : sum;
  }, 0);
  return { sampledSeconds: weight / 1e9, measuredSeconds };
}
