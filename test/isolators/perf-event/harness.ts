import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readlinkSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { PerfEventIsolator } from '../../../lib/isolators/perf-event/index.js';
import { eventually } from '../../support/machine.js';
import { need } from '../../support/needs.js';
import { ownCgroupFor } from '../../support/own-cgroups.js';

export function countPerfDescriptors(): number {
  return readdirSync('/proc/self/fd').filter((fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`).includes('perf_event');
    } catch {
      return false;
    }
  }).length;
}

export function makeCgroup(context) {
  need(context, 'perf-cgroup');
  const own = ownCgroupFor('perf_event');
  const path = join(own.path, `perf-test-${randomUUID()}`);
  mkdirSync(path);
  onTestFinished(() =>
    eventually(() => {
      try {
        rmdirSync(path);
        return true;
      } catch (error) {
        return error.code === 'ENOENT';
      }
    }),
  );
  return { path, hierarchy: own.hierarchy, version: own.version };
}

/** A process that waits to exec `command` until it is released, as under the launcher. */
export async function hold(command: string[], cgroup?) {
  const child = spawn('sh', ['-c', 'echo; read go; exec "$@"', 'sh', ...command], { detached: true });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
    await exited;
  });
  await once(child.stdout, 'data');
  if (cgroup) writeFileSync(join(cgroup.path, 'cgroup.procs'), String(child.pid));
  const release = () => {
    child.stdin.end('\n');
    return exited;
  };
  return { pid: child.pid, release };
}

export function makeIsolator(options, environment?) {
  const warnings: string[] = [];
  const isolator = new PerfEventIsolator(
    options,
    (message, id) => warnings.push(`"${id}": ${message}`),
    environment,
  );
  onTestFinished(() => isolator.close());

  /** Takes a container as far as `isolate`. */
  async function launch(id: string, command: string[], { cgroup = undefined, ...info } = {}) {
    const held = await hold(command, cgroup);
    isolator.prepare(id, { id, plan: { events: 'cgroup' }, cgroups: { perf_event: cgroup }, ...info });
    await isolator.isolate(id, held.pid);
    return held;
  }

  /** The first window that began after now. */
  function nextSample(id: string) {
    const now = Date.now();
    return eventually(() => {
      const usage = isolator.usage(id);
      return usage.perfWindow.timestamp > now && usage;
    });
  }
  return { isolator, warnings, launch, nextSample };
}

/** Takes the second CPU offline, or brings it back. Only for a guest. */
export function setCpuOnline(isOnline: boolean): void {
  const file = '/sys/devices/system/cpu/cpu1/online';
  writeFileSync(file, isOnline ? '1' : '0');
  if (!isOnline) onTestFinished(() => writeFileSync(file, '1'));
}
