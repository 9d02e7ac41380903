import { explainObstacle, type Obstacle, obstructionOf } from '../cgroup/obstacles.js';
import { hasSystemd, unitOf } from '../cgroup/systemd-unit.js';
import { messageOf } from '../common/errors.js';
import { quoteCommand } from '../common/text.js';
import type { Gap } from './check.js';

export const BOOT_WITH_V2 = 'boot with systemd.unified_cgroup_hierarchy=1 on the kernel command line';

export const AS_ROOT = 'sudo isometer run --user "$USER" -- COMMAND';
const DELEGATE_TO_USERS =
  "printf '[Service]\\nDelegate=cpu cpuset io memory pids\\n' | " +
  'sudo install -Dm644 /dev/stdin /etc/systemd/system/user@.service.d/delegate.conf && ' +
  'sudo systemctl daemon-reload  # then log out of every session, and in again';

function ownCgroupFix(crowded?: string): string {
  const isRoot = process.geteuid?.() === 0;
  if (hasSystemd())
    return `systemd-run ${isRoot ? '' : '--user '}--scope -p Delegate=yes isometer run -- COMMAND`;
  if (!crowded) return AS_ROOT;
  return (
    `(cd ${quoteCommand([crowded])} && mkdir -p others jobs && ` +
    'for pid in $(cat cgroup.procs); do echo $pid >others/cgroup.procs; done 2>/dev/null; ' +
    "sed 's/[^ ]\\+/+&/g' cgroup.controllers >cgroup.subtree_control) && " +
    `export ISOMETER_CGROUP_ROOT=${quoteCommand([`${crowded}/jobs`])}`
  );
}

function commandFor(obstacle: Obstacle): string | undefined {
  switch (obstacle.kind) {
    case 'crowded':
      return ownCgroupFix(obstacle.path);
    case 'not-enabled':
      return ownCgroupFix();
    case 'forbidden':
      return obstacle.version === 2 ? ownCgroupFix() : AS_ROOT;
    case 'not-mounted':
      return BOOT_WITH_V2;
    case 'not-offered':
      return unitOf(obstacle.path)?.manager === 'user' ? DELEGATE_TO_USERS : undefined;
    case 'not-entered':
      return 'name another cgroup with --cgroup-root';
    default:
      return undefined;
  }
}

/** An obstacle in words, with a command for this machine as its fix where there is one. */
export function cgroupGap(obstacle: Obstacle): Gap {
  const { reason, fix } = explainObstacle(obstacle);
  return { reason, fix: commandFor(obstacle) ?? fix };
}

/** Why a limit was refused. */
export function refusalGap(error: unknown): Gap {
  const obstruction = obstructionOf(error);
  return obstruction ? cgroupGap(obstruction.obstacle) : { reason: messageOf(error) };
}
