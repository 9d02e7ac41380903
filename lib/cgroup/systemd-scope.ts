import { readlinkSync } from 'node:fs';
import { readOrEmpty } from '../common/kernel-text.js';
import { ignore } from '../common/promises.js';
import { Launcher } from '../launcher/launcher.js';
import type { Limits } from '../resources/limits.js';
import { currentLayout } from './layout.js';
import { namedRoot, type SiteOptions } from './parent-cgroups.js';
import { givesMemory, planScope, type ScopePlan, UNIT_DEFAULTS } from './scope-plan.js';
import { DEADLINE_MS, hasSystemd, showUnit, undelegatedUnitOf } from './systemd-unit.js';

const SYSTEMD = 'org.freedesktop.systemd1';
const INFINITY = 2n ** 64n - 1n;
const FIRST_PID_NAMESPACE = 'pid:[4026531836]';
const CONTROLLER_LIMITS = ['memory', 'cpus', 'cpuWeight', 'cpuset', 'pids', 'io'] as const;

/** From any other pid namespace, our pid would name some other process to systemd. */
function sharesPidsWithSystemd(): boolean {
  if (readlinkSync('/proc/self/ns/pid') === FIRST_PID_NAMESPACE) return true;
  return (
    readlinkSync('/proc/self') === `${process.pid}` &&
    /^0::\/init\.scope$/m.test(readOrEmpty('/proc/1/cgroup'))
  );
}

function startArguments(unit: string, { slice, tasksMax, bindsTo }: ScopePlan): string[] {
  const properties = [
    ['Description', 's', 'isometer'],
    ['PIDs', 'au', 1, process.pid],
    ['Delegate', 'b', true],
    ['CollectMode', 's', 'inactive-or-failed'],
    ['TasksMax', 't', Number.isFinite(tasksMax) ? tasksMax : INFINITY],
    ...(slice ? [['Slice', 's', slice]] : []),
    // With After= too, it would wait for the end of a service of Type=oneshot.
    ...(bindsTo ? [['BindsTo', 'as', 1, bindsTo]] : []),
  ];
  const method = [
    '/org/freedesktop/systemd1',
    `${SYSTEMD}.Manager`,
    'StartTransientUnit',
    'ssa(sv)a(sa(sv))',
  ];
  return [...method, unit, 'fail', properties.length, ...properties.flat(), 0].map(String);
}

async function moveToScope(plan: ScopePlan): Promise<boolean> {
  const { spawnSync } = await import('node:child_process');
  const deadline = performance.now() + DEADLINE_MS;
  const busctl = (verb: string, args: string[]) => {
    const timeout = Math.ceil(deadline - performance.now());
    const flags = [`--${plan.manager}`, '--auto-start=no', '--allow-interactive-authorization=no', '--'];
    if (timeout <= 0) return '';
    return (
      spawnSync('busctl', [...flags, verb, SYSTEMD, ...args], { encoding: 'utf8', timeout }).stdout ?? ''
    );
  };
  const unit = `isometer-${process.pid}-${Math.random().toString(36).slice(2, 8)}.scope`;
  const hasMoved = () => readOrEmpty('/proc/self/cgroup').includes(`/${unit}\n`);
  const [, job] = /^o "(.*)"/.exec(busctl('call', startArguments(unit, plan))) ?? [];
  // The reply only says that a job is queued. The job is gone once it has succeeded or failed.
  let queued = job;
  while (queued && !hasMoved())
    queued = busctl('get-property', [queued, `${SYSTEMD}.Job`, 'State']) && queued;
  return hasMoved();
}

async function losesNothing({ bindsTo, manager }: ScopePlan): Promise<boolean> {
  if (!bindsTo) return true;
  const settings = await showUnit({ name: bindsTo, manager }, Object.keys(UNIT_DEFAULTS));
  const defaults = Object.entries(UNIT_DEFAULTS).flatMap(([name, value]) => [`${name}=${value}`, `${name}=`]);
  return settings?.every((setting) => defaults.includes(setting)) ?? false;
}

async function tryScope(forLimit: boolean): Promise<void> {
  const unified = currentLayout().find(({ version }) => version === 2);
  const plan = unified && planScope(unified, process.geteuid?.() ?? 0, forLimit);
  if (!plan || !hasSystemd() || !sharesPidsWithSystemd()) return;
  if (givesMemory(unified.own) && !(await undelegatedUnitOf(unified.own))) return;
  if (!(await losesNothing(plan))) return;
  // When its last session empties, a user's manager is stopped with all its scopes. So that `nohup` still
  // outlasts a logout, an idle launcher stays behind until this process ends.
  const anchor = await Launcher.spawn();
  if (!(await moveToScope(plan).catch(ignore))) await anchor.remove();
}

/**
 * Moves this process into a delegated scope, where that escapes no limit: from a terminal's or login session's
 * scope to gain the memory controller, and from any unit that is not ours to divide if `limits` need a controller.
 * Only for the CLI, before it starts any process: a program that uses the library must stay in its unit.
 */
export async function enterDelegatedScope(
  options: SiteOptions,
  limits: readonly (Limits | undefined)[] = [],
): Promise<void> {
  if (options.cgroup === false || namedRoot(options) !== undefined) return;
  const forLimit = limits.some((each) => CONTROLLER_LIMITS.some((name) => each?.[name] != null));
  await tryScope(forLimit).catch(ignore);
}
