import { asIsometerError } from '../common/errors.js';
import { FAMILIES, type Metric, metricsOfFamily } from '../metrics/table.js';
import { type Delivery, type MonitorStats, type SamplerHandle, samplerBinding } from '../native/sampler.js';
import { type BatchLayout, widthOf } from './batch.js';
import { Children } from './children.js';
import { columnNameOf, type Feed, feedEvents, noteColumn } from './feed.js';
import { GpuFeeder, isGpuMetric } from './gpu-feed.js';
import type { SchedulePlan } from './monitor-options.js';
import { absenceOfFamily, type ColumnPlan, methodsOf, planSources, rowLayoutOf } from './plan.js';
import type { Subject } from './subject.js';

const NS_PER_MS = 1e6;
/** Watching a read more closely than this would cost a fast sampler much of its time in wake-ups. */
const LEAST_PATIENCE_MS = 20;
const MOST_PATIENCE_MS = 250;

/** That of the targets themselves, and then that of each family. */
function layoutsOf({ metrics, families, events, intervalMs }: SchedulePlan): [BatchLayout, ...BatchLayout[]] {
  const intervalSeconds = intervalMs / 1000;
  const columnOf = ({ name, unit, kind }: Metric) => ({ name, unit, kind, intervalSeconds });
  const eventColumns = (events?.events ?? []).map((event) => ({
    name: columnNameOf(event),
    unit: event.measure?.unit ?? 'count',
    kind: 'counter' as const,
    intervalSeconds,
  }));
  return [
    { intervalSeconds, metrics: metrics.map(columnOf), events: eventColumns },
    ...families.map((family) => ({
      childKind: FAMILIES[family].kind,
      intervalSeconds,
      metrics: metricsOfFamily(family).map(columnOf),
      events: [],
    })),
  ];
}

/** One native sampler: a thread that reads some columns of every target at one interval. */
export class Schedule {
  readonly layouts: readonly [BatchLayout, ...BatchLayout[]];
  /** One for each family. */
  readonly children: readonly Children[];
  readonly #plan: SchedulePlan;
  readonly #binding = samplerBinding();
  readonly #sampler: SamplerHandle;
  readonly #gpus: GpuFeeder;

  constructor(plan: SchedulePlan, epochNs: bigint) {
    const { intervalMs, batchIntervalMs, deadlineMs, bufferBytes } = plan;
    this.layouts = layoutsOf(plan);
    this.children = plan.families.map((family) => new Children(family));
    this.#plan = plan;
    this.#gpus = new GpuFeeder(intervalMs);
    this.#sampler = this.#binding.createSampler({
      ...rowLayoutOf(widthOf(this.layouts[0]), plan.families),
      bufferBytes,
      epochNs,
      intervalNs: Math.round(intervalMs * NS_PER_MS),
      ticksPerBatch: Math.max(1, Math.floor(batchIntervalMs / intervalMs)),
      deadlineNs: deadlineMs * NS_PER_MS,
      patienceNs: Math.min(Math.max(intervalMs / 2, LEAST_PATIENCE_MS), MOST_PATIENCE_MS) * NS_PER_MS,
    });
  }

  feedFor(subject: Subject): Feed {
    const { metrics, families, events, bpfFromProcesses } = this.#plan;
    const plan = planSources(subject, metrics, families, { bpfFromProcesses });
    const feed: Feed = {
      sources: plan.sources,
      families: plan.families,
      method: methodsOf(plan.columns),
      unavailable: {},
      filled: new Map(),
    };
    plan.columns.forEach((column, index) => {
      if (!isGpuMetric(column.metric)) noteColumn(feed, index, column.metric.name, column, column.absence);
    });
    families.forEach((family, index) => {
      const columns = plan.families[index] ?? [];
      noteColumn(
        feed,
        widthOf(this.layouts[0]) + index,
        family,
        columns[0] as ColumnPlan,
        absenceOfFamily(columns),
      );
      Object.assign(feed.method, methodsOf(columns, family));
    });
    this.#gpus.feed(feed, subject, metrics);
    if (events) feedEvents(feed, subject, events, metrics.length);
    return feed;
  }

  start(): void {
    try {
      this.#binding.startSampler(this.#sampler);
    } catch (error) {
      throw asIsometerError(
        error,
        'MONITOR_FAILED',
        'cannot start a sampling thread (is a limit on processes used up?)',
      );
    }
  }

  add(id: number, { sources, families }: Feed): void {
    this.#binding.addTarget(this.#sampler, id, sources);
    for (const [index, children] of this.children.entries()) children.addParent(id, families[index] ?? []);
  }

  remove(id: number): void {
    this.#binding.removeTarget(this.#sampler, id);
  }

  ended(): number[] {
    return this.#binding.endedTargets(this.#sampler);
  }

  drop(ids: readonly number[]): void {
    this.#binding.dropTargets(this.#sampler, ids);
    for (const children of this.children) for (const id of ids) children.endParent(id);
  }

  ready(): Promise<void> {
    return this.#binding.awaitSamples(this.#sampler);
  }

  take(): Delivery {
    return this.#binding.takeSamples(this.#sampler);
  }

  stats(): MonitorStats {
    return this.#binding.samplerStats(this.#sampler);
  }

  close(): void {
    this.#gpus.close();
    this.#binding.closeSampler(this.#sampler);
  }
}
