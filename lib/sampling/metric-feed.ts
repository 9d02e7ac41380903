import { hasOwnProc } from '../common/process-identity.js';
import type { Method } from '../metrics/method.js';
import { describeReason, type Reason } from '../metrics/reasons.js';
import type { Metric } from '../metrics/table.js';
import { cgroupSourcesOf, sourceOf } from './cgroup-usage.js';
import type { Feed } from './feed.js';
import { isGpuMetric } from './gpu-feed.js';
import type { Subject } from './subject.js';

function whyNotKept({ sources }: Metric, { kind, process, cgroups }: Subject): Reason {
  if (kind === 'gpu') return { kind: 'not-for-gpus' };
  if (kind === 'host') return { kind: 'not-for-host' };
  if (process && sources.includes('process')) return { kind: 'foreign-proc' };
  if (!sources.includes('cgroup')) return { kind: 'only-for-processes' };
  return { kind: cgroups ? 'no-cgroup' : 'only-for-cgroups' };
}

/** Takes each metric from the subject's cgroups if they have it, and otherwise from its processes. */
export function feedMetrics(feed: Feed, subject: Subject, metrics: readonly Metric[]): void {
  const process = subject.process && hasOwnProc() ? subject.process : undefined;
  const cgroups = subject.cgroups && cgroupSourcesOf(subject.cgroups);
  const noColumns = () => ({ metrics: [] as string[], columns: [] as number[] });
  const chosen = { cgroup: noColumns(), process: noColumns(), host: noColumns() };

  metrics.forEach((metric, column) => {
    if (isGpuMetric(metric)) return;
    const { name, part, sources } = metric;
    const cgroup = sources.includes('cgroup') ? cgroups?.[sourceOf(metric)] : undefined;
    const describe = (reason: Reason) => describeReason(reason, { metric, cgroup: cgroup?.path });
    const fill = (source: keyof typeof chosen, method: Method) => {
      chosen[source].metrics.push(name);
      chosen[source].columns.push(column);
      feed.method[part] ??= method;
      feed.filled.set(column, { name, describe });
    };
    if (cgroup) fill('cgroup', `cgroup-v${cgroup.version}`);
    else if (process && sources.includes('process'))
      fill('process', process.descendants ? 'process-tree' : 'process');
    else if (subject.kind === 'host' && sources.includes('host')) fill('host', 'host');
    else feed.unavailable[name] = describe(whyNotKept(metric, subject));
  });

  // The process goes first, so that the row in which it is seen to have ended holds its cgroup's final counts.
  if (process) feed.sources.push({ kind: 'process', ...process, ...chosen.process });
  else if (subject.process) feed.sources.push({ kind: 'pid', pid: subject.process.pid });
  if (cgroups?.members) {
    const first = metrics[chosen.cgroup.columns[0] ?? -1];
    const directory = ((first && cgroups[sourceOf(first)]) ?? cgroups.members).path;
    feed.sources.push({ kind: 'cgroup', cgroups, directory, ...chosen.cgroup });
  }
  if (subject.kind === 'host') feed.sources.push({ kind: 'host', ...chosen.host });
}
