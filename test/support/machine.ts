import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export const isRoot = process.getuid() === 0;

/** Set by CI in emulated guests, where tests assert on behaviour and not on speed. */
export const isEmulated = process.env.ISOMETER_TEST_EMULATED === '1';

export const countDescriptors = () => readdirSync('/proc/self/fd').length;
export const countThreads = () => readdirSync('/proc/self/task').length;

/** Polls until `condition` gives something truthy, and returns that. */
export async function eventually(condition, timeoutMs = isEmulated ? 90_000 : 20_000) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`still false after ${timeoutMs} ms: ${condition}`);
    await sleep(10);
  }
}

/** Put it before a command, as root, to run that as a plain user. */
export const AS_NOBODY = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
