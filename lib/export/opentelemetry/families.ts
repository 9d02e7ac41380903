// By the semantic conventions of v1.44.0. What they do not define is under `isometer.`.

import type { Snapshot } from '../../collector/collector.js';
import type { GpuReport } from '../../collector/gpus.js';
import type { Sampler } from '../../collector/sampler.js';
import { MEMORY_LIMIT, slotOf, valueAt } from '../../collector/values.js';
import type { Description, Workload } from '../../collector/workload.js';
import type { Exposure } from '../../metrics/exposure.js';
import type { Metric } from '../../metrics/table.js';
import {
  cachedBy,
  devicePath,
  type Family,
  familiesOfTable,
  type Labels,
  NO_LABELS,
  peakBytes,
  peakCpus,
} from '../families.js';

const UNITS = {
  seconds: 's',
  bytes: 'By',
  count: '1',
  percent: '1',
  watts: 'W',
  joules: 'J',
  celsius: 'Cel',
  hertz: 'Hz',
};
const WORKING_SET = slotOf('memory.workingSetBytes');

const describe = (metric: Metric, { help = metric.help, unit = UNITS[metric.unit] }: Exposure) => ({
  help: `${help}.`,
  unit,
});

const attributesOfDescription = cachedBy(
  ({ kind, names, containerId, runtime, pid, startedAt }: Description): Labels => {
    if (kind === 'process') {
      return {
        'process.pid': pid,
        'process.creation.time': startedAt && new Date(startedAt).toISOString(),
        'process.executable.name': names.name,
        'isometer.id': names.id,
      };
    }
    const isOutermost = names.name !== undefined;
    return {
      'isometer.id': names.id,
      'isometer.nested': names.nested,
      'isometer.slurm.job': names.slurm_job,
      'container.id': isOutermost ? containerId : undefined,
      'container.name': names.name,
      'container.image.name': kind === 'own' ? undefined : names.image,
      'container.runtime.name': runtime,
      'k8s.container.name': names.container,
      'k8s.pod.name': names.pod,
      'k8s.namespace.name': names.namespace,
    };
  },
);

export const attributesOf = ({ description }: Workload) => attributesOfDescription(description);
const isProcess = ({ description }: Workload) => description.kind === 'process';
const processesOf = cachedBy(({ workloads }: Snapshot) => workloads.filter(isProcess));
const containersOf = cachedBy(({ workloads }: Snapshot) =>
  workloads.filter((workload) => !isProcess(workload)),
);

const gpuAttributes = ({ gpu, index, driverVersion }: GpuReport): Labels => ({
  'hw.id': gpu?.uuid,
  'hw.name': `GPU ${index}`,
  'hw.model': gpu?.name,
  'hw.vendor': 'NVIDIA',
  'hw.driver_version': driverVersion,
});

type Head = Omit<Family, 'collect'>;

function ofEach(
  ownersOf: (snapshot: Snapshot) => readonly Workload[],
  head: Head,
  pointsOf: (workload: Workload, snapshot: Snapshot) => number | readonly (readonly [Labels, number])[],
): Family {
  return {
    ...head,
    collect(snapshot, emit) {
      for (const workload of ownersOf(snapshot)) {
        const points = pointsOf(workload, snapshot);
        if (typeof points === 'number') emit(attributesOf(workload), NO_LABELS, points);
        else for (const [detail, value] of points) emit(attributesOf(workload), detail, value);
      }
    },
  };
}

const uptime = ({ description, hasEnded }: Workload) =>
  hasEnded ? Number.NaN : (Date.now() - (description.startedAt ?? Number.NaN)) / 1000;

/** What containers and processes both have, beyond the table. */
const inCommon = (namespace: string, ownersOf: (snapshot: Snapshot) => readonly Workload[]) => [
  ofEach(
    ownersOf,
    { name: `${namespace}.uptime`, help: 'Time since it started.', kind: 'gauge', unit: 's' },
    uptime,
  ),
  ofEach(
    ownersOf,
    {
      name: `isometer.${namespace}.cpu.peak`,
      help: 'Its highest rate of CPU use within the peak window.',
      kind: 'gauge',
      unit: '{cpu}',
    },
    peakCpus,
  ),
  ofEach(
    ownersOf,
    {
      name: `isometer.${namespace}.memory.peak`,
      help: 'Its highest use of memory within the peak window.',
      kind: 'gauge',
      unit: 'By',
    },
    peakBytes,
  ),
];

const bySampler = (head: Head, valueIn: (sampler: Sampler, snapshot: Snapshot) => number): Family => ({
  ...head,
  collect(snapshot, emit) {
    for (const [name, sampler] of Object.entries(snapshot.samplers))
      if (sampler.size > 0) emit({ 'isometer.sampler': name }, NO_LABELS, valueIn(sampler, snapshot));
  },
});

export const openTelemetryFamilies = (): Family[] => [
  ...familiesOfTable<Workload>({
    exposuresOf: ({ part, otel }) => (otel && part !== 'gpuDevice' ? [otel] : []),
    ownersOf: containersOf,
    labelsOf: attributesOf,
    childLabels: {
      perDisk: (disk) => ({ 'system.device': devicePath(disk) }),
      perInterface: (name) => ({ 'network.interface.name': name }),
    },
    describe,
  }),
  ofEach(
    containersOf,
    {
      name: 'container.memory.available',
      help: 'Its memory limit, less its working set.',
      kind: 'amount',
      unit: 'By',
    },
    ({ values }) => Math.max(valueAt(values, MEMORY_LIMIT) - valueAt(values, WORKING_SET), 0),
  ),
  ofEach(
    containersOf,
    {
      name: 'isometer.container.perf.events',
      help: 'Perf events. Clocks are in nanoseconds.',
      kind: 'counter',
      unit: '{event}',
    },
    ({ events }) =>
      events.map(({ event, total = Number.NaN }) => [{ 'isometer.perf.event': event }, total] as const),
  ),
  ...inCommon('container', containersOf),
  ...familiesOfTable<Workload>({
    exposuresOf: ({ otelProcess }) => (otelProcess ? [otelProcess] : []),
    ownersOf: processesOf,
    labelsOf: attributesOf,
    describe,
  }),
  ...inCommon('process', processesOf),
  ...familiesOfTable<GpuReport>({
    exposuresOf: ({ part, otel }) => (otel && part === 'gpuDevice' ? [otel] : []),
    ownersOf: ({ gpus }) => gpus,
    labelsOf: gpuAttributes,
    describe,
  }),
  bySampler(
    {
      name: 'isometer.sampler.age',
      help: 'The age of the newest sample in the peaks.',
      kind: 'gauge',
      unit: 's',
    },
    (sampler, { timeSeconds }) => Math.max(timeSeconds - sampler.newestSampleSeconds, 0),
  ),
  bySampler(
    {
      name: 'isometer.sampler.missed',
      help: 'Ticks that were not taken in time.',
      kind: 'counter',
      unit: '{tick}',
    },
    (sampler) => sampler.stats().missed,
  ),
  bySampler(
    {
      name: 'isometer.sampler.discarded',
      help: 'Samples of one workload that were late.',
      kind: 'counter',
      unit: '{sample}',
    },
    (sampler) => sampler.stats().discarded,
  ),
];
