import { asIsometerError } from '../common/errors.js';
import { type Delivery, type MonitorStats, type SamplerHandle, samplerBinding } from '../native/sampler.js';
import { type BatchLayout, widthOf } from './batch.js';
import { columnNameOf, feedEvents } from './event-feed.js';
import { Feed } from './feed.js';
import { GpuFeeder } from './gpu-feed.js';
import { feedMetrics } from './metric-feed.js';
import type { SchedulePlan } from './monitor-options.js';
import type { Subject } from './subject.js';

const NS_PER_MS = 1e6;
/** Watching a read more closely than this would cost a fast sampler much of its time in wake-ups. */
const LEAST_PATIENCE_MS = 20;
const MOST_PATIENCE_MS = 250;

function layoutOf({ metrics, events, intervalMs }: SchedulePlan): BatchLayout {
  const intervalSeconds = intervalMs / 1000;
  return {
    intervalSeconds,
    metrics: metrics.map(({ name, unit, kind }) => ({ name, unit, kind, intervalSeconds })),
    events: (events?.events ?? []).map((event) => ({
      name: columnNameOf(event),
      unit: event.measure?.unit ?? 'count',
      kind: 'counter',
      intervalSeconds,
    })),
  };
}

/** One native sampler: a thread that reads some columns of every target at one interval. */
export class Schedule {
  readonly layout: BatchLayout;
  readonly #plan: SchedulePlan;
  readonly #binding = samplerBinding();
  readonly #sampler: SamplerHandle;
  readonly #gpus: GpuFeeder;

  constructor(plan: SchedulePlan, epochNs: bigint) {
    const { intervalMs, batchIntervalMs, deadlineMs, bufferBytes } = plan;
    this.layout = layoutOf(plan);
    this.#plan = plan;
    this.#gpus = new GpuFeeder(intervalMs);
    this.#sampler = this.#binding.createSampler({
      columns: widthOf(this.layout),
      bufferBytes,
      epochNs,
      intervalNs: Math.round(intervalMs * NS_PER_MS),
      ticksPerBatch: Math.max(1, Math.floor(batchIntervalMs / intervalMs)),
      deadlineNs: deadlineMs * NS_PER_MS,
      patienceNs: Math.min(Math.max(intervalMs / 2, LEAST_PATIENCE_MS), MOST_PATIENCE_MS) * NS_PER_MS,
    });
  }

  feedFor(subject: Subject): Feed {
    const { metrics, events } = this.#plan;
    const feed = new Feed();
    feedMetrics(feed, subject, metrics);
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

  add(id: number, { sources }: Feed): void {
    this.#binding.addTarget(this.#sampler, id, sources);
  }

  remove(id: number): void {
    this.#binding.removeTarget(this.#sampler, id);
  }

  ended(): number[] {
    return this.#binding.endedTargets(this.#sampler);
  }

  drop(ids: readonly number[]): void {
    this.#binding.dropTargets(this.#sampler, ids);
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
