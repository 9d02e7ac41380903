import { printable, quoteCommand } from '../../common/text.js';
import type { RunResult } from '../../containers/run-result.js';
import { verdictOf } from '../../export/outcome.js';
import { formatBytes, formatCount, formatSeconds } from '../../metrics/format.js';
import { WRITES, writeKindOf } from '../../metrics/method.js';
import { describeReason } from '../../metrics/reasons.js';
import type { PerfCount } from '../../metrics/usage.js';

type Row = readonly [label: string, value: string, remark?: string];

const LONGEST_COMMAND = 200;
const SHORTEST_WAIT_SECONDS = 0.1;
/** Waits are shown once one of them takes this share of the wall time. */
const NOTABLE_WAIT_SHARE = 0.1;
const percent = (ratio: number) => `${(ratio * 100).toFixed(1)}%`;

function resourceRows({ wallSeconds, cpu, memory, io, method }: RunResult): Row[] {
  const rows: Row[] = [];
  if (wallSeconds !== undefined) rows.push(['wall time', formatSeconds(wallSeconds)]);
  if (cpu) {
    const total = cpu.userSeconds + cpu.systemSeconds;
    const split = `user ${formatSeconds(cpu.userSeconds)}, system ${formatSeconds(cpu.systemSeconds)}`;
    const cores = wallSeconds && wallSeconds >= 0.01 ? `, ${(total / wallSeconds).toFixed(2)} cores` : '';
    rows.push(['cpu time', formatSeconds(total), split + cores]);
    if (cpu.throttledSeconds) {
      rows.push([
        'throttled',
        formatSeconds(cpu.throttledSeconds),
        `in ${cpu.throttledPeriods} of ${cpu.periods} periods`,
      ]);
    }
  }
  return [...rows, ...memoryRows(memory), ...(io ? ioRows(io, method.io) : [])];
}

function memoryRows(memory: RunResult['memory']): Row[] {
  const { peakBytes, peakRssBytes, oomKills } = memory ?? {};
  const rows: Row[] = [];
  if (peakBytes !== undefined && peakBytes !== peakRssBytes) {
    rows.push(['peak memory', formatBytes(peakBytes), 'charged to it, page cache included']);
  }
  if (peakRssBytes !== undefined)
    rows.push(['peak resident', formatBytes(peakRssBytes), 'summed over processes, sampled']);
  if (oomKills) rows.push(['oom kills', formatCount(oomKills)]);
  return rows;
}

function ioRows({ readBytes, writeBytes }: NonNullable<RunResult['io']>, method: string | undefined): Row[] {
  const { label, meaning } = WRITES[writeKindOf(method)];
  return [
    ['disk read', formatBytes(readBytes)],
    [label, formatBytes(writeBytes), writeBytes > 0 ? meaning : ''],
  ];
}

function gpuRows({ gpu }: RunResult): Row[] {
  const { peakMemoryBytes, meanUtilizationPercent, devices = [] } = gpu ?? {};
  const rows: Row[] = [];
  if (peakMemoryBytes !== undefined)
    rows.push(['peak gpu memory', formatBytes(peakMemoryBytes), 'its own processes, sampled']);
  if (meanUtilizationPercent !== undefined)
    rows.push(['gpu busy', percent(meanUtilizationPercent / 100), 'its own processes, mean']);
  for (const {
    index,
    name,
    shared,
    energyJoules,
    meanUtilizationPercent: busy,
    measuredSeconds = 0,
  } of devices) {
    const whole = `the whole ${name ?? 'device'}, over ${formatSeconds(measuredSeconds)}`;
    const remark = shared ? `${whole}, shared with other processes` : whole;
    if (busy !== undefined) rows.push([`gpu ${index} busy`, percent(busy / 100), remark]);
    if (energyJoules !== undefined)
      rows.push([`gpu ${index} energy`, `${energyJoules.toFixed(1)} J`, remark]);
  }
  return rows;
}

