import { existsSync, readdirSync } from 'node:fs';
import type { Controller } from '../cgroup/cgroups.js';
import { V1_WRITES } from '../cgroup/limits/io.js';
import { baseOf } from '../cgroup/owned-names.js';
import { explainUndelegated, undelegatedUnitOf } from '../cgroup/systemd-unit.js';
import { codeOf } from '../common/errors.js';
import { readOrEmpty } from '../common/kernel-text.js';
import type { Limits } from '../resources/limits.js';
import { BOOT_WITH_V2, refusalGap } from './cgroup-gaps.js';
import {
  type Check,
  type CheckFinding,
  type Evidence,
  type Gap,
  missing,
  ok,
  partial,
  type Trial,
  trialRun,
} from './check.js';

function usableCpu(): string {
  return /^Cpus_allowed_list:\s*(\d+)/m.exec(readOrEmpty('/proc/self/status'))?.[1] ?? '0';
}

/** The current directory may be on no disk, as in a container. */
function anyDisk(): string {
  const names = existsSync('/sys/block') ? readdirSync('/sys/block') : [];
  const read = (name: string, file: string) => readOrEmpty(`/sys/block/${name}/${file}`).trim();
  const disk = names.find((name) => Number(read(name, 'size')) > 0 && read(name, 'dev'));
  if (!disk) throw new Error('no disk is visible in /sys/block');
  return read(disk, 'dev');
}

/** What a run under a limit on `controller` warns of. */
async function caveatOf({ cgroups, warnings }: Trial, controller: Controller): Promise<Gap | undefined> {
  const cgroup = cgroups[controller];
  if (controller === 'io' && cgroup?.version === 1) return { reason: V1_WRITES.reason, fix: BOOT_WITH_V2 };
  const unit = cgroup?.version === 2 && (await undelegatedUnitOf(baseOf(cgroup.path)));
  if (unit) return explainUndelegated(unit);
  return warnings[0] === undefined ? undefined : { reason: warnings[0] };
}

function limitCheck(name: string, title: string, controller: Controller, limits: () => Limits): Check {
  return {
    id: `limit.${name}`,
    title,
    async examine({ options }) {
      try {
        const caveat = await caveatOf(await trialRun(options, limits()), controller);
        return caveat ? partial(caveat) : ok();
      } catch (error) {
        if (codeOf(error) !== 'LIMIT_UNENFORCEABLE') throw error;
        return missing(refusalGap(error));
      }
    },
  };
}

/** A timeout needs nothing of the machine, so only the CPU time limit can be refused. */
async function timeLimits({ options }: Evidence): Promise<CheckFinding> {
  try {
    const [warning] = (await trialRun(options, { timeout: '60s', cpuTime: '60s' })).warnings;
    return warning === undefined ? ok() : partial({ reason: warning });
  } catch (error) {
    if (codeOf(error) !== 'LIMIT_UNENFORCEABLE') throw error;
    await trialRun(options, { timeout: '60s' });
    return partial(refusalGap(error), '--timeout only');
  }
}

export const LIMITING: readonly Check[] = [
  limitCheck('memory', '--memory', 'memory', () => ({ memory: '64MiB' })),
  // cgroup v1 refuses a quota above an enclosing one.
  limitCheck('cpus', '--cpus', 'cpu', () => ({ cpus: 0.1 })),
  limitCheck('cpuWeight', '--cpu-weight', 'cpu', () => ({ cpuWeight: 200 })),
  limitCheck('cpuset', '--cpuset', 'cpuset', () => ({ cpuset: usableCpu() })),
  limitCheck('pids', '--pids', 'pids', () => ({ pids: 64 })),
  limitCheck('io', '--io-*', 'io', () => ({ io: { device: anyDisk(), writeBytesPerSecond: '1GiB' } })),
  { id: 'limit.time', title: '--timeout, --cpu-time', examine: timeLimits },
];
