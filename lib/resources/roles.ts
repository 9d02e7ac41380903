import { invalidArgument } from '../common/errors.js';
import { quoted } from './quoted.js';

/** The role of a framework that names none. Nothing can be reserved for it. */
export const DEFAULT_ROLE = '*';

function faultOf(part: string): string | undefined {
  if (part === '') return 'a part of it is empty';
  if (['.', '..', '*'].includes(part)) return `a part of it is "${part}"`;
  if (part.startsWith('-')) return 'a part of it starts with "-"';
  return /[\s\p{Cc}\p{Cs}]/u.test(part) ? 'it holds a space or a control character' : undefined;
}

export function checkRole(role: unknown): asserts role is string {
  if (role === DEFAULT_ROLE) return;
  const fault = typeof role === 'string' ? role.split('/').map(faultOf).find(Boolean) : 'it is not a string';
  if (fault) throw invalidArgument(`${quoted(role)} is not a role: ${fault}. Use a name such as "ci/linux".`);
}

/** Whether `role` is `ancestor` or lies beneath it. */
export const isWithinRole = (role: string, ancestor: string): boolean =>
  role === ancestor || role.startsWith(`${ancestor}/`);
