import { existsSync } from 'node:fs';
import type { Cgroups } from '../../cgroup/cgroups.js';
import type { Metric } from '../../metrics/table.js';
import type { DeviceIoUsage } from '../../metrics/usage.js';
import { type CgroupSources, cgroupBinding } from '../../native/cgroup.js';
import { type Absence, codeOfAbsence } from '../../native/reading.js';
import { cgroupSourcesOf, sourceOf } from '../../sampling/cgroup-usage.js';
import { noValues, type Reading, slotOf, TABLE } from './values.js';

const QUOTA = slotOf('spec.cpuQuotaSeconds');
const READ_BYTES = slotOf('io.readBytes');
const EXPORTED = TABLE.filter(
  ({ sources, prometheus, otel }) => sources.includes('cgroup') && (prometheus || otel),
);

const isLimit = ({ part }: Metric) => part === 'spec';
const isThrottling = (metric: Metric) => metric.part === 'cpu' && sourceOf(metric) === 'cpu';
const THROTTLING = TABLE.flatMap((metric, slot) => (isThrottling(metric) ? [slot] : []));

interface Plan {
  readonly names: readonly string[];
  readonly slots: readonly number[];
}

/** Thousands of cgroups share a few. */
const plans = new Map<string, Plan>();

function planFor(metrics: readonly Metric[]): Plan {
  const names = metrics.map(({ name }) => name);
  const plan = plans.get(`${names}`) ?? { names, slots: metrics.map((metric) => TABLE.indexOf(metric)) };
  plans.set(`${names}`, plan);
  return plan;
}

const isUnlimited = ({ file }: Absence) => file === 'limit';

function inBrief(absence: Absence): string {
  const code = codeOfAbsence(absence);
  if (code === 'ENODATA') return 'this kernel counts cgroup v1 I/O only where a throttle has been set';
  return code ? `${absence.file}: ${code}` : `${absence.file} does not hold it`;
}

/** Reads all that is exported of a cgroup. It keeps no file open, so the cost of each is the same for any number. */
export class CgroupSource {
  readonly #sources: CgroupSources;
  /** The limit on threads is in the pids hierarchy, though v2 lists members more cheaply. */
  readonly #limitSources: CgroupSources;
  readonly #plans: Readonly<Record<'limits' | 'withQuota' | 'withoutQuota', Plan>>;
  readonly #limitsLastMs: number;
  readonly #foundAtMs = performance.now();
  readonly #values = noValues();
  readonly #absences: Record<string, string> = {};
  #limitsDueMs = 0;

  /** Limits are a third of the files and seldom change, so they may be read as seldom as every `limitsLastMs`. */
  constructor(cgroups: Cgroups, limitsLastMs = 0) {
    const sources = cgroupSourcesOf(cgroups);
    const all = EXPORTED.filter((metric) => sources[sourceOf(metric)]);
    const usage = all.filter((metric) => !isLimit(metric));
    this.#sources = sources;
    this.#limitSources = { ...sources, members: cgroups.pids ?? sources.members };
    this.#limitsLastMs = limitsLastMs;
    this.#plans = {
      limits: planFor(all.filter(isLimit)),
      withQuota: planFor(usage),
      withoutQuota: planFor(usage.filter((metric) => !isThrottling(metric))),
    };
  }

  /** Nothing if the cgroup has gone, or is going. */
  async read(): Promise<Reading | undefined> {
    const values = this.#values;
    const now = performance.now();
    if (now >= this.#limitsDueMs) {
      if (!(await this.#readInto(this.#limitSources, this.#plans.limits))) return undefined;
      // Those of a new cgroup may not all have been set yet.
      this.#limitsDueMs = now + Math.min(now - this.#foundAtMs, this.#limitsLastMs);
    }
    // Without a quota these stay 0, and the share of periods that are throttled would be 0/0.
    const hasQuota = Number.isFinite(values[QUOTA]);
    if (!hasQuota) for (const slot of THROTTLING) values[slot] = Number.NaN;
    const devices = await this.#readInto(this.#sources, this.#plans[hasQuota ? 'withQuota' : 'withoutQuota']);
    return (
      devices && {
        values: values.slice(),
        devices: Number.isNaN(values[READ_BYTES]) ? undefined : devices,
        absences: this.#absences,
      }
    );
  }

  async #readInto(sources: CgroupSources, { names, slots }: Plan): Promise<DeviceIoUsage[] | undefined> {
    const { values: read, devices } = await cgroupBinding().readCgroups(sources, names);
    const values = this.#values;
    for (let index = 0; index < slots.length; index++) {
      const value = read[index] as number | Absence;
      const slot = slots[index] as number;
      const name = names[index] as string;
      if (typeof value === 'number' || isUnlimited(value)) {
        if (Number.isNaN(values[slot])) delete this.#absences[name];
        values[slot] = typeof value === 'number' ? value : Number.POSITIVE_INFINITY;
      } else if (this.#absences[name] !== inBrief(value)) {
        if (this.#hasGone(value)) return undefined;
        this.#absences[name] = inBrief(value);
        values[slot] = Number.NaN;
      }
    }
    return devices;
  }

  #hasGone(absence: Absence): boolean {
    return (
      codeOfAbsence(absence) === 'ENODEV' ||
      Object.values(this.#sources).some((cgroup) => cgroup && !existsSync(cgroup.path))
    );
  }
}
