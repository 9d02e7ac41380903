// Whether, and where, this process may leave its systemd unit for a delegated scope.
import { accessSync, constants } from 'node:fs';
import { posix } from 'node:path';
import { readOrEmpty } from '../common/kernel-text.js';
import { readWords } from './delegation.js';
import { type Hierarchy, isWithin } from './layout.js';
import { unitOf } from './systemd-unit.js';

export interface ScopePlan {
  readonly manager: 'system' | 'user';
  /** Absent for the manager's default. */
  readonly slice?: string;
  /** The least `pids.max` of the cgroups that are left. Infinity is no limit. */
  readonly tasksMax: number;
  /** The unit that is left, if it is a service or was made for this process. The scope stops when it does. */
  readonly bindsTo?: string;
}

/** What each file holds when it sets no limit, if it is not empty. */
const UNLIMITED = /^(max( \d+)?)?$/;
const LIMIT_FILES = [
  'memory.max',
  'memory.high',
  'memory.swap.max',
  'memory.swap.high',
  'cpu.max',
  'io.max',
  'cpuset.cpus',
  'cpuset.mems',
];

const offers = (cgroup: string, controller: string) =>
  readWords(`${cgroup}/cgroup.controllers`).includes(controller);

const setsLimit = (cgroup: string) =>
  LIMIT_FILES.some((file) => !UNLIMITED.test(readOrEmpty(`${cgroup}/${file}`).trim()));

const pidsMaxOf = (cgroup: string) => Number(readOrEmpty(`${cgroup}/pids.max`)) || Number.POSITIVE_INFINITY;

/** Whether this process could hand the memory controller down from `cgroup`. */
export function givesMemory(cgroup: string): boolean {
  try {
    accessSync(`${cgroup}/cgroup.subtree_control`, constants.W_OK);
  } catch {
    return false;
  }
  return offers(cgroup, 'memory') && `${readWords(`${cgroup}/cgroup.procs`)}` === `${process.pid}`;
}

/** The innermost of a manager's own slices that holds `cgroup`. */
function sliceWithin(manager: string, cgroup: string): string {
  const names = posix.relative(manager, cgroup).split('/');
  const depth = names.findIndex((name) => !name.endsWith('.slice'));
  return posix.join(manager, ...names.slice(0, depth));
}

/**
 * Nothing if our own cgroup is not a unit's, or is under a limit that the new one would not be. Only for the
 * sake of a limit is a service left, or a scope that gives the memory controller already.
 */
export function planScope({ mount, own }: Hierarchy, uid: number, forLimit = false): ScopePlan | undefined {
  const unit = unitOf(own);
  if (unit?.name !== posix.basename(own) || unit.name === 'init.scope') return undefined;
  const isBound = unit.name.endsWith('.service') || givesMemory(own);
  if (isBound && !forLimit) return undefined;
  const asked = uid === 0 ? 'system' : 'user';
  // A scope can be bound only to a unit of its own manager.
  if (isBound && unit.manager !== asked) return undefined;
  const manager = uid === 0 ? mount : `${mount}/user.slice/user-${uid}.slice/user@${uid}.service`;
  if (!offers(manager, 'memory')) return undefined;
  // A login session is outside the user's manager, which can make scopes only beneath itself.
  const slice = isWithin(own, manager) ? sliceWithin(manager, own) : undefined;

  const left: string[] = [];
  for (let cgroup = own; !isWithin(slice ?? manager, cgroup); cgroup = posix.dirname(cgroup))
    left.push(cgroup);
  const tasksMax = Math.min(...left.map(pidsMaxOf));
  if (left.some(setsLimit) || (Number.isFinite(tasksMax) && !offers(manager, 'pids'))) return undefined;
  return {
    manager: asked,
    slice: slice === manager ? '-.slice' : slice && posix.basename(slice),
    tasksMax,
    bindsTo: isBound ? unit.name : undefined,
  };
}

/** Settings that hold for a unit's own cgroup alone, and that no cgroup file shows, each with its default. */
export const UNIT_DEFAULTS: Readonly<Record<string, string>> = {
  DevicePolicy: 'auto',
  DeviceAllow: '',
  IPAddressDeny: '',
  IPIngressFilterPath: '',
  IPEgressFilterPath: '',
  BPFProgram: '',
  SocketBindDeny: '',
  RestrictNetworkInterfaces: '~',
  RestrictFileSystems: '~',
  NFTSet: '',
  CPUWeight: '[not set]',
  IOWeight: '[not set]',
  NotifyAccess: 'none',
  KillMode: 'control-group',
  KillSignal: '15',
};
