import type { NativeSample } from '../native/nvml.js';
import type { GpuFigure } from './figure.js';

/** The driver samples at a period of its own, from 1/6 s to 1 s by model. */
const SHORTEST_PERIOD_MS = 1000 / 6;
const LONGEST_PERIOD_MS = 1000;
const SLACK_MS = 100;
const LOOK_BACK_MS = LONGEST_PERIOD_MS + SLACK_MS;

export interface Load {
  readonly utilizationPercent: GpuFigure;
  /** It has had a sample, or has been watched for long enough to be called idle. */
  readonly isSettled: boolean;
}

interface Tracked {
  readonly listedAtMs: number;
  /** It was there before we began to look, so the samples that the driver keeps speak for it. */
  readonly predatesUs: boolean;
  latest?: { sample: NativeSample; arrivedAtMs: number };
}

/** Turns one GPU's samples, which come only for busy processes and only now and then, into levels. */
export class ProcessLoads {
  #tracked = new Map<number, Tracked>();
  #periodMs = LONGEST_PERIOD_MS;
  #newestStamp = 0;
  #updatedAtMs = Number.NEGATIVE_INFINITY;
  #unmatchedAtMs = Number.NEGATIVE_INFINITY;

  /** What to ask the driver for: samples stamped after this, in microseconds since the epoch. */
  since(epochMs: number): number {
    const earliest = (epochMs - LOOK_BACK_MS) * 1000;
    // A stamp from the future is left over from before the clock was set back.
    return this.#newestStamp > (epochMs + SLACK_MS) * 1000 ? earliest : Math.max(this.#newestStamp, earliest);
  }

  /** `atMs` is monotonic. `window` bounds the stamps that can be believed. */
  update(
    pids: readonly number[],
    samples: readonly NativeSample[],
    atMs: number,
    window: { since: number; epochMs: number },
  ): void {
    const predatesUs = atMs - this.#updatedAtMs > LOOK_BACK_MS;
    const before = this.#tracked;
    this.#tracked = new Map(pids.map((pid) => [pid, before.get(pid) ?? { listedAtMs: atMs, predatesUs }]));
    this.#updatedAtMs = atMs;

    const isSound = ({ percent, epochMicroseconds: stamp }: NativeSample) =>
      percent <= 100 && stamp > window.since && stamp <= (window.epochMs + LOOK_BACK_MS) * 1000;
    for (const sample of samples.filter(isSound).sort((a, b) => a.epochMicroseconds - b.epochMicroseconds)) {
      this.#newestStamp = sample.epochMicroseconds;
      const tracked = this.#tracked.get(sample.pid);
      if (tracked) this.#accept(tracked, sample, atMs);
      else if (sample.percent > 0 && !before.has(sample.pid)) this.#unmatchedAtMs = atMs;
    }
  }

  /** Of a process that was listed in the last update. */
  of(pid: number): Load {
    const { latest, listedAtMs, predatesUs } = this.#tracked.get(pid) as Tracked;
    const isRecent = (atMs: number) => this.#updatedAtMs - atMs < this.#periodMs + SLACK_MS;
    if (latest && isRecent(latest.arrivedAtMs))
      return { utilizationPercent: latest.sample.percent, isSettled: true };
    if (!latest && isRecent(this.#unmatchedAtMs))
      return { utilizationPercent: { kind: 'gpu-load-unmatched' }, isSettled: false };
    const isSettled = !isRecent(listedAtMs);
    return { utilizationPercent: isSettled || predatesUs ? 0 : { kind: 'gpu-not-sampled' }, isSettled };
  }

  #accept(tracked: Tracked, sample: NativeSample, atMs: number): void {
    const gapMs = (sample.epochMicroseconds - (tracked.latest?.sample.epochMicroseconds ?? 0)) / 1000;
    if (gapMs > 0) this.#periodMs = Math.max(Math.min(this.#periodMs, gapMs), SHORTEST_PERIOD_MS);
    tracked.latest = { sample, arrivedAtMs: atMs };
  }
}
