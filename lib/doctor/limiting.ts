import { existsSync, readdirSync } from 'node:fs';
import { codeOf, messageOf } from '../common/errors.js';
import { readOrEmpty } from '../common/kernel-text.js';
import type { Limits } from '../resources/limits.js';
import { cgroupGap } from './cgroup-gaps.js';
import { type Check, missing, ok, partial } from './check.js';
import { trialRun } from './trial.js';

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

function limitCheck(name: string, title: string, limits: () => Limits): Check {
  return {
    id: `limit.${name}`,
    title,
    async examine({ options }) {
      try {
        const [warning] = (await trialRun(options, limits())).warnings;
        return warning ? partial(cgroupGap(warning)) : ok();
      } catch (error) {
        if (codeOf(error) !== 'LIMIT_UNENFORCEABLE') throw error;
        return missing(cgroupGap(messageOf(error)));
      }
    },
  };
}

export const LIMITING: readonly Check[] = [
  limitCheck('memory', '--memory', () => ({ memory: '64MiB' })),
  // cgroup v1 refuses a quota above an enclosing one.
  limitCheck('cpus', '--cpus', () => ({ cpus: 0.1 })),
  limitCheck('cpuWeight', '--cpu-weight', () => ({ cpuWeight: 200 })),
  limitCheck('cpuset', '--cpuset', () => ({ cpuset: usableCpu() })),
  limitCheck('pids', '--pids', () => ({ pids: 64 })),
  limitCheck('io', '--io-*', () => ({ io: { device: anyDisk(), writeBytesPerSecond: '1GiB' } })),
  limitCheck('time', '--timeout, --cpu-time', () => ({ timeout: '60s', cpuTime: '60s' })),
];
