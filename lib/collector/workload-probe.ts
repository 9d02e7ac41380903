import { hasOwnProc } from '../common/process-identity.js';
import { describeReasonBriefly, type Reason } from '../metrics/reasons.js';
import type { FamilyName, Metric } from '../metrics/table.js';
import { type ColumnPlan, controllerOf, planColumns } from '../sampling/plan.js';
import { type ChildReading, deviceNumberOf, figureAt, Probe, type Reading } from '../sampling/probe.js';
import type { Subject } from '../sampling/subject.js';
import type { TargetSpec } from '../sampling/target.js';
import { type ChildValues, type Measurement, noValues, slotOf, TABLE, valueAt } from './values.js';

const QUOTA = slotOf('spec.cpuQuotaSeconds');
const ESSENTIAL = ['cpu.userSeconds', 'memory.currentBytes'];
const IN_BACKGROUND = { background: true };
const PER_DISK: readonly FamilyName[] = ['perDisk'];
const NO_DISKS: readonly ChildValues[] = [];
/** A network is exported only by interface, and GPUs are read for all workloads at once. */
const EXPORTED = TABLE.filter(
  ({ sources, prometheus, otel, otelProcess }) =>
    (prometheus || otel || otelProcess) &&
    sources.some((source) => source === 'cgroup' || source === 'process' || source === 'host'),
);

const isLimit = ({ part }: Metric) => part === 'spec';
const isThrottling = (metric: Metric) => metric.part === 'cpu' && controllerOf(metric) === 'cpu';
const THROTTLING = TABLE.flatMap((metric, slot) => (isThrottling(metric) ? [slot] : []));

/** Some rows of the table, and their slots in `Values`. */
interface Rows {
  readonly metrics: readonly Metric[];
  readonly slots: readonly number[];
}

/** What there is to read of a subject. */
interface ExportPlan extends Readonly<Record<'limits' | 'withQuota' | 'withoutQuota', Rows>> {
  /** What it could have, but is not read, and why. A missing limit, or throttling, is no gap. */
  readonly absences: Readonly<Record<string, string>>;
  /**
   * Whether its CPU time or its memory can come only from its processes. If not, they are not read at all, since
   * following a tree keeps a dozen files open.
   */
  readonly needsTree: boolean;
  /** The slots of the metrics that only its processes give. */
  readonly treeSlots: readonly number[];
}

/** Subjects with the same controllers have the same plan, so thousands of cgroups share a few. */
const plans = new Map<string, ExportPlan>();

export function planOf(subject: Subject): ExportPlan {
  const { kind, process, cgroups = {} } = subject;
  const controllers = Object.entries(cgroups).map(([controller, cgroup]) => cgroup && controller);
  const key = `${kind} ${process && hasOwnProc()} ${controllers}`;
  const known = plans.get(key);
  if (known) return known;
  const columns = planColumns(subject, EXPORTED);
  const isFromTree = ({ origins }: ColumnPlan) => origins[0]?.source === 'process';
  const needsTree = columns.some(
    ({ metric, origins }) => ESSENTIAL.includes(metric.name) && origins[0]?.source !== 'cgroup',
  );
  const slotsOf = (metrics: readonly Metric[]) => metrics.map((metric) => TABLE.indexOf(metric));
  const read = columns.filter((column) => !column.absence && (needsTree || !isFromTree(column)));
  const rows = (isWanted: (metric: Metric) => boolean): Rows => {
    const metrics = read.map(({ metric }) => metric).filter(isWanted);
    return { metrics, slots: slotsOf(metrics) };
  };
  const absences: Record<string, string> = {};
  for (const column of columns) {
    const { metric, absence } = column;
    if (absence?.kind === 'no-cgroup' && !isLimit(metric) && !isThrottling(metric))
      absences[metric.part] = describeReasonBriefly(absence, metric);
    if (isFromTree(column) && !needsTree && metric.prometheus)
      absences[metric.name] = describeReasonBriefly({ kind: 'only-on-request' });
  }
  const plan = {
    limits: rows(isLimit),
    withQuota: rows((metric) => !isLimit(metric)),
    withoutQuota: rows((metric) => !isLimit(metric) && !isThrottling(metric)),
    absences,
    needsTree,
    treeSlots: slotsOf(columns.filter(isFromTree).map(({ metric }) => metric)),
  };
  plans.set(key, plan);
  return plan;
}

/** What to sample between scrapes. */
export function sampledTarget(subject: Subject): TargetSpec {
  const { name, cgroups, process } = subject;
  return { target: { name, cgroups, ...(planOf(subject).needsTree && process) } };
}

interface OpenProbe {
  readonly probe: Probe;
  readonly rows: Rows;
  /** Those of its last reading. */
  absences?: Reading['absences'];
}

