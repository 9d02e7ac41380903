import { existsSync } from 'node:fs';
import type { Hierarchy } from '../../cgroup/layout.js';
import { IsometerError } from '../../common/errors.js';
import { ProfileRecorder } from '../../recording/profile-recorder.js';
import {
  type CgroupLocation,
  cgroupsAt,
  compareMembers,
  directoryIn,
} from '../../sampling/cgroup-location.js';
import { stackOptionsOf } from '../../sampling/stacks/options.js';
import { StackSampler } from '../../sampling/stacks/sampler.js';
import { noSuchProcess } from '../../sampling/subject.js';
import type { TargetSpec } from '../../sampling/target.js';
import { scopeOf } from './scope.js';
import type { RecordFlags } from './settings.js';

/** The kernel samples a cgroup of one hierarchy only. With v1, the processes need not be in the same cgroup there. */
function sampledDirectoryOf(location: CgroupLocation): string {
  const failed = (why: string) =>
    new IsometerError(
      'PROFILE_FAILED',
      `cannot sample the cgroup ${location.path}: ${why} in the hierarchy that has the perf_event controller. Give --pid for its processes, or --host.`,
    );
  const sampled = cgroupsAt(location).perf_event?.path;
  if (!sampled) throw failed('it does not exist');
  const named = directoryIn(location.hierarchies[0] as Hierarchy, location) as string;
  if (named !== sampled && compareMembers(named, sampled) === 'different')
    throw failed('it holds other processes');
  return sampled;
}

export async function sampleStacks(
  targets: readonly TargetSpec[],
  flags: RecordFlags,
): Promise<ProfileRecorder> {
  const options = stackOptionsOf(flags);
  const scope = scopeOf(targets, '--profile');
  for (const pid of 'pids' in scope ? scope.pids : [])
    if (!existsSync(`/proc/${pid}`)) throw noSuchProcess(pid);
  const sampled = 'cgroups' in scope ? { cgroups: scope.cgroups.map(sampledDirectoryOf) } : scope;
  return new ProfileRecorder(await StackSampler.open(sampled, options));
}
