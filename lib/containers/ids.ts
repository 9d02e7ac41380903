import { invalidArgument } from '../common/errors.js';

const DEEPEST_NESTING = 8;
const LONGEST_PART_BYTES = 242;
/** Every other cgroup control file has a dot in its name. */
const CONTROL_FILES = ['tasks', 'notify_on_release', 'release_agent'];

function faultOf(part: string): string | undefined {
  if (part === '') return 'a part of it is empty';
  if (/[\s/\\\p{Cc}\p{Cs}]/u.test(part))
    return 'it holds a slash, a backslash, a space or a control character';
  if (Buffer.byteLength(part) > LONGEST_PART_BYTES)
    return `a part of it is over ${LONGEST_PART_BYTES} bytes long`;
  return CONTROL_FILES.includes(part) ? `"${part}" is the name of a cgroup control file` : undefined;
}

/** An id becomes file and cgroup names, so it is checked before anything else. */
export function checkId(id: unknown): asserts id is string {
  if (typeof id !== 'string') throw invalidArgument('a container id must be a string, such as "job-1".');
  const parts = id.split('.');
  const fault =
    parts.map(faultOf).find(Boolean) ??
    (parts.length > DEEPEST_NESTING ? `it nests over ${DEEPEST_NESTING} deep` : undefined);
  if (fault) {
    throw invalidArgument(
      `${JSON.stringify(id.slice(0, 80))} is not a container id: ${fault}. Use a name such as "job-1", or "job-1.step" for a nested one.`,
    );
  }
}

export const depthOf = (id: string): number => id.split('.').length;
export const rootOf = (id: string): string => id.split('.', 1)[0] ?? id;
const ownPartOf = (id: string): string => id.slice(id.lastIndexOf('.') + 1);

export function parentOf(id: string): string | undefined {
  return id.includes('.') ? id.slice(0, id.lastIndexOf('.')) : undefined;
}

export function isId(id: string): boolean {
  return depthOf(id) <= DEEPEST_NESTING && !id.split('.').some(faultOf);
}

const NESTED_PREFIX = 'nested.';

/** The name of a container's own cgroup, beneath its parent's or the containerizer's. */
export function cgroupNameOf(id: string): string {
  return parentOf(id) === undefined ? id : NESTED_PREFIX + ownPartOf(id);
}

/** The reverse, for a cgroup beneath that of `parent`, or the containerizer's. */
export function idOfCgroup(name: string, parent: string | undefined): string | undefined {
  const id = parent === undefined ? name : `${parent}.${name.slice(NESTED_PREFIX.length)}`;
  return isId(id) && parentOf(id) === parent && cgroupNameOf(id) === name ? id : undefined;
}
