// Why a cgroup controller cannot be used. Code decides by `kind`, and only this file puts one into words.
import { IsometerError } from '../common/errors.js';
import { limitName, type ResolvedLimits } from '../resources/limits.js';
import type { Controller } from './cgroups.js';

/** A `path` is a cgroup's directory, and an `error` is the message of the call that failed. */
export type Obstacle =
  | { readonly kind: 'turned-off' }
  | { readonly kind: 'no-proc' }
  | { readonly kind: 'not-mounted'; readonly controller: Controller }
  | { readonly kind: 'read-only'; readonly path: string }
  | { readonly kind: 'forbidden'; readonly path: string; readonly version: 1 | 2 }
  | { readonly kind: 'threaded'; readonly path: string; readonly type: string }
  | { readonly kind: 'not-offered'; readonly path: string; readonly controller: Controller }
  | { readonly kind: 'crowded'; readonly path: string }
  | { readonly kind: 'not-enabled'; readonly path: string; readonly error: string }
  /** A launcher could not make the cgroups, or could not put the workload in them. */
  | { readonly kind: 'not-entered'; readonly error: string }
  /** The container was launched without that cgroup. */
  | { readonly kind: 'no-cgroup'; readonly controller: Controller }
  | { readonly kind: 'swap-unaccounted' }
  | {
      readonly kind: 'device-rules';
      readonly path: string;
      readonly error: string;
      readonly code?: string;
    };

export type Obstacles = Readonly<Partial<Record<Controller, Obstacle>>>;

export interface ObstacleWording {
  readonly reason: string;
  readonly fix?: string;
}

const OWN_CGROUP =
  'run it in a cgroup of its own (systemd-run --user --scope -p Delegate=yes COMMAND), or name an empty, writable one with --cgroup-root or cgroupRoot';

export function explainObstacle(obstacle: Obstacle): ObstacleWording {
  switch (obstacle.kind) {
    case 'turned-off':
      return { reason: 'cgroups were turned off', fix: 'leave out --no-cgroup' };
    case 'no-proc':
      return {
        reason: 'no /proc shows this process, so its cgroups cannot be found',
        fix: 'mount a /proc for this pid namespace',
      };
    case 'not-mounted':
      return { reason: `no cgroup hierarchy for ${obstacle.controller} is mounted` };
    case 'read-only':
      return {
        reason: `${obstacle.path} is mounted read-only`,
        fix: 'give the container a writable cgroup mount',
      };
    case 'forbidden':
      return {
        reason: `this user may not create cgroups in ${obstacle.path}`,
        fix:
          obstacle.version === 2
            ? OWN_CGROUP
            : 'run as root, or name a writable cgroup with --cgroup-root or cgroupRoot',
      };
    case 'threaded':
      return {
        reason: `the cgroup.type of ${obstacle.path} is "${obstacle.type}", so no cgroup beneath it can hold a process of its own`,
        fix: 'name a cgroup of type "domain" with --cgroup-root or cgroupRoot',
      };
    case 'not-offered':
      return {
        reason: `the ${obstacle.controller} controller is not delegated to ${obstacle.path}`,
        fix: 'add it to cgroup.subtree_control of each cgroup above (with systemd, to Delegate=)',
      };
    case 'crowded':
      return {
        reason: `${obstacle.path} holds other processes, so it cannot hand controllers down`,
        fix: OWN_CGROUP,
      };
    case 'not-enabled':
      return { reason: `cannot enable controllers in ${obstacle.path} (${obstacle.error})`, fix: OWN_CGROUP };
    case 'not-entered':
      return { reason: obstacle.error };
    case 'no-cgroup':
      return { reason: `the container has no ${obstacle.controller} cgroup` };
    case 'swap-unaccounted':
      return {
        reason: 'this kernel does not account for swap, so the workload could pass the limit',
        fix: 'boot with swapaccount=1, or accept that with --swap unlimited',
      };
    case 'device-rules': {
      const reason = `cannot set the device rules of ${obstacle.path} (${obstacle.error})`;
      if (obstacle.code === 'EPERM')
        return { reason: `${reason}, which needs root, and the consent of the cgroups above` };
      if (obstacle.code !== 'ENOSYS') return { reason };
      return {
        reason: `${reason}, which needs the bpf system call`,
        fix: 'allow it in the seccomp filter, as with SystemCallFilter=bpf',
      };
    }
  }
}

export const inOneLine = ({ reason, fix }: ObstacleWording): string => (fix ? `${reason}: ${fix}` : reason);

export const describeObstacle = (obstacle: Obstacle): string => inOneLine(explainObstacle(obstacle));

export interface Obstruction {
  readonly limit: keyof ResolvedLimits;
  readonly obstacle: Obstacle;
}

/** Kept beside the errors, so that they gain no public field. */
const obstructions = new WeakMap<Error, Obstruction>();

/** The LIMIT_UNENFORCEABLE error for a limit that an obstacle stands in the way of. */
export function obstructed(limit: Obstruction['limit'], obstacle: Obstacle, cause?: unknown): IsometerError {
  const subject = limit === 'gpus' ? 'access to GPUs' : `the ${limitName(limit)} limit`;
  const message = `cannot enforce ${subject}: ${describeObstacle(obstacle)}.`;
  const error = new IsometerError(
    'LIMIT_UNENFORCEABLE',
    message,
    cause === undefined ? undefined : { cause },
  );
  obstructions.set(error, { limit, obstacle });
  return error;
}

/** What `obstructed` was given for this error, or for one that caused it. */
export function obstructionOf(error: unknown): Obstruction | undefined {
  return error instanceof Error ? (obstructions.get(error) ?? obstructionOf(error.cause)) : undefined;
}
