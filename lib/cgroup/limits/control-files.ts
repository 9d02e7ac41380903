import { absentIfMissing, IsometerError, messageOf } from '../../common/errors.js';
import { systemBinding } from '../../native/system.js';
import type { Cgroup } from '../cgroups.js';

/** Every limit is written here, so that none can fail in silence. */
export async function writeControl({ path }: Cgroup, file: string, value: string | number): Promise<void> {
  try {
    await systemBinding().writeKernelFile(`${path}/${file}`, `${value}`);
  } catch (cause) {
    throw unenforceable(`the kernel refused "${value}" (${messageOf(cause)})`, cause);
  }
}

/** Nothing if the file does not exist. */
export async function readControl({ path }: Cgroup, file: string): Promise<string | undefined> {
  return (await systemBinding().readKernelFile(`${path}/${file}`).catch(absentIfMissing))?.trim();
}

/** The value of a `key value` line, or 0 where this kernel has no such line. */
export function countIn(text: string | undefined, key: string): number {
  return Number(new RegExp(`^${key} (\\d+)$`, 'm').exec(text ?? '')?.[1] ?? 0);
}

export function unenforceable(message: string, cause?: unknown): IsometerError {
  return new IsometerError('LIMIT_UNENFORCEABLE', message, cause === undefined ? undefined : { cause });
}
