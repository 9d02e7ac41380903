import type { Hierarchy } from '../../cgroup/layout.js';
import { parseDuration } from '../../metrics/units.js';
import { ProcessRecorder } from '../../recording/process-recorder.js';
import { directoryIn } from '../../sampling/cgroup-location.js';
import type { ProcessScope } from '../../sampling/processes.js';
import type { TargetSpec } from '../../sampling/target.js';
import { type FollowedScope, scopeOf } from './scope.js';
import type { RecordFlags } from './settings.js';

/** Finer spans would cost more, and name nobody else. */
const SHORTEST_INTERVAL_MS = 50;

function partsOf(scope: FollowedScope): ProcessScope[] {
  if ('host' in scope) return [scope];
  if ('pids' in scope) return scope.pids.map((pid) => ({ pid }));
  return scope.cgroups.map((location) => ({
    cgroup: directoryIn(location.hierarchies[0] as Hierarchy, location) as string,
  }));
}

export function watchProcesses(targets: readonly TargetSpec[], flags: RecordFlags): Promise<ProcessRecorder> {
  const scope = scopeOf(targets, '--processes');
  const cgroup = 'cgroups' in scope && scope.cgroups.length === 1 ? scope.cgroups[0]?.path : undefined;
  const intervalMs = Math.max(parseDuration(flags.interval, '--interval'), SHORTEST_INTERVAL_MS);
  return ProcessRecorder.open(
    partsOf(scope),
    { intervalMs, arguments: flags.arguments, isThrifty: true },
    cgroup,
  );
}
