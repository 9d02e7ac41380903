import type { Metric } from '../metrics/table.js';
import { type Absence, codeOfAbsence } from '../native/reading.js';
import { cgroupSourcesOf, describeCgroupAbsence, sourceOf } from './cgroup-usage.js';
import type { Feed } from './feed.js';
import { isGpuMetric } from './gpu-feed.js';
import { describeProcessAbsence } from './process-tree.js';
import type { Subject } from './subject.js';

function describeHostAbsence(absence: Absence, metric: Metric): string {
  const code = codeOfAbsence(absence);
  if (!code) return `/proc/${absence.file} holds no valid ${metric.name}`;
  const isOff = metric.part === 'pressure' && (code === 'ENOENT' || code === 'ENOTSUP');
  return isOff
    ? 'pressure stall accounting is off: boot with psi=1'
    : `cannot read /proc/${absence.file}: ${code}`;
}

function whyNotKept({ sources }: Metric, { kind }: Subject): string {
  if (kind === 'gpu') return 'a GPU has only the gpuDevice metrics';
  if (kind === 'host') return 'the kernel does not keep it for the whole host';
  return sources.includes('cgroup')
    ? 'the kernel keeps it only for cgroups'
    : 'the kernel keeps it only for processes';
}

/** Takes each metric from the subject's cgroups if they have it, and otherwise from its processes. */
export function feedMetrics(feed: Feed, subject: Subject, metrics: readonly Metric[]): void {
  const { process } = subject;
  const cgroups = subject.cgroups && cgroupSourcesOf(subject.cgroups);
  const noColumns = () => ({ metrics: [] as string[], columns: [] as number[] });
  const chosen = { cgroup: noColumns(), process: noColumns(), host: noColumns() };

  metrics.forEach((metric, column) => {
    if (isGpuMetric(metric)) return;
    const { name, part, sources } = metric;
    const fill = (source: keyof typeof chosen, method: string, describe: (absence: Absence) => string) => {
      chosen[source].metrics.push(name);
      chosen[source].columns.push(column);
      feed.method[part] ??= method;
      feed.filled.set(column, { name, describe });
    };
    const cgroup = sources.includes('cgroup') ? cgroups?.[sourceOf(metric)] : undefined;
    if (cgroup) {
      fill('cgroup', `cgroup-v${cgroup.version}`, (absence) =>
        describeCgroupAbsence(absence, metric, cgroup),
      );
    } else if (process && sources.includes('process')) {
      fill('process', process.descendants ? 'process-tree' : 'process', describeProcessAbsence);
    } else if (subject.kind === 'host' && sources.includes('host')) {
      fill('host', 'host', (absence) => describeHostAbsence(absence, metric));
    } else if (cgroups && sources.includes('cgroup')) {
      feed.unavailable[name] = describeCgroupAbsence({ file: '', errno: 0 }, metric, undefined);
    } else {
      feed.unavailable[name] = whyNotKept(metric, subject);
    }
  });

  // The process goes first, so that the row in which it is seen to have ended holds its cgroup's final counts.
  if (process) feed.sources.push({ kind: 'process', ...process, ...chosen.process });
  if (cgroups?.members) {
    const first = metrics[chosen.cgroup.columns[0] ?? -1];
    const directory = ((first && cgroups[sourceOf(first)]) ?? cgroups.members).path;
    feed.sources.push({ kind: 'cgroup', cgroups, directory, ...chosen.cgroup });
  }
  if (subject.kind === 'host') feed.sources.push({ kind: 'host', ...chosen.host });
}
