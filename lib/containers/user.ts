import { IsometerError, invalidArgument } from '../common/errors.js';
import { systemBinding } from '../native/system.js';

export interface User {
  readonly uid: number;
  readonly gid: number;
  readonly groups: readonly number[];
  /** Absent for a bare number with no account. */
  readonly name?: string;
  readonly home?: string;
}

const asId = (text: string) => (/^\d+$/.test(text) && Number(text) < 2 ** 32 - 1 ? Number(text) : undefined);

/** `name`, `uid`, `name:group` or `uid:gid`. Nothing if that is who we are already. */
export async function resolveUser(spec: string | number): Promise<User | undefined> {
  const [name = '', group, ...rest] = `${spec}`.split(':');
  const account = name.includes('\0') ? undefined : await systemBinding().findUser(name);
  const uid = account?.uid ?? asId(name);
  if (uid === undefined || rest.length > 0) {
    throw invalidArgument(
      `user: there is no user "${spec}". Give a name from the user database, or uid:gid.`,
    );
  }
  const gid =
    group === undefined ? (account?.gid ?? uid) : (asId(group) ?? (await systemBinding().findGroup(group)));
  if (gid === undefined)
    throw invalidArgument(`user: there is no group "${group}". Give a group's name or number.`);

  if (process.geteuid?.() !== 0) {
    if (uid === process.geteuid?.() && (group === undefined || gid === process.getegid?.())) return undefined;
    throw new IsometerError(
      'LIMIT_UNENFORCEABLE',
      `user: only root can run a workload as "${spec}". Use sudo.`,
    );
  }
  const groups = group === undefined && account ? account.groups : [gid];
  return { uid, gid, groups, name: account?.name, home: account?.home };
}

export function environmentOf(user: User | undefined): Record<string, string> {
  return user?.name && user.home ? { HOME: user.home, USER: user.name, LOGNAME: user.name } : {};
}