const openProbe = (subject: Subject, rows: Rows, families?: readonly FamilyName[]): OpenProbe => ({
  probe: new Probe(subject, rows.metrics, { families, keepsFiles: false }),
  rows,
  absences: undefined,
});

const toDisk = ({ key, values }: ChildReading): ChildValues => ({ name: deviceNumberOf(key), values });

/** Reads what is exported of one workload. It keeps no cgroup file open, so it can serve any number of them. */
export class WorkloadProbe {
  readonly #limits: OpenProbe | undefined;
  readonly #limitsLastMs: number;
  readonly #foundAtMs = performance.now();
  readonly #values = noValues();
  readonly #absences: Record<string, string>;
  readonly #subject: Subject;
  readonly #plan: ExportPlan;
  #usage: OpenProbe;
  #hasQuota = false;
  #limitsDueMs = 0;
  #isClosed = false;

  /** Limits are a third of the files and seldom change, so they may be read as seldom as every `limitsLastMs`. */
  constructor(subject: Subject, limitsLastMs = 0) {
    const plan = planOf(subject);
    const cgroupsAlone = { kind: subject.kind, name: subject.name, cgroups: subject.cgroups };
    this.#plan = plan;
    this.#subject = plan.needsTree ? subject : cgroupsAlone;
    this.#absences = { ...plan.absences };
    this.#limitsLastMs = limitsLastMs;
    this.#limits = subject.cgroups && openProbe(cgroupsAlone, plan.limits);
    this.#usage = this.#openUsage();
  }

  /** Gives nothing if the workload has ended. The next read overwrites the values. */
  async read(): Promise<Measurement | undefined> {
    const now = performance.now();
    const limits = now >= this.#limitsDueMs ? this.#limits : undefined;
    // The limits of a new cgroup may not all have been set yet, so they are read again sooner.
    if (limits) this.#limitsDueMs = now + Math.min(now - this.#foundAtMs, this.#limitsLastMs);
    const taken = this.#usage.probe.read(IN_BACKGROUND);
    if (limits) this.#take(limits, (await Promise.all([taken, limits.probe.read(IN_BACKGROUND)]))[1]);
    let reading = await taken;
    if (!this.#isClosed && this.#hasQuota !== Number.isFinite(this.#values[QUOTA])) {
      this.#usage.probe.close();
      this.#usage = this.#openUsage();
      reading = await this.#usage.probe.read(IN_BACKGROUND);
    }
    this.#take(this.#usage, reading);
    if (reading.hasEnded) return undefined;
    const { children, unlisted } = reading;
    const disks = children.length > 0 ? children.map(toDisk) : NO_DISKS;
    return {
      values: this.#values,
      disks: this.#subject.cgroups && unlisted.length === 0 ? disks : undefined,
      absences: this.#absences,
    };
  }

  close(): void {
    this.#isClosed = true;
    this.#usage.probe.close();
    this.#limits?.probe.close();
  }

  /** Throttling is read only under a quota. Without one it stays 0, and the share of throttled periods is 0/0. */
  #openUsage(): OpenProbe {
    this.#hasQuota = Number.isFinite(this.#values[QUOTA]);
    for (const slot of THROTTLING) this.#values[slot] = Number.NaN;
    const rows = this.#plan[this.#hasQuota ? 'withQuota' : 'withoutQuota'];
    return openProbe(this.#subject, rows, this.#subject.cgroups && PER_DISK);
  }

  #take(from: OpenProbe, reading: Reading): void {
    const { slots } = from.rows;
    const { values, absences } = reading;
    let haveAbsencesChanged = absences !== from.absences;
    from.absences = absences;
    for (let at = 0; at < slots.length; at++) {
      const slot = slots[at] as number;
      let value = valueAt(values, at);
      if (Number.isNaN(value) && absences[at]?.kind === 'no-limit') value = Number.POSITIVE_INFINITY;
      haveAbsencesChanged ||= Number.isNaN(value) !== Number.isNaN(valueAt(this.#values, slot));
      this.#values[slot] = value;
    }
    if (haveAbsencesChanged) this.#noteAbsences(from, reading);
  }

  #noteAbsences({ probe, rows }: OpenProbe, reading: Reading): void {
    const absences = this.#absences;
    if (!this.#subject.cgroups && this.#subject.process) {
      for (const name in absences) delete absences[name];
      Object.assign(absences, probe.toUsage(reading).unavailable);
      return;
    }
    rows.slots.forEach((slot, at) => {
      const metric = TABLE[slot] as Metric;
      if (Number.isNaN(this.#values[slot]))
        absences[metric.name] = describeReasonBriefly(figureAt(reading, at) as Reason, metric);
      else delete absences[metric.name];
    });
  }
}
