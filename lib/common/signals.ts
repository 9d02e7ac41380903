import { constants } from 'node:os';
import { invalidArgument } from './errors.js';

const FIRST_REAL_TIME = 34;
const LAST_REAL_TIME = 64;

export function signalName(number: number): string {
  if (number >= FIRST_REAL_TIME)
    return number === FIRST_REAL_TIME ? 'SIGRTMIN' : `SIGRTMIN+${number - FIRST_REAL_TIME}`;
  return Object.entries(constants.signals).find(([, value]) => value === number)?.[0] ?? `SIG${number}`;
}

export function signalNumber(signal: string | number): number {
  for (let number = 1; number <= LAST_REAL_TIME; number++) {
    if (signal === number || signal === signalName(number)) return number;
  }
  throw invalidArgument(
    `"${signal}" is not a signal. Give a name such as SIGTERM, or a number from 1 to 64.`,
  );
}