function formatPerf({ value, unit }: PerfCount): string {
  if (unit === 'ms') return formatSeconds(value / 1000);
  return unit === 'count' ? formatCount(value) : `${value.toFixed(2)} ${unit}`;
}

function perfRows({ perf, rates }: RunResult): Row[] {
  const { instructionsPerCycle, branchMissRatio, cacheMissRatio } = rates;
  const rateOf: Record<string, string | false> = {
    instructions: instructionsPerCycle !== undefined && `${instructionsPerCycle.toFixed(2)} per cycle`,
    branch_misses: branchMissRatio !== undefined && `${percent(branchMissRatio)} of branches`,
    cache_misses: cacheMissRatio !== undefined && `${percent(cacheMissRatio)} of references`,
  };
  return Object.entries(perf).map(([name, count]) => {
    const scaled = count.coverage < 0.9995 && `scaled from ${percent(count.coverage)} of the time`;
    const rate = Object.hasOwn(rateOf, name) && rateOf[name];
    return [name, formatPerf(count), [rate, scaled].filter(Boolean).join(', ')];
  });
}

/** One line such as "waited 24 s for a CPU, 0.3 s for disk", if any of the waits slowed the run. */
function waits({ pressure = {}, wallSeconds = 0 }: RunResult): string[] {
  const stalls = [
    { what: 'a CPU', seconds: pressure.cpu?.someSeconds ?? 0 },
    { what: 'memory', seconds: pressure.memory?.someSeconds ?? 0 },
    { what: 'disk', seconds: pressure.io?.someSeconds ?? 0 },
  ].filter(({ seconds }) => seconds >= SHORTEST_WAIT_SECONDS);
  if (!stalls.some(({ seconds }) => seconds >= NOTABLE_WAIT_SHARE * wallSeconds)) return [];
  const phrases = stalls
    .sort((one, other) => other.seconds - one.seconds)
    .map(({ what, seconds }) => `${seconds.toFixed(seconds < 10 ? 1 : 0)} s for ${what}`);
  return [`waited ${phrases.join(', ')}`];
}

/** One line for each reason, so that six hardware events do not take six lines. */
function absences({ unavailable }: RunResult): string[] {
  const byReason = new Map<string, string[]>();
  for (const [path, reason] of Object.entries(unavailable)) {
    // Most commands have nothing to do with the machine's GPUs.
    if (path === 'gpu' && reason === describeReason({ kind: 'gpu-not-seen' })) continue;
    byReason.set(reason, [...(byReason.get(reason) ?? []), path.replace(/^perf\./, '')]);
  }
  return [...byReason].map(([reason, paths]) => `not measured: ${paths.join(', ')} (${reason})`);
}

function notes(result: RunResult): string[] {
  const { leftoverProcesses: left, message, warnings, method } = result;
  const methods = Object.entries(method)
    .filter(([part]) => part !== 'rss')
    .sort();
  return [
    ...(message ? [message] : []),
    ...waits(result),
    ...(left
      ? [`${left} ${left === 1 ? 'process was' : 'processes were'} left running: counted, then killed`]
      : []),
    ...warnings.map((warning) => `warning: ${warning}`),
    ...absences(result),
    `method: ${methods.map(([part, name]) => `${part} ${name}`).join('; ')}`,
  ];
}

export function formatSummary(result: RunResult): string {
  const rows = [...resourceRows(result), ...gpuRows(result), ...perfRows(result)];
  const labelWidth = Math.max(...rows.map(([label]) => label.length));
  const valueWidth = Math.max(...rows.map(([, value]) => value.length));
  const table = rows.map(([label, value, remark = '']) =>
    `${label.padEnd(labelWidth)}  ${value.padStart(valueWidth)}  ${remark}`.trimEnd(),
  );
  const command = quoteCommand(result.command);
  const shown = command.length > LONGEST_COMMAND ? `${command.slice(0, LONGEST_COMMAND)}...` : command;
  const body = [...table, '', ...notes(result)].map((line) => line && `  ${printable(line)}`);
  return `\n${shown}: ${verdictOf(result)}\n\n${body.join('\n')}\n`;
}
