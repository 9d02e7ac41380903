import { currentLayout } from '../../cgroup/layout.js';
import { invalidArgument } from '../../common/errors.js';
import { didYouMean } from '../../common/suggest.js';
import { parseDuration } from '../../metrics/units.js';
import { locateCgroup } from '../../sampling/cgroup-location.js';
import { noSuchProcess } from '../../sampling/subject.js';
import { sortsOf, type TopSubject } from './columns.js';
import { TopModels } from './machine.js';
import { printRows } from './piped.js';

export interface TopFlags {
  cgroup?: string;
  processes?: boolean;
  pid?: string;
  interval: string;
  sort: string;
  reverse?: boolean;
  flat?: boolean;
  filter?: string;
  iterations?: string;
  plain?: boolean;
  json?: boolean;
}

/** CPU clocks move at ticks of up to 10 ms, so a shorter interval would show mostly noise. */
const SHORTEST_INTERVAL_MS = 100;

function parseInterval(text: string): number {
  const milliseconds = parseDuration(text, '--interval');
  if (milliseconds >= SHORTEST_INTERVAL_MS) return milliseconds;
  throw invalidArgument(`--interval: "${text}" is too short. Give 100ms or more, or use isometer record.`);
}

function parseWhole(text: string, option: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw invalidArgument(`${option}: "${text}" is not a whole number above 0.`);
}

function checkSort(sort: string, subject: TopSubject): string {
  const sorts = sortsOf(subject);
  if (sorts.includes(sort)) return sort;
  const hint = didYouMean(sort, sorts) || ` The choices are: ${sorts.join(', ')}.`;
  throw invalidArgument(`--sort: ${subject} cannot be sorted by "${sort}".${hint}`);
}

export async function topCommand(flags: TopFlags): Promise<void> {
  const intervalMs = parseInterval(flags.interval);
  const iterations =
    flags.iterations === undefined ? Number.POSITIVE_INFINITY : parseWhole(flags.iterations, '--iterations');
  const pid = flags.pid === undefined ? undefined : parseWhole(flags.pid, '--pid');
  const named = flags.cgroup === undefined ? undefined : locateCgroup(flags.cgroup).path;
  const top = named ?? (currentLayout().find(({ root }) => root === '/') ?? currentLayout()[0])?.root;
  const subject: TopSubject =
    flags.processes || pid !== undefined || top === undefined ? 'processes' : 'cgroups';
  const ordering = {
    sort: checkSort(flags.sort, subject),
    isReversed: flags.reverse === true,
    isFlat: flags.flat === true,
  };
  const cgroup = subject === 'cgroups' ? top : named;
  const isLive =
    process.stdout.isTTY && process.stdin.isTTY && process.env.TERM !== 'dumb' && !flags.json && !flags.plain;
  // Loaded first, so that the first interval is not cut short.
  const live = isLive ? await import('./live.js') : undefined;

  const machine = await TopModels.open({
    intervalMs,
    cgroup: live ? top : cgroup,
    readsProcesses: isLive || subject === 'processes',
  });
  try {
    const root = pid === undefined ? undefined : machine.processes.find(pid);
    if (pid !== undefined && !root) throw noSuchProcess(pid, undefined);
    const place = { subject, cgroup, process: root, filter: flags.filter ?? '' };
    if (live) await live.showLive(machine, place, ordering, iterations);
    else await printRows(machine, place, ordering, iterations, flags.json === true);
  } finally {
    machine.close();
  }
}
