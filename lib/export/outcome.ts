// How a run ended, in words, for the terminal and the page.
import { formatBytes, formatSeconds } from '../metrics/format.js';
import { WRITES } from '../metrics/method.js';
import type { Outcome } from '../recording/entries.js';

/** As in "exit 3" or "killed by SIGKILL". */
export function verdictOf({ exitCode, signal }: Pick<Outcome, 'exitCode' | 'signal'>): string {
  if (signal) return `killed by ${signal}`;
  return exitCode === null ? 'exit status unknown' : `exit ${exitCode}`;
}

/** The totals that were measured, under the labels that `run` gives them. */
export function totalsOf(outcome: Outcome): (readonly [label: string, value: string])[] {
  const { wallSeconds, cpuSeconds, peakBytes, peakRssBytes, io } = outcome;
  const totals = [
    ['wall time', wallSeconds, formatSeconds],
    ['cpu time', cpuSeconds, formatSeconds],
    ['peak memory', peakBytes === peakRssBytes ? undefined : peakBytes, formatBytes],
    ['peak resident', peakRssBytes, formatBytes],
    ['disk read', io?.readBytes, formatBytes],
    [WRITES[io?.counts ?? 'disk'].label, io?.writeBytes, formatBytes],
  ] as const;
  return totals.flatMap(([label, value, format]) => (value === undefined ? [] : [[label, format(value)]]));
}
