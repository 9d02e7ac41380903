import { readOrEmpty } from './kernel-text.js';

/** As capabilities(7) names them, with their numbers. */
const BITS = { CAP_SYS_ADMIN: 21n, CAP_PERFMON: 38n };

/** Whether this process has any of them in effect. */
export function hasCapability(...names: (keyof typeof BITS)[]): boolean {
  const [, effective = '0'] = /^CapEff:\s*([0-9a-f]+)$/m.exec(readOrEmpty('/proc/self/status')) ?? [];
  return names.some((name) => (BigInt(`0x${effective}`) >> BITS[name]) & 1n);
}
