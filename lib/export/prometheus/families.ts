import { hostname, totalmem } from 'node:os';
import type { Snapshot } from '../../collector/collector.js';
import type { GpuReport } from '../../collector/gpus.js';
import type { EventFigures, Workload } from '../../collector/workload.js';
import type { Exposure } from '../../metrics/exposure.js';
import type { Metric } from '../../metrics/table.js';
import {
  devicePath,
  type Emit,
  type Family,
  familiesOfTable,
  type Labels,
  labelsBy,
  NO_LABELS,
  peakBytes,
  peakCpus,
} from '../families.js';
import { HEALTH, single } from './health.js';

type Write = (workload: Workload, emit: (detail: Labels, value: number) => void, snapshot: Snapshot) => void;

function describe(metric: Metric, { help = metric.help, unit, unlimited }: Exposure) {
  return { help: `${help}${unit ? `, in ${unit}` : ''}.${unlimited === 0 ? ' 0 is no limit.' : ''}` };
}

function dcgmLabels({ index, gpu, driverVersion }: GpuReport): Labels {
  return {
    gpu: index,
    UUID: gpu?.uuid,
    pci_bus_id: gpu?.pciBusId,
    device: gpu?.minor === undefined ? undefined : `nvidia${gpu.minor}`,
    modelName: gpu?.name,
    // dcgm-exporter renamed the first to the second, and dashboards use both.
    Hostname: hostname(),
    hostname: hostname(),
    DCGM_FI_DRIVER_VERSION: driverVersion,
  };
}

const ofGpus = (prefix: string, labelsOf: (gpu: GpuReport) => Labels) =>
  familiesOfTable<GpuReport>({
    exposuresOf: ({ part, prometheus = [] }) =>
      part === 'gpuDevice' ? prometheus.filter(({ name }) => name.startsWith(prefix)) : [],
    ownersOf: ({ gpus }) => gpus,
    labelsOf,
    describe,
  });

function ofWorkloads(name: string, help: string, write: Write): Family {
  return {
    name,
    help,
    kind: name.endsWith('_total') ? 'counter' : 'gauge',
    collect(snapshot: Snapshot, emit: Emit) {
      let owner = NO_LABELS;
      const emitOwn = (detail: Labels, value: number) => emit(owner, detail, value);
      for (const workload of snapshot.workloads) {
        owner = workload.description.names;
        write(workload, emitOwn, snapshot);
      }
    },
  };
}

const oneEach = (
  name: string,
  help: string,
  valueOfOne: (workload: Workload, snapshot: Snapshot) => number | undefined,
) =>
  ofWorkloads(name, help, (workload, emit, snapshot) =>
    emit(NO_LABELS, valueOfOne(workload, snapshot) ?? Number.NaN),
  );

const inSeconds = (milliseconds = Number.NaN) => Math.floor(milliseconds / 1000);

const eventLabels = labelsBy((event) => ({ event }));

function diskLabels(disk: string, { hasDeviceNumbers }: Exposure): Labels {
  const [major, minor] = hasDeviceNumbers ? disk.split(':') : [];
  return { device: devicePath(disk), major, minor };
}

const byEvent = (name: string, help: string, field: Exclude<keyof EventFigures, 'event'>) =>
  ofWorkloads(name, help, ({ events }, emit) => {
    for (const figures of events) emit(eventLabels(figures.event), figures[field] ?? Number.NaN);
  });

/** Every family that the agent and `isometer/prometheus` have in common. */
export const prometheusFamilies = (): Family[] => [
  ...familiesOfTable<Workload>({
    exposuresOf: ({ part, prometheus = [] }) => (part === 'gpuDevice' ? [] : prometheus),
    ownersOf: ({ workloads }) => workloads,
    labelsOf: ({ description }) => description.names,
    childLabels: { perDisk: diskLabels, perInterface: (name) => ({ interface: name }) },
    describe,
  }),
  byEvent(
    'container_perf_events_total',
    'Perf events, scaled for multiplexing. Clocks are in nanoseconds.',
    'total',
  ),
  byEvent(
    'container_perf_events_scaling_ratio',
    'The share of the time for which an event had a counter.',
    'coverage',
  ),
  byEvent(
    'isometer_container_perf_events_per_second',
    'Perf events a second in the last window.',
    'perSecond',
  ),
  oneEach('container_start_time_seconds', 'When it started, since the epoch.', ({ description }) =>
    inSeconds(description.startedAt),
  ),
  oneEach(
    'container_last_seen',
    'When it was last known to exist, in seconds since the epoch.',
    ({ seenAt }) => inSeconds(seenAt),
  ),
  oneEach(
    'isometer_container_cpu_peak_cores',
    'Its highest rate of CPU use within the peak window.',
    peakCpus,
  ),
  oneEach(
    'isometer_container_memory_peak_bytes',
    'Its highest use of memory within the peak window.',
    peakBytes,
  ),
  oneEach(
    'isometer_container_exit_status',
    'How it ended: its exit code, or 128 plus the signal.',
    ({ exitStatus }) => exitStatus,
  ),
  single('machine_cpu_cores', 'Logical CPUs.', ({ hasHost, cpus }) => (hasHost ? cpus : Number.NaN)),
  single('machine_memory_bytes', 'Memory that the kernel manages.', ({ hasHost }) =>
    hasHost ? totalmem() : Number.NaN,
  ),
  ...ofGpus('DCGM_', dcgmLabels),
  ...ofGpus('isometer_', ({ index, gpu }) => ({ gpu: index, UUID: gpu?.uuid })),
  ...HEALTH,
];
