import { IsometerError } from '../../common/errors.js';
import type { Reason } from '../../metrics/reasons.js';
import { metricsOf } from '../../metrics/table.js';
import type { Usage } from '../../metrics/usage.js';
import { checkPid, noSuchProcess, type ProcessPart } from '../subject.js';
import { toUsage } from '../to-usage.js';
import { listProcesses } from './list.js';
import type { PsRow } from './parse.js';

function treeOf(root: PsRow, rows: Iterable<PsRow>): PsRow[] {
  const children = new Map<number, PsRow[]>();
  for (const row of rows) {
    const siblings = children.get(row.parentPid);
    if (siblings) siblings.push(row);
    else children.set(row.parentPid, [row]);
  }
  // A set is iterated as it grows, and ends the cycle that a reused pid could make.
  const tree = new Set([root]);
  for (const { pid } of tree) for (const child of children.get(pid) ?? []) tree.add(child);
  return [...tree];
}

/** By metric: its value, or why it has none. */
function totalsOf(living: readonly PsRow[]): Record<string, number | Reason> {
  const sum = (of: (row: PsRow) => number) => living.reduce((total, row) => total + of(row), 0);
  const hundredths = (of: (row: PsRow) => number) => Math.round(100 * sum(of)) / 100;
  const hidden = living.find(({ state }) => state === 'unreadable');
  const gap: Reason | false = hidden
    ? { kind: 'hidden-from-ps', pid: hidden.pid }
    : living.length === 0 && { kind: 'exited' };
  const cpuGap: Reason | false =
    gap || (living.some((row) => row.userSeconds === undefined) && { kind: 'no-cpu-split-in-ps' });
  return {
    'cpu.userSeconds': cpuGap || hundredths((row) => row.userSeconds ?? 0),
    'cpu.systemSeconds': cpuGap || hundredths((row) => Math.max(row.cpuSeconds - (row.userSeconds ?? 0), 0)),
    'memory.rssBytes': gap || sum((row) => row.rssBytes),
    processes: living.length,
  };
}

/** `usage` without /proc. ps knows only the processes that are alive, so those that have ended add nothing. */
export async function usageFromPs(
  pid: number,
  parts: readonly (ProcessPart | 'gpu')[],
  descendants: boolean,
): Promise<Usage> {
  checkPid(pid);
  const { rows } = await listProcesses();
  const root = rows.get(pid);
  if (!root) throw noSuchProcess(pid);
  if (root.state === 'unreadable') {
    throw new IsometerError(
      'PROCESS_UNREADABLE',
      `ps may not read process ${pid}. Run as its user, or as root.`,
    );
  }
  const tree = descendants ? treeOf(root, rows.values()) : [root];
  const totals = totalsOf(tree.filter(({ state }) => state !== 'ended'));
  const metrics = [...metricsOf('process', [...parts, 'pids']), ...metricsOf('gpu', parts)];
  const values = metrics.map(({ name }): number | Reason => totals[name] ?? { kind: 'not-in-ps' });
  return toUsage(
    metrics.map((metric) => ({ metric, origins: [{ source: 'process', method: 'ps' }] })),
    values,
  );
}
