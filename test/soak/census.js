// What a process holds, as the kernel tells it. Nothing here uses isometer.
import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** Things end while they are being listed. */
function unlessGone(read) {
  try {
    return [read()].flat();
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'ENODEV'].includes(error.code)) return [];
    throw error;
  }
}

const text = (path) => readFileSync(path, 'latin1').trim();
const eachIn = (directory, describe) =>
  readdirSync(directory).flatMap((name) => unlessGone(() => describe(join(directory, name))));

export const subdirectories = (path) =>
  unlessGone(() => readdirSync(path, { withFileTypes: true }))
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(path, name));

const tree = (path) => subdirectories(path).flatMap((child) => [child, ...tree(child)]);

/** Cgroups are named after their owner or its work directory, which tells them from the rest of the machine's. */
function cgroupsOf({ pid, directory }) {
  const workDirs = subdirectories(directory).map((path) => statSync(path, { bigint: true }));
  const owners = [`\\d+-${pid}-[^/]+`, ...workDirs.map(({ dev, ino }) => `work-${dev}-${ino}`)];
  const pattern = new RegExp(`/isometer-(${owners.join('|')})(/|$)`);
  return tree('/sys/fs/cgroup').filter((path) => pattern.test(path));
}

/** Lists of descriptions, so that a leak can be named. */
export function census(subject) {
  const proc = `/proc/${subject.pid}`;
  const children = eachIn(`${proc}/task`, (task) => text(`${task}/children`).match(/\d+/g) ?? []).flatMap(
    (pid) => unlessGone(() => /\(.*\) \w/s.exec(text(`/proc/${pid}/stat`))?.[0] ?? []),
  );
  return {
    descriptors: eachIn(`${proc}/fd`, (link) => readlinkSync(link).replace(/\[\d+\]$/, '')),
    threads: eachIn(`${proc}/task`, (task) => text(`${task}/comm`)),
    cgroups: cgroupsOf(subject),
    children: children.filter((child) => !child.endsWith('Z')),
    zombies: children.filter((child) => child.endsWith('Z')),
  };
}

/** Without mapped files, which come and go with the page cache, and with swap, where a leak could hide. */
export function residentBytes({ pid }) {
  const status = text(`/proc/${pid}/status`);
  const kiB = (field) => Number(new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(status)[1]);
  return (kiB('RssAnon') + kiB('RssShmem') + kiB('VmSwap')) * 1024;
}

/** Its own, and that of the children that it has reaped. */
export function cpuSeconds({ pid }) {
  const fields = text(`/proc/${pid}/stat`).split(') ').at(-1).split(' ');
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / 100;
}
