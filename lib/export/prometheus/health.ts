import type { Snapshot } from '../../collector/collector.js';
import type { Sampler } from '../../collector/sampler.js';
import { absentIfShort } from '../../common/errors.js';
import { type Family, NO_LABELS } from '../families.js';

const kindOf = (name: string) => (name.endsWith('_total') ? 'counter' : 'gauge');

export const single = (name: string, help: string, valueIn: (snapshot: Snapshot) => number): Family => ({
  name,
  help,
  kind: kindOf(name),
  collect: (snapshot, emit) => emit(NO_LABELS, NO_LABELS, valueIn(snapshot)),
});

const bySampler = (
  name: string,
  help: string,
  valueIn: (sampler: Sampler, snapshot: Snapshot) => number,
): Family => ({
  name,
  help,
  kind: kindOf(name),
  collect(snapshot, emit) {
    for (const [sampler, one] of Object.entries(snapshot.samplers))
      emit({ sampler }, NO_LABELS, valueIn(one, snapshot));
  },
});

const UNAVAILABLE: Family = {
  name: 'isometer_unavailable',
  help: 'Workloads for which a metric could not be measured, and why.',
  kind: 'gauge',
  collect({ workloads, gpuFailure, misnamed }, emit) {
    const counts = new Map<string, Map<string, number>>();
    for (const { absences } of workloads) {
      for (const metric in absences) {
        const reasons = counts.get(metric) ?? new Map<string, number>();
        const reason = absences[metric] as string;
        counts.set(metric, reasons.set(reason, (reasons.get(reason) ?? 0) + 1));
      }
    }
    for (const [metric, reasons] of counts)
      for (const [reason, count] of reasons) emit({ metric, reason }, NO_LABELS, count);
    if (misnamed > 0) emit({ metric: 'all', reason: 'its path is not UTF-8' }, NO_LABELS, misnamed);
    if (gpuFailure) emit({ metric: 'gpuDevice', reason: gpuFailure }, NO_LABELS, 1);
  },
};

/** How the measuring itself is going. */
export const HEALTH: readonly Family[] = [
  single('container_scrape_error', '1 if any workload could not be read for this scrape.', ({ failures }) =>
    Math.sign(failures),
  ),
  single(
    'isometer_read_duration_seconds',
    'How long reading took for this scrape.',
    ({ readSeconds }) => readSeconds,
  ),
  single(
    'isometer_read_failures_total',
    'Readings of a workload that failed or were late.',
    ({ failuresSoFar }) => failuresSoFar,
  ),
  single(
    'isometer_peak_window_seconds',
    'How far back the peaks look.',
    ({ peakWindowSeconds }) => peakWindowSeconds,
  ),
  UNAVAILABLE,
  {
    name: 'isometer_gpu_read_failures_total',
    help: 'Scrapes at which a GPU did not answer, or a figure that it supports failed.',
    kind: 'counter',
    collect({ gpus }, emit) {
      for (const { index, failures } of gpus) emit({ gpu: index }, NO_LABELS, failures);
    },
  },
  bySampler(
    'isometer_sampler_interval_seconds',
    'The time between ticks.',
    ({ intervalSeconds }) => intervalSeconds,
  ),
  bySampler('isometer_sampler_targets', 'Workloads that are sampled at each tick.', ({ size }) => size),
  bySampler(
    'isometer_sample_age_seconds',
    'The age of the newest sample in the peaks.',
    (sampler, { timeSeconds }) =>
      sampler.size > 0 ? Math.max(timeSeconds - sampler.newestSampleSeconds, 0) : Number.NaN,
  ),
  bySampler('isometer_sampler_ticks_total', 'Ticks that were taken.', (sampler) => sampler.stats().samples),
  bySampler(
    'isometer_sampler_missed_ticks_total',
    'Ticks that were not taken in time.',
    (sampler) => sampler.stats().missed,
  ),
  bySampler(
    'isometer_sampler_dropped_ticks_total',
    'Ticks that were overwritten before they were used.',
    (sampler) => sampler.stats().dropped,
  ),
  bySampler(
    'isometer_sampler_discarded_readings_total',
    'Samples of one workload that were late.',
    (sampler) => sampler.stats().discarded,
  ),
];

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** The cost of the whole process. A program that embeds the exporter has prom-client's own. */
export const PROCESS_COST: readonly Family[] = [
  single(
    'process_cpu_seconds_total',
    'CPU time of this process, in user mode and in the kernel.',
    cpuSeconds,
  ),
  single(
    'process_resident_memory_bytes',
    'Resident memory of this process.',
    () => absentIfShort(process.memoryUsage.rss) ?? Number.NaN,
  ),
  single('process_start_time_seconds', 'When this process started, since the epoch.', () =>
    Math.floor(performance.timeOrigin / 1000),
  ),
];
