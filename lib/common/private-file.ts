import { realpathSync, statSync } from 'node:fs';

export const PRIVATE_MODE = 0o600;

export const isPrivateFile = (path: string) => (statSync(path).mode & 0o077) === 0;

/**
 * The real path of the regular file at `path`, if another user may be able to read it. Such a file must be removed
 * and made anew before it holds a secret: a new mode would not shut out someone who has it open already.
 */
export function exposedFileAt(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) return undefined;
  return stats.uid === process.geteuid?.() && (stats.mode & 0o077) === 0 ? undefined : realpathSync(path);
}

/** As under --user, or when a command runs sudo. A row whose user is unknown may be anyone's. */
export const hasOthersArguments = (rows: readonly { argv?: unknown; uid?: number }[] = []) =>
  rows.some(({ argv, uid }) => argv && uid !== process.geteuid?.());
