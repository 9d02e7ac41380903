import { IsometerError } from './errors.js';

/** Where `usage` and pidusage read `ps` in place of /proc. */
export const isMacOs = () => process.platform === 'darwin';

export function requireLinux(): void {
  if (process.platform === 'linux') return;
  const names: Partial<Record<string, string>> = { darwin: 'macOS', win32: 'Windows' };
  const remedy = isMacOs()
    ? 'Only usage(pid) and isometer/pidusage work here; for the rest, use a Linux container or virtual machine.'
    : 'Use a Linux container or virtual machine, such as WSL 2 on Windows.';
  throw new IsometerError(
    'NEEDS_LINUX',
    `this needs Linux, and is running on ${names[process.platform] ?? process.platform}. ${remedy}`,
  );
}
