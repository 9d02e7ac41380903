// The one place that decides where a target's numbers come from, for a monitor and for a probe alike.
import type { Cgroups } from '../cgroup/cgroups.js';
import { hasOwnProc } from '../common/process-identity.js';
import { gvisorLacks, isGvisor } from '../metrics/gvisor.js';
import type { Method, Methods } from '../metrics/method.js';
import { describeReason, type Reason } from '../metrics/reasons.js';
import {
  type FamilyName,
  METRICS,
  type Metric,
  type MetricSource,
  metricsOfFamily,
} from '../metrics/table.js';
import type { CgroupSources, RowLayout, SourceSpec } from '../native/source.js';
import type { Subject } from './subject.js';

/** One source of one metric. */
export interface Origin {
  readonly source: 'cgroup' | 'process' | 'host' | 'network';
  readonly method: Method;
  /** The directory that it is read from, if that is a cgroup's. */
  readonly cgroup?: string;
}

/** How one column is filled, or why it is not. */
export interface ColumnPlan {
  readonly metric: Metric;
  readonly origins: readonly Origin[];
  /** Set when there are no origins. */
  readonly absence?: Reason;
}

export interface ReadPlan {
  readonly sources: SourceSpec[];
  readonly columns: readonly ColumnPlan[];
  /** For each family, the columns of its children. */
  readonly families: readonly (readonly ColumnPlan[])[];
}

const NO_COLUMNS = { columns: [], metrics: [] };

const CONTROLLER_OF_PART: Partial<Record<Metric['part'], keyof CgroupSources>> = {
  cpu: 'cpuacct',
  memory: 'memory',
  io: 'io',
  pressure: 'unified',
  faults: 'memory',
};

function findController({ name, part }: Metric): keyof CgroupSources {
  if (name === 'spec.threadLimit') return 'pids';
  if (name.startsWith('spec.cpu') && name !== 'spec.cpuTickSeconds') return 'cpu';
  if (part === 'spec' && name.endsWith('Bytes')) return 'memory';
  const isThrottling = part === 'cpu' && name !== 'cpu.userSeconds' && name !== 'cpu.systemSeconds';
  return isThrottling ? 'cpu' : (CONTROLLER_OF_PART[part] ?? 'members');
}

const CONTROLLERS = new Map(METRICS.map((metric: Metric) => [metric, findController(metric)]));

/** Which of a target's cgroups keeps a metric. */
export const controllerOf = (metric: Metric) => CONTROLLERS.get(metric) ?? findController(metric);

/** Any cgroup can list its members, and one of v2 does so most cheaply. */
export function cgroupSourcesOf(cgroups: Cgroups): CgroupSources {
  const members = cgroups.unified ?? cgroups.pids ?? Object.values(cgroups).find(Boolean);
  return { ...cgroups, members, pids: cgroups.pids ?? members };
}

function whyAbsent(sources: readonly MetricSource[], { kind, process, cgroups }: Subject): Reason {
  if (kind === 'gpu') return { kind: 'not-for-gpus' };
  if (kind === 'host') return { kind: 'not-for-host' };
  if (sources.includes('network') || (process && sources.includes('process')))
    return { kind: 'foreign-proc' };
  if (sources.includes('cgroup')) return { kind: cgroups ? 'no-cgroup' : 'only-for-cgroups' };
  return { kind: sources.includes('process') ? 'only-for-processes' : 'only-for-host' };
}

/**
 * A cgroup misses writes that are still in the page cache, and a tree misses children that nobody waited for. So
 * I/O is read from both, and the larger stands.
 */
export const isReadFromBoth = ({ part }: Metric) => part === 'io';

/** Plans each metric of a subject, or with `family` each metric of those children. */
export function planColumns(subject: Subject, metrics: readonly Metric[], family?: FamilyName): ColumnPlan[] {
  const cgroups = subject.cgroups && cgroupSourcesOf(subject.cgroups);
  const process = subject.process && hasOwnProc() ? subject.process : undefined;
  const tree: Origin[] = process
    ? [{ source: 'process', method: process.descendants ? 'process-tree' : 'process' }]
    : [];

  // Columns share these lists, since thousands of cgroups may be planned at once.
  const ofCgroup = new Map<object, Origin[]>();

  const originsOf = (metric: Metric, sources: readonly MetricSource[]): Origin[] => {
    const isHost = subject.kind === 'host';
    if (sources.includes('network')) {
      const method = isHost ? 'host' : 'network-namespace';
      return isHost || ((process || cgroups) && hasOwnProc()) ? [{ source: 'network', method }] : [];
    }
    if (isHost) return sources.includes('host') ? [{ source: 'host', method: 'host' }] : [];
    const fromTree = sources.includes('process') ? tree : [];
    const cgroup = sources.includes('cgroup') ? cgroups?.[controllerOf(metric)] : undefined;
    if (!cgroup) return fromTree;
    const fromCgroup = ofCgroup.get(cgroup) ?? [
      { source: 'cgroup', method: cgroup.version === 1 ? 'cgroup-v1' : 'cgroup-v2', cgroup: cgroup.path },
    ];
    ofCgroup.set(cgroup, fromCgroup);
    return isReadFromBoth(metric) ? [...fromCgroup, ...fromTree] : fromCgroup;
  };

  return metrics.map((metric) => {
    const sources = family ? (metric.keyed?.[family] ?? []) : metric.sources;
    const offered = originsOf(metric, sources);
    const origins = isGvisor() ? offered.filter(({ source }) => !gvisorLacks(source, metric)) : offered;
    if (origins.length > 0) return { metric, origins, absence: undefined };
    return {
      metric,
      origins,
      absence: offered.length > 0 ? { kind: 'not-in-gvisor' } : whyAbsent(sources, subject),
    };
  });
}

