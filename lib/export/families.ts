// What the Prometheus and OpenTelemetry exporters share: a named set of series, and how the table gives them.
import { readlinkSync } from 'node:fs';
import { basename } from 'node:path';
import type { Snapshot } from '../collector/collector.js';
import { TABLE, type Values } from '../collector/values.js';
import type { Workload } from '../collector/workload.js';
import type { Exposure } from '../metrics/exposure.js';
import { type FamilyName, type Metric, metricsOfFamily } from '../metrics/table.js';

/** A label that is undefined is left out. Reuse the objects: their encodings are cached by identity. */
export type Labels = Readonly<Record<string, string | number | undefined>>;

export const NO_LABELS: Labels = {};

/** `owner` says whose the value is, and `detail` which of its values. A value that is not finite is left out. */
export type Emit = (owner: Labels, detail: Labels, value: number) => void;

export interface Family {
  readonly name: string;
  readonly help: string;
  /** An `amount` is a gauge that can be summed over workloads. */
  readonly kind: 'counter' | 'gauge' | 'amount';
  readonly unit?: string;
  collect(snapshot: Snapshot, emit: Emit): void;
}

/** A workload or a GPU. */
interface Measured {
  readonly values: Values;
  readonly children?: Workload['children'];
}

export interface Scheme<Owner extends Measured> {
  exposuresOf(metric: Metric): readonly Exposure[];
  ownersOf(snapshot: Snapshot): readonly Owner[];
  labelsOf(owner: Owner): Labels;
  /** The families that are exported by child, and the labels that tell a child by its name. */
  readonly childLabels?: { readonly [Name in FamilyName]?: (name: string, exposure: Exposure) => Labels };
  describe(metric: Metric, exposure: Exposure): Pick<Family, 'help' | 'unit'>;
}

interface Term {
  readonly metric: Metric;
  readonly exposure: Exposure;
  readonly slot: number;
}

/** Remembers what `make` gives for each key, for as long as the key lives. */
export function cachedBy<Key extends object, Value>(make: (key: Key) => Value): (key: Key) => Value {
  const cache = new WeakMap<Key, Value>();
  return (key) => {
    let value = cache.get(key);
    if (value === undefined) {
      value = make(key);
      cache.set(key, value);
    }
    return value;
  };
}

/** Caches labels by a name. Devices and interfaces come and go, so it is emptied when it grows large. */
export function labelsBy(make: (key: string) => Labels): (key: string) => Labels {
  const cache = new Map<string, Labels>();
  return (key) => {
    if (cache.size > 1000) cache.clear();
    if (!cache.has(key)) cache.set(key, make(key));
    return cache.get(key) as Labels;
  };
}

/** Turns `major:minor` into a path such as /dev/vda. It gives the numbers back if sysfs does not know them. */
export function devicePath(device: string): string {
  try {
    return `/dev/${basename(readlinkSync(`/sys/dev/block/${device}`))}`;
  } catch {
    return device;
  }
}

function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}

function seriesOf(terms: readonly [Term, ...Term[]], childLabels: Scheme<Measured>['childLabels'] = {}) {
  const [{ metric, exposure }] = terms;
  const { labels = NO_LABELS, scale = 1, unlimited = Number.NaN } = exposure;
  // Dividing by 1000 is exact more often than multiplying by 0.001.
  const [times, over] = scale < 1 ? [1, Math.round(1 / scale)] : [scale, 1];
  const slots = terms.map(({ slot }) => slot);
  const family = (Object.keys(childLabels) as FamilyName[]).find((name) => metric.keyed?.[name]);
  const column = family ? metricsOfFamily(family).indexOf(metric) : -1;
  const labelsOfChild = labelsBy((name) => ({
    ...(family && childLabels[family]?.(name, exposure)),
    ...labels,
  }));
  return ({ values, children }: Measured, owner: Labels, emit: Emit) => {
    const own = family && children?.[family];
    if (own) for (const child of own) emit(owner, labelsOfChild(child.name), child.values[column] as number);
    if (own || exposure.hasDeviceNumbers) return;
    let sum = 0;
    for (let term = 0; term < slots.length; term++) sum += values[slots[term] as number] as number;
    if (sum === Number.POSITIVE_INFINITY) emit(owner, labels, unlimited);
    else if (!Number.isNaN(sum)) emit(owner, labels, times === 1 ? sum / over : Math.round(sum * times));
  };
}

function kindOf({ metric, exposure }: Term): Family['kind'] {
  if (metric.kind === 'counter') return 'counter';
  return ['bytes', 'count'].includes(metric.unit) && exposure.isAdditive !== false ? 'amount' : 'gauge';
}

/** One family for each name that the table's rows give under `scheme`. */
export function familiesOfTable<Owner extends Measured>(scheme: Scheme<Owner>): Family[] {
  const terms = TABLE.flatMap((metric, slot) =>
    scheme.exposuresOf(metric).map((exposure) => ({ metric, exposure, slot })),
  );
  return groupBy(terms, ({ exposure }) => exposure.name).map((named) => {
    const [first] = named;
    const series = groupBy(named, ({ exposure }) => JSON.stringify(exposure.labels ?? {})).map((summed) =>
      seriesOf(summed, scheme.childLabels),
    );
    return {
      name: first.exposure.name,
      kind: kindOf(first),
      ...scheme.describe(first.metric, first.exposure),
      collect(snapshot, emit) {
        const owners = scheme.ownersOf(snapshot);
        for (const write of series) for (const owner of owners) write(owner, scheme.labelsOf(owner), emit);
      },
    };
  });
}

/** The highest rate of CPU use in the window. That of a workload that has ended stays as it was. */
export const peakCpus = ({ cpuPeak, endedAtSeconds }: Workload, { timeSeconds }: Snapshot) =>
  cpuPeak.at(endedAtSeconds ?? timeSeconds);

export const peakBytes = ({ memoryPeak, endedAtSeconds }: Workload, { timeSeconds }: Snapshot) =>
  memoryPeak.at(endedAtSeconds ?? timeSeconds);

/** Merges the two sets, for a library that takes plain objects. */
export function presentLabels(owner: Labels, detail: Labels): Record<string, string | number> {
  const labels: Record<string, string | number> = {};
  for (const set of [owner, detail]) {
    for (const name in set) {
      const value = set[name];
      if (value !== undefined) labels[name] = value;
    }
  }
  return labels;
}
