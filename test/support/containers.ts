import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { findBases } from '../../lib/cgroup/bases.js';
import { ALL_CONTROLLERS } from '../../lib/cgroup/cgroups.js';
import { currentLayout } from '../../lib/cgroup/layout.js';
import { openParentCgroups } from '../../lib/cgroup/parent-cgroups.js';
import { Containerizer } from '../../lib/index.js';
import { isEmulated } from './machine.js';
import { need } from './needs.js';
import { workload } from './programs.js';

export const MiB = 2 ** 20;
export const SLEEP = ['sleep', '600'];
export const sh = (script: string, ...args: string[]) => ['sh', '-c', script, ...args];
export const actor = (script: string) => [workload('actor'), ...script.trim().split(/\s+/)];
export const cpuSeconds = ({ cpu }) => cpu.userSeconds + cpu.systemSeconds;

/**
 * In a guest, a task is also charged for what the emulator does meanwhile: translating code, running the other CPU, or
 * waiting for the host. So no fixed figure bounds its CPU time there. On one CPU, the time that has passed does.
 */
export const onOneEmulatedCpu = (command: string[]) =>
  isEmulated ? ['taskset', '-c', '0', ...command] : command;

/** The result of `work`, with how long it took by the test's own clock. */
export async function timed(work: () => Promise<object>) {
  const started = performance.now();
  return { ...(await work()), elapsedSeconds: (performance.now() - started) / 1000 };
}

/** Where the library makes its cgroups. Whether a test can run is for `need` to say, never for this. */
export const parentCgroups = await openParentCgroups({}, ALL_CONTROLLERS);

/** Skips the test unless cgroups can be made for all of these. */
export function needCgroups(context, ...controllers) {
  need(context, ...controllers.map((name) => `cgroup:${name}`));
}

export function scratchDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'isometer-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** A containerizer that the test need not clean up after. */
export function containerizer(options = {}): Containerizer {
  const made = new Containerizer(options);
  onTestFinished(async () => {
    for (const id of await made.list().catch(() => [])) await made.destroy(id).catch(() => {});
    await made.close().catch(() => {});
  });
  return made;
}

/** Our cgroups whose names match, in every hierarchy. */
export function cgroupsNamed(pattern: RegExp): string[] {
  return findBases(currentLayout(), process.env.ISOMETER_CGROUP_ROOT).flatMap(({ path }) =>
    readdirSync(path)
      .filter((name) => pattern.test(name))
      .map((name) => join(path, name)),
  );
}

export const cgroupsOwnedBy = (pid: number) => cgroupsNamed(new RegExp(`^isometer-\\d+-${pid}-`));

function statOf(pid: number | string): string[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  } catch {
    return [];
  }
}

export const isAlive = (pid: number) => !['Z', 'X', undefined].includes(statOf(pid)[0]);
export const parentPidOf = (pid: number) => Number(statOf(pid)[1]);

/** Zombies included. */
export function childrenOf(pid: number): number[] {
  return readdirSync('/proc')
    .filter((name) => Number(statOf(name)[1]) === pid && /^\d+$/.test(name))
    .map(Number);
}

/** Live processes with this word on their command line. */
export function processesWith(word: string): number[] {
  const has = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'latin1').includes(word);
    } catch {
      return false;
    }
  };
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name) && has(name))
    .map(Number);
}

/** The kernel's own value of the first of these files that one of the container's cgroups has. */
export async function control(
  owner: Containerizer,
  id: string,
  ...files: string[]
): Promise<string | undefined> {
  for (const directory of (await owner.status(id)).cgroups) {
    const file = files.find((name) => readdirSync(directory).includes(name));
    if (file) return readFileSync(join(directory, file), 'utf8').trim();
  }
  return undefined;
}

export async function firstLine(stream): Promise<string> {
  let text = '';
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    text += chunk;
    if (text.includes('\n')) break;
  }
  return text.split('\n')[0];
}
