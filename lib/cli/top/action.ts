import { currentLayout } from '../../cgroup/layout.js';
import { invalidArgument } from '../../common/errors.js';
import { didYouMean } from '../../common/suggest.js';
import { parseDuration } from '../../metrics/units.js';
import { locateCgroup } from '../../sampling/cgroup-location.js';
import { checkPid, noSuchProcess } from '../../sampling/subject.js';
import { sortsOf, type TopSubject } from './columns.js';
import { SHORTEST_INTERVAL_MS } from './entry.js';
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
  threads?: boolean;
  arguments: boolean;
  plain?: boolean;
  wide?: boolean;
  json?: boolean;
}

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
  if (pid !== undefined) checkPid(pid);
  const named = flags.cgroup === undefined ? undefined : locateCgroup(flags.cgroup).path;
  const top = named ?? (currentLayout().find(({ root }) => root === '/') ?? currentLayout()[0])?.root;
  const subject: TopSubject =
    flags.processes || flags.threads || pid !== undefined || top === undefined ? 'processes' : 'cgroups';
  const ordering = {
    sort: checkSort(flags.sort, subject),
    isReversed: flags.reverse === true,
    isFlat: flags.flat === true,
    showsArguments: flags.arguments,
    showsThreads: flags.threads === true,
  };
  const cgroup = subject === 'cgroups' ? top : named;
  const isLive =
    process.stdout.isTTY && process.stdin.isTTY && process.env.TERM !== 'dumb' && !flags.json && !flags.plain;
  // Loaded first, so that the first interval is not cut short.
  const live = isLive ? await import('./live.js') : undefined;

  const format = flags.json ? 'json' : flags.wide ? 'wide' : 'plain';
  const machine = new TopModels({
    intervalMs,
    cgroup: live ? top : cgroup,
    // On a terminal, Tab leads to every process.
    pid: isLive ? undefined : pid,
    hasHeader: isLive,
    readsArguments: flags.arguments && (isLive || format !== 'plain' || flags.filter !== undefined),
  });
  try {
    if (subject === 'processes') await machine.watchProcesses();
    const root = pid === undefined ? undefined : machine.processes.find(pid);
    if (pid !== undefined && !root) throw noSuchProcess(pid, undefined);
    const place = { subject, cgroup, process: root, filter: flags.filter ?? '' };
    if (live) await live.showLive(machine, place, ordering, iterations);
    else await printRows(machine, place, ordering, iterations, format);
  } finally {
    machine.close();
  }
}
