import { existsSync } from 'node:fs';
import type { Cgroups } from '../cgroup/cgroups.js';
import { describeReason, describeReasonBriefly, type Reason } from '../metrics/reasons.js';
import type { Metric } from '../metrics/table.js';
import type { DeviceIoUsage } from '../metrics/usage.js';
import { type CgroupReader, cgroupBinding } from '../native/cgroup.js';
import type { CgroupSources } from '../native/source.js';
import { cgroupSourcesOf, controllerOf } from '../sampling/plan.js';
import { readInBatch } from './cgroup-batch.js';
import { type Measurement, noValues, slotOf, TABLE, valueAt } from './values.js';

const QUOTA = slotOf('spec.cpuQuotaSeconds');
const READ_BYTES = slotOf('io.readBytes');
const NO_DEVICES: readonly DeviceIoUsage[] = [];
const EXPORTED = TABLE.filter(
  ({ sources, prometheus, otel }) => sources.includes('cgroup') && (prometheus || otel),
);

const isLimit = ({ part }: Metric) => part === 'spec';
const isThrottling = (metric: Metric) => metric.part === 'cpu' && controllerOf(metric) === 'cpu';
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

interface Reader {
  readonly plan: Plan;
  readonly handle: CgroupReader;
}

const readerOf = (sources: CgroupSources, plan: Plan): Reader => ({
  plan,
  handle: cgroupBinding().createCgroupReader(sources, plan.names),
});

/** Reads all that is exported of a cgroup. It keeps no file open, so the cost of each is the same for any number. */
export class CgroupSource {
  readonly #sources: CgroupSources;
  readonly #plans: Readonly<Record<'withQuota' | 'withoutQuota', Plan>>;
  readonly #limits: Reader;
  readonly #limitsLastMs: number;
  readonly #foundAtMs = performance.now();
  readonly #values = noValues();
  readonly #absences: Record<string, string> = {};
  #usage: Reader | undefined;
  #limitsDueMs = 0;
  #isGone = false;

  /** Limits are a third of the files and seldom change, so they may be read as seldom as every `limitsLastMs`. */
  constructor(cgroups: Cgroups, limitsLastMs = 0) {
    const sources = cgroupSourcesOf(cgroups);
    const all = EXPORTED.filter((metric) => sources[controllerOf(metric)]);
    const usage = all.filter((metric) => !isLimit(metric));
    // The limit on threads is in the pids hierarchy, though v2 lists members more cheaply.
    const limitSources = { ...sources, members: cgroups.pids ?? sources.members };
    for (const metric of EXPORTED) {
      if (!sources[controllerOf(metric)] && controllerOf(metric) !== 'cpu' && !isLimit(metric))
        this.#absences[metric.part] = describeReason({ kind: 'no-cgroup' }, { metric });
    }
    this.#sources = sources;
    this.#limits = readerOf(limitSources, planFor(all.filter(isLimit)));
    this.#limitsLastMs = limitsLastMs;
    this.#plans = {
      withQuota: planFor(usage),
      withoutQuota: planFor(usage.filter((metric) => !isThrottling(metric))),
    };
  }

  /** Nothing if the cgroup has gone, or is going. The next read overwrites its values. */
  async read(): Promise<Measurement | undefined> {
    const values = this.#values;
    const now = performance.now();
    const usage = this.#usageReader();
    const areLimitsDue = now >= this.#limitsDueMs;
    // Those of a new cgroup may not all have been set yet.
    if (areLimitsDue) this.#limitsDueMs = now + Math.min(now - this.#foundAtMs, this.#limitsLastMs);
    const taken = this.#take(usage);
    if (areLimitsDue) await Promise.all([taken, this.#take(this.#limits)]);
    let devices = await taken;
    if (this.#usageReader() !== usage) devices = await this.#take(this.#usageReader());
    if (this.#isGone) return undefined;
    return {
      values,
      devices: Number.isNaN(values[READ_BYTES]) ? undefined : devices,
      absences: this.#absences,
    };
  }

  #usageReader(): Reader {
    // Without a quota these stay 0, and the share of periods that are throttled would be 0/0.
    const plan = this.#plans[Number.isFinite(this.#values[QUOTA]) ? 'withQuota' : 'withoutQuota'];
    if (this.#usage?.plan === plan) return this.#usage;
    for (const slot of THROTTLING) this.#values[slot] = Number.NaN;
    this.#usage = readerOf(this.#sources, plan);
    return this.#usage;
  }

  async #take({ plan, handle }: Reader): Promise<readonly DeviceIoUsage[]> {
    const { slots } = plan;
    const { batch, index, offset } = readInBatch(handle, slots.length);
    const { values, absences, devices } = await batch;
    for (let at = 0; at < slots.length; at++) {
      const value = valueAt(values, offset + at);
      if (!Number.isNaN(value)) this.#values[slots[at] as number] = value;
    }
    const changed = absences[index];
    if (changed) this.#noteAbsences(plan, changed);
    return devices[index] ?? NO_DEVICES;
  }

  #noteAbsences({ names, slots }: Plan, absences: readonly (Reason | undefined)[]): void {
    const failures = names.flatMap((name, at) => {
      const absence = absences[at];
      delete this.#absences[name];
      if (!absence) return [];
      this.#values[slots[at] as number] = absence.kind === 'no-limit' ? Number.POSITIVE_INFINITY : Number.NaN;
      if (absence.kind === 'no-limit') return [];
      this.#absences[name] = describeReasonBriefly(absence);
      return 'code' in absence ? absence.code : undefined;
    });
    this.#isGone ||=
      failures.includes('ENODEV') ||
      (failures.length > 0 && Object.values(this.#sources).some((one) => one && !existsSync(one.path)));
  }
}
