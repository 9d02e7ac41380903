import { existsSync } from 'node:fs';
import type { Cgroups } from '../../cgroup/cgroups.js';
import { type CgroupSources, cgroupBinding } from '../../native/cgroup.js';
import { type Absence, codeOfAbsence } from '../../native/reading.js';
import { cgroupSourcesOf, sourceOf } from '../../sampling/cgroup-usage.js';
import { noValues, type Reading, slotOf, TABLE, valueAt } from './values.js';

const QUOTA = slotOf('spec.cpuQuotaSeconds');
const READ_BYTES = slotOf('io.readBytes');
const THROTTLING = TABLE.flatMap((metric, slot) =>
  metric.part === 'cpu' && sourceOf(metric) === 'cpu' ? [slot] : [],
);
const EXPORTED = TABLE.filter(
  ({ sources, prometheus, otel }) => sources.includes('cgroup') && (prometheus || otel),
);

interface Plan {
  readonly names: readonly string[];
  readonly slots: readonly number[];
}

/** By the sources that a cgroup has. Thousands of cgroups share a few. */
const plans = new Map<string, Plan>();

function planFor(sources: CgroupSources): Plan {
  const metrics = EXPORTED.filter((metric) => sources[sourceOf(metric)]);
  const names = metrics.map(({ name }) => name);
  const plan = plans.get(`${names}`) ?? { names, slots: metrics.map((metric) => TABLE.indexOf(metric)) };
  plans.set(`${names}`, plan);
  return plan;
}

function inBrief(absence: Absence): string {
  const code = codeOfAbsence(absence);
  if (code === 'ENODATA') return 'this kernel counts cgroup v1 I/O only where a throttle has been set';
  return code ? `${absence.file}: ${code}` : `${absence.file} does not hold it`;
}

/** Reads all that is exported of a cgroup. It keeps no file open, so the cost is the same for any number. */
export class CgroupSource {
  readonly #sources: CgroupSources;
  readonly #plan: Plan;
  #absent = -1;
  #absences: Record<string, string> = {};

  constructor(cgroups: Cgroups) {
    const sources = cgroupSourcesOf(cgroups);
    // The limit on threads is in the pids hierarchy.
    this.#sources = { ...sources, members: cgroups.pids ?? sources.members };
    this.#plan = planFor(this.#sources);
  }

  /** Nothing if the cgroup has gone, or is going. */
  async read(): Promise<Reading | undefined> {
    const { names, slots } = this.#plan;
    const { values: read, devices } = await cgroupBinding().readCgroups(this.#sources, names);
    const values = noValues();
    let absent = 0;
    for (let index = 0; index < slots.length; index++) {
      const value = read[index] as number | Absence;
      if (typeof value === 'number') values[slots[index] as number] = value;
      else if (value.file === 'limit') values[slots[index] as number] = Number.POSITIVE_INFINITY;
      else absent += index + 1;
    }
    if (absent !== this.#absent) {
      if (absent > 0 && this.#hasGone(read)) return undefined;
      this.#absent = absent;
      this.#absences = this.#explain(read);
    }
    // Without a quota these stay 0, and the share of periods that are throttled would be 0/0.
    if (!Number.isFinite(valueAt(values, QUOTA))) for (const slot of THROTTLING) values[slot] = Number.NaN;
    return {
      values,
      devices: Number.isNaN(values[READ_BYTES]) ? undefined : devices,
      absences: this.#absences,
    };
  }

  #hasGone(read: readonly (number | Absence)[]): boolean {
    return (
      read.some((value) => typeof value !== 'number' && codeOfAbsence(value) === 'ENODEV') ||
      Object.values(this.#sources).some((cgroup) => cgroup && !existsSync(cgroup.path))
    );
  }

  #explain(read: readonly (number | Absence)[]): Record<string, string> {
    const entries = this.#plan.names.flatMap((name, index) => {
      const value = read[index];
      return typeof value === 'object' && value.file !== 'limit' ? [[name, inBrief(value)]] : [];
    });
    return Object.fromEntries(entries);
  }
}
