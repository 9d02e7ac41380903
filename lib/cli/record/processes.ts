// `--processes`: what to watch for the targets that were given.
import { type Hierarchy, isWithin } from '../../cgroup/layout.js';
import { invalidArgument } from '../../common/errors.js';
import { readOrEmpty } from '../../common/kernel-text.js';
import { parseDuration } from '../../metrics/units.js';
import { ProcessRecorder } from '../../recording/process-recorder.js';
import { directoryIn, locateCgroup } from '../../sampling/cgroup-location.js';
import type { ProcessScope } from '../../sampling/processes.js';
import type { TargetSpec } from '../../sampling/target.js';
import { collectInOnePause, keepHeapSmall } from '../heap.js';
import type { RecordFlags } from './settings.js';

/** Finer spans would cost more, and name nobody else. */
const SHORTEST_INTERVAL_MS = 50;

const parentOf = (pid: number) =>
  Number(/^PPid:\s*(\d+)/m.exec(readOrEmpty(`/proc/${pid}/status`))?.[1] ?? 0);

/** A tree that lies within another is left out, so that each process has one row. */
function outermostTrees(pids: ReadonlySet<number>): ProcessScope[] {
  const isWithinAnother = (pid: number) => {
    let ancestor = parentOf(pid);
    while (ancestor > 0 && !pids.has(ancestor)) ancestor = parentOf(ancestor);
    return ancestor > 0;
  };
  return [...pids].filter((pid) => !isWithinAnother(pid)).map((pid) => ({ pid }));
}

function outermostCgroups(given: readonly string[]) {
  const locations = new Map(
    given.map((path) => locateCgroup(path)).map((location) => [location.path, location]),
  );
  const paths = [...locations.keys()];
  return [...locations.values()].filter(
    ({ path }) => !paths.some((other) => other !== path && isWithin(path, other)),
  );
}

function scopesOf(
  targets: readonly TargetSpec[],
  { descendants }: RecordFlags,
): { scopes: ProcessScope[]; cgroup?: string } {
  if (targets.some((target) => 'host' in target)) return { scopes: [{ host: true }] };
  const pids = new Set(targets.flatMap((target) => ('pid' in target ? target.pid : [])));
  const cgroups = outermostCgroups(
    targets.flatMap((target) =>
      'cgroup' in target ? target.cgroup : 'cgroupsUnder' in target ? target.cgroupsUnder : [],
    ),
  );
  if (pids.size > 0 && cgroups.length > 0)
    throw invalidArgument(
      '--processes follows either trees or cgroups. Record them apart, or add --host for every process.',
    );
  if (pids.size > 0 && !descendants)
    throw invalidArgument(
      '--processes lists the descendants of --pid, which --no-descendants leaves out. Give only one of the two.',
    );
  if (pids.size > 0) return { scopes: outermostTrees(pids) };
  if (cgroups.length === 0)
    throw invalidArgument('--processes needs --pid, --cgroup, --under, --host or --all.');
  const scopes = cgroups.map((location) => ({
    cgroup: directoryIn(location.hierarchies[0] as Hierarchy, location) as string,
  }));
  return { scopes, cgroup: cgroups.length === 1 ? cgroups[0]?.path : undefined };
}

export function watchProcesses(targets: readonly TargetSpec[], flags: RecordFlags): Promise<ProcessRecorder> {
  const { scopes, cgroup } = scopesOf(targets, flags);
  const intervalMs = Math.max(parseDuration(flags.interval, '--interval'), SHORTEST_INTERVAL_MS);
  keepHeapSmall();
  collectInOnePause();
  return ProcessRecorder.open(scopes, { intervalMs, arguments: flags.arguments, isThrifty: true }, cgroup);
}
