import { describeReasonBriefly, type Reason } from '../metrics/reasons.js';
import type { FamilyName, Metric } from '../metrics/table.js';
import { type ColumnPlan, controllerOf, planColumns } from '../sampling/plan.js';
import { Probe, type Reading } from '../sampling/probe.js';
import type { Subject } from '../sampling/subject.js';
import { type ChildValues, type Measurement, noValues, slotOf, TABLE, valueAt } from './values.js';

const QUOTA = slotOf('spec.cpuQuotaSeconds');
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

/** A probe of those of `metrics` that its subject has, and where their values go. */
interface SlottedProbe {
  readonly probe: Probe;
  readonly slots: readonly number[];
  absences?: Reading['absences'];
}

function openProbe(
  subject: Subject,
  metrics: readonly Metric[],
  families?: readonly FamilyName[],
): SlottedProbe {
  const present = planColumns(subject, metrics).flatMap(({ metric, absence }) => (absence ? [] : metric));
  return {
    probe: new Probe(subject, present, { families, keepsFiles: false }),
    slots: present.map((metric) => TABLE.indexOf(metric)),
  };
}

/** The parts that a subject lacks for want of a controller. A missing limit, or throttling, is no gap. */
function partsWithNoCgroup(subject: Subject): Record<string, string> {
  const absences: Record<string, string> = {};
  for (const { metric, absence } of planColumns(subject, EXPORTED)) {
    if (absence?.kind === 'no-cgroup' && !isLimit(metric) && !isThrottling(metric))
      absences[metric.part] = describeReasonBriefly(absence, metric);
  }
  return absences;
}

/** A disk's key is the kernel's device number, which has 20 bits of minor beneath the major. */
const toDisk = ({ key, values }: Reading['children'][number]): ChildValues => ({
  name: `${Math.floor(key / 2 ** 20)}:${key % 2 ** 20}`,
  values,
});

/** Reads what is exported of one workload. It keeps no cgroup file open, so it can serve any number of them. */
export class WorkloadProbe {
  readonly #limits: SlottedProbe | undefined;
  readonly #limitsLastMs: number;
  readonly #foundAtMs = performance.now();
  readonly #values = noValues();
  readonly #absences: Record<string, string>;
  #subject: Subject;
  #usage: SlottedProbe;
  #hasQuota = false;
  #limitsDueMs = 0;
  #isClosed = false;

  /** Limits are a third of the files and seldom change, so they may be read as seldom as every `limitsLastMs`. */
  constructor(subject: Subject, limitsLastMs = 0) {
    this.#subject = subject;
    this.#absences = partsWithNoCgroup(subject);
    this.#limitsLastMs = limitsLastMs;
    this.#limits = subject.cgroups && openProbe({ ...subject, process: undefined }, EXPORTED.filter(isLimit));
    this.#usage = this.#openUsage();
  }

  /** Gives nothing if the workload has ended. The next read overwrites the values. */
  async read(): Promise<Measurement | undefined> {
    const now = performance.now();
    const limits = now >= this.#limitsDueMs ? this.#limits : undefined;
    // The limits of a new cgroup may not all have been set yet, so they are read again sooner.
    if (limits) this.#limitsDueMs = now + Math.min(now - this.#foundAtMs, this.#limitsLastMs);
    const taken = this.#take(this.#usage);
    if (limits) await Promise.all([taken, this.#take(limits)]);
    let reading = await taken;
    const { process, cgroups } = this.#subject;
    // A container's cgroups outlive the root of its tree if its launcher is killed.
    const hasLostTree = reading.hasEnded && process && cgroups;
    if (hasLostTree) {
      this.#subject = { ...this.#subject, process: undefined };
      for (const slot of this.#usage.slots) this.#values[slot] = Number.NaN;
    }
    if (!this.#isClosed && (hasLostTree || this.#hasQuota !== Number.isFinite(this.#values[QUOTA]))) {
      this.#usage.probe.close();
      this.#usage = this.#openUsage();
      reading = await this.#take(this.#usage);
    }
    if (reading.hasEnded) return undefined;
    const { children, unlisted } = reading;
    const disks = children.length > 0 ? children.map(toDisk) : NO_DISKS;
    return {
      values: this.#values,
      disks: cgroups && unlisted.length === 0 ? disks : undefined,
      absences: this.#absences,
    };
  }

  close(): void {
    this.#isClosed = true;
    this.#usage.probe.close();
    this.#limits?.probe.close();
  }

  /** Throttling is read only under a quota. Without one it stays 0, and the share of throttled periods is 0/0. */
  #openUsage(): SlottedProbe {
    this.#hasQuota = Number.isFinite(this.#values[QUOTA]);
    for (const slot of THROTTLING) this.#values[slot] = Number.NaN;
    const metrics = EXPORTED.filter(
      (metric) => !isLimit(metric) && (this.#hasQuota || !isThrottling(metric)),
    );
    return openProbe(this.#subject, metrics, this.#subject.cgroups && PER_DISK);
  }

  async #take(from: SlottedProbe): Promise<Reading> {
    const reading = await from.probe.read({ background: true });
    const { slots } = from;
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
    return reading;
  }

  #noteAbsences({ probe, slots }: SlottedProbe, reading: Reading): void {
    const absences = this.#absences;
    if (!this.#subject.cgroups && this.#subject.process) {
      for (const name in absences) delete absences[name];
      Object.assign(absences, probe.toUsage(reading).unavailable);
      return;
    }
    slots.forEach((slot, at) => {
      const { metric } = probe.columns[at] as ColumnPlan;
      if (Number.isNaN(this.#values[slot]))
        absences[metric.name] = describeReasonBriefly(reading.absences[at] as Reason, metric);
      else delete absences[metric.name];
    });
  }
}

const SAMPLED = TABLE.filter(({ name }) => name === 'cpu.userSeconds' || name === 'memory.currentBytes');

/** What to sample between scrapes. Resident memory only stands in for a cgroup's, so it is no reason to walk a tree. */
export function sampledTarget(subject: Subject) {
  const { name, cgroups, process } = subject;
  const needsTree = planColumns(subject, SAMPLED).some(({ origins }) => origins[0]?.source !== 'cgroup');
  return { target: { name, cgroups, ...(needsTree && process) } };
}
