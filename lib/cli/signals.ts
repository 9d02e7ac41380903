// A signal that our caller ignores, as nohup does SIGHUP, stays ignored. Node's start-up resets them all.
import { constants } from 'node:os';
import { ignore } from '../common/promises.js';
import { ignoredSignals } from './inheritance.js';

/** Those that would end or stop us, and that a handler can stand in for. With one for SIGTTOU, a write never ends. */
const IGNORABLE = [
  ...['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGABRT', 'SIGUSR1', 'SIGUSR2', 'SIGALRM', 'SIGTERM', 'SIGSTKFLT'],
  ...['SIGTSTP', 'SIGXCPU', 'SIGVTALRM', 'SIGPROF', 'SIGIO', 'SIGPWR'],
] as NodeJS.Signals[];

const isIgnored = (signal: NodeJS.Signals) =>
  ((ignoredSignals() >> BigInt(constants.signals[signal] - 1)) & 1n) === 1n;

export function keepIgnoring(): void {
  if (ignoredSignals() === 0n) return;
  for (const signal of IGNORABLE.filter(isIgnored)) process.on(signal, ignore);
}

/** Those of `signals` that a command may act on. */
export const unlessIgnored = <Signal extends NodeJS.Signals>(signals: readonly Signal[]): Signal[] =>
  signals.filter((signal) => !isIgnored(signal));

/**
 * For a command that runs until it is told to stop. A script ignores both SIGINT and SIGQUIT for whatever it starts
 * with `&`, unasked, and may well go on to `kill -INT` it and wait.
 */
export function stopSignals<Signal extends NodeJS.Signals>(signals: readonly Signal[]): Signal[] {
  return signals.filter((signal) => !isIgnored(signal) || (signal === 'SIGINT' && isIgnored('SIGQUIT')));
}