/** As a result's `method` has them. Those of a family are under its name. */
export function methodsOf(columns: readonly ColumnPlan[], family?: FamilyName): Methods {
  const methods: Methods = {};
  for (const { metric, origins } of columns) {
    const [first, second] = origins;
    if (first)
      methods[family ?? metric.part] ??= second ? `${first.method} and ${second.method}` : first.method;
  }
  return methods;
}

export const describeAbsence = ({ metric, origins }: ColumnPlan, reason: Reason) =>
  describeReason(reason, { metric, cgroup: origins[0]?.cgroup });

/** Why a subject has no children of a family, if no source gives any of their columns. */
export const absenceOfFamily = (columns: readonly ColumnPlan[]) =>
  columns.every(({ absence }) => absence) ? columns[0]?.absence : undefined;

export const rowLayoutOf = (columns: number, families: readonly FamilyName[]): RowLayout => ({
  columns,
  families: families.map((family) => {
    const metrics = metricsOfFamily(family);
    const lacking = metrics.filter((metric) =>
      metric.keyed?.[family]?.some((source) => gvisorLacks(source, metric)),
    );
    return {
      family,
      metrics: metrics.map(({ name }) => name),
      placeholders: lacking.map(({ name }) => name),
    };
  }),
});

function networkOwnerOf(process: Subject['process'], cgroups: CgroupSources | undefined) {
  // isometer, Podman and systemd may each keep a container's processes one level down.
  const levels = ['.', 'leaf', 'container', 'init.scope'];
  const directory = cgroups?.members?.path;
  if (directory) return { pidLists: levels.map((level) => `${directory}/${level}/cgroup.procs`) };
  if (process?.rootIsLauncher) return { pidLists: [`/proc/${process.pid}/task/${process.pid}/children`] };
  return { ...(process && { pid: process.pid }), pidLists: [] };
}

/** The sources that fill the columns of `metrics`, in that order, and list the children of `families`. */
export function planSources(
  subject: Subject,
  metrics: readonly Metric[],
  families: readonly FamilyName[],
  { keepsFiles = true, bpfFromProcesses }: { keepsFiles?: boolean; bpfFromProcesses?: number } = {},
): ReadPlan {
  const columns = planColumns(subject, metrics);
  const keyed = families.map((family) => planColumns(subject, metricsOfFamily(family), family));
  const filled: Partial<Record<Origin['source'], { columns: number[]; metrics: string[] }>> = {};
  let firstCgroup: string | undefined;
  // The columns of children come last. They need their source, but have no place in the target's own row.
  columns.concat(...keyed).forEach(({ metric, origins }, at) => {
    for (const { source, cgroup } of origins) {
      firstCgroup ??= cgroup;
      filled[source] ??= { columns: [], metrics: [] };
      if (at >= columns.length) continue;
      filled[source].columns.push(at);
      filled[source].metrics.push(metric.name);
    }
  });

  const sources: SourceSpec[] = [];
  const { process } = subject;
  const cgroups = subject.cgroups && cgroupSourcesOf(subject.cgroups);
  // The process goes first, so that the row in which it is seen to have ended holds its cgroup's final counts.
  if (process && hasOwnProc()) {
    const descendants = process.descendants && filled.process !== undefined;
    sources.push({
      kind: 'process',
      ...process,
      descendants,
      bpfFromProcesses,
      ...(filled.process ?? NO_COLUMNS),
    });
  } else if (process) {
    sources.push({ kind: 'pid', pid: process.pid });
  }
  if (cgroups?.members) {
    // systemd may remove the v1 cgroups of a container that runs on, but never that of the freezer or that of v2.
    const lasting = subject.kind === 'container' ? (subject.cgroups?.freezer ?? cgroups.unified) : undefined;
    const directory = lasting?.path ?? firstCgroup ?? cgroups.members.path;
    sources.push({ kind: 'cgroup', cgroups, directory, keepsFiles, ...(filled.cgroup ?? NO_COLUMNS) });
  }
  if (filled.host) sources.push({ kind: 'host', ...filled.host });
  if (filled.network)
    sources.push({ kind: 'network', ...networkOwnerOf(process, cgroups), ...filled.network });
  return { sources, columns, families: keyed };
}
