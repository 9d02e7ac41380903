import { codeOf, messageOf } from '../../common/errors.js';
import { devicesBinding } from '../../native/devices.js';
import type { Cgroup } from '../cgroups.js';
import { obstructed } from '../obstacles.js';
import { readControl } from './control-files.js';

/** The character devices `major:0` to `major:(minors - 1)`. */
export interface DeviceRange {
  readonly major: number;
  readonly minors: number;
  /** The other minors of that major that are in use, which stay as they are. */
  readonly otherMinors: readonly number[];
}

/** The `c MAJOR:MINOR ACCESS` lines of a v1 devices.list that let a character device be opened. */
export function parseOpenings(list: string) {
  return [...list.matchAll(/^c (\S+):(\S+) (m?[rw][rwm]*)$/gm)].map(([rule, major, minor, access]) => ({
    rule,
    major,
    minor,
    access,
  }));
}

/**
 * v1 keeps a default and a list of exceptions, and a rule that agrees with the default only removes the exception
 * with the very same numbers. So devices are denied one by one, and an allowance with a wildcard is taken apart.
 */
async function setV1Rules(cgroup: Cgroup, range: DeviceRange, open: readonly number[]): Promise<void> {
  const { major, minors, otherMinors } = range;
  const write = (verb: 'allow' | 'deny', numbers: readonly (number | '*')[], access = 'rwm') =>
    devicesBinding().writeDeviceRules(
      `${cgroup.path}/devices.${verb}`,
      numbers.map((minor) => `c ${major}:${minor} ${access}`),
    );
  const list = (await readControl(cgroup, 'devices.list')) ?? '';
  const openings = parseOpenings(list);
  const tooWide = openings.find((each) => each.major === '*' && !(Number(each.minor) >= minors));
  if (tooWide) throw new Error(`it inherits the rule "${tooWide.rule}", to which v1 can make no exception`);
  const wholeMajor = openings.find((each) => each.major === `${major}` && each.minor === '*');
  if (wholeMajor) {
    await write('allow', otherMinors, wholeMajor.access);
    await write('deny', ['*']);
  }
  const closed = Array.from({ length: minors }, (_, minor) => minor).filter((minor) => !open.includes(minor));
  await write('deny', closed);
  // An allowance must fit within a single one of the parent's, and those often leave mknod to another line.
  await write('allow', open, list.startsWith('a ') ? 'rwm' : 'rw');
}

/** Leaves only the `open` minors of `range` open to the cgroup. Descriptors that are open already still work. */
export async function restrictDevices(
  cgroup: Cgroup,
  range: DeviceRange,
  open: readonly number[],
): Promise<void> {
  try {
    if (cgroup.version === 1) await setV1Rules(cgroup, range, open);
    else await devicesBinding().setDeviceFilter(cgroup.path, range.major, range.minors, open);
  } catch (cause) {
    const failure = { path: cgroup.path, error: messageOf(cause), code: codeOf(cause) };
    throw obstructed('gpus', { kind: 'device-rules', ...failure }, cause);
  }
}
