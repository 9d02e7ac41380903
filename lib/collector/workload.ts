import { monotonicSeconds } from '../common/time.js';
import type { FamilyName } from '../metrics/table.js';
import {
  type ChildValues,
  MEMORY,
  MEMORY_PEAK,
  type Measurement,
  noValues,
  OOM_KILLS,
  RESIDENT,
  SYSTEM,
  TABLE,
  USER,
  type Values,
  valueAt,
} from './values.js';

/** Its labels in Prometheus. Only the outermost container has a name and an image, so that sums count each once. */
export type Names = {
  readonly id: string;
  readonly name?: string;
  readonly image?: string;
  /** The id of one of our containers that is nested in another. */
  readonly nested?: string;
  readonly container?: string;
  readonly pod?: string;
  readonly namespace?: string;
  readonly slurm_job?: string;
};

export interface Description {
  /** `own` is a Containerizer's. `container` is any other. */
  readonly kind: 'own' | 'container' | 'cgroup' | 'process' | 'host';
  readonly names: Names;
  readonly containerId?: string;
  readonly runtime?: string;
  readonly pid?: number;
  /** In milliseconds since the epoch. */
  readonly startedAt?: number;
}

export interface EventFigures {
  readonly event: string;
  /** One of the two: events that are counted in windows have no total. */
  readonly total?: number;
  readonly perSecond?: number;
  readonly coverage: number;
}

const COUNTERS = TABLE.flatMap(({ kind }, slot) => (kind === 'counter' ? [slot] : []));
/** Gauges are dropped when a workload ends, so that a sum over running workloads stays right. The peak is kept. */
const GAUGES = TABLE.flatMap(({ kind }, slot) => (kind === 'gauge' && slot !== MEMORY_PEAK ? [slot] : []));

/** The highest value within a sliding window. Reading it resets nothing, so every scraper gets the same. */
export class WindowPeak {
  readonly seconds: number;
  /** Oldest and highest first. A value that a later one matches can never be the peak again, and is dropped. */
  readonly #values: number[] = [];
  readonly #times: number[] = [];

  constructor(seconds: number) {
    this.seconds = seconds;
  }

  add(value: number, timeSeconds: number): void {
    if (Number.isNaN(value)) return;
    const values = this.#values;
    const times = this.#times;
    // Several samplers add values, so their times can be slightly out of order.
    const time = Math.max(timeSeconds, times.at(-1) ?? timeSeconds);
    let at = values.length;
    while (at > 0 && (values[at - 1] as number) <= value) at--;
    values[at] = value;
    times[at] = time;
    if (values.length > at + 1) values.length = times.length = at + 1;
    while ((times[0] as number) < time - this.seconds) {
      values.shift();
      times.shift();
    }
  }

  /** NaN if the window holds nothing. */
  at(timeSeconds: number): number {
    return this.#values[this.#times.findIndex((time) => time >= timeSeconds - this.seconds)] ?? Number.NaN;
  }
}

/** What is known of one thing that is exported. */
export class Workload {
  readonly description: Description;
  readonly cpuPeak: WindowPeak;
  readonly memoryPeak: WindowPeak;
  readonly values: Values = noValues();
  /** The highest that each counter has been. */
  readonly floors: Values = noValues();
  /** Its disks and interfaces, where they are known. */
  children: { [Family in FamilyName]?: readonly ChildValues[] } = {};
  events: readonly EventFigures[] = [];
  /** The events from before a read that failed. The ledger keeps their totals for a restart. */
  forgottenEvents: readonly EventFigures[] = [];
  absences: Readonly<Record<string, string>> = {};
  /** In milliseconds since the epoch. */
  seenAt: number | undefined;
  /** On the monotonic clock. */
  endedAtSeconds: number | undefined;
  /** 128 + n for signal n. */
  exitStatus: number | undefined;
  /** How the sampler reads its I/O, which says what `io.writeBytes` counts. */
  ioMethod: string | undefined;
  /** The highest rate of CPU use since the last frame of the stream. */
  recentCpuPeak = Number.NaN;
  /** The last sample between scrapes. It stands in for a last reading, which a cgroup that has gone cannot give. */
  readonly sampled = { userSeconds: Number.NaN, systemSeconds: Number.NaN, at: 0 };
  #readAt: number | undefined;

  constructor(description: Description, peakWindowSeconds: number) {
    this.description = description;
    this.cpuPeak = new WindowPeak(peakWindowSeconds);
    this.memoryPeak = new WindowPeak(peakWindowSeconds);
    this.#readAt = description.kind === 'own' ? description.startedAt : undefined;
  }

  get hasEnded(): boolean {
    return this.endedAtSeconds !== undefined;
  }

  /** Makes a copy that later reads do not change. It shares the peaks. */
  copy(): Workload {
    return Object.assign(new Workload(this.description, 0), this, {
      values: this.values.slice(),
      children: { ...this.children },
    });
  }

  update({ values, disks, absences = {} }: Measurement): void {
    if (this.hasEnded) return;
    const now = Date.now();
    this.#notePeak(values, now);
    this.values.set(values);
    this.#keepFromFalling();
    this.children.perDisk = disks;
    this.absences = absences;
    this.seenAt = this.#readAt = now;
  }

  /** Drops the values after a read that failed or was late. Serving the old ones would show the workload as idle. */
  forgetReading(): void {
    if (this.hasEnded) return;
    this.values.fill(Number.NaN);
    this.children = {};
    if (this.events.length > 0) this.forgottenEvents = this.events;
    this.events = [];
  }

  noteOomKills(count: number): void {
    if (!(count <= valueAt(this.floors, OOM_KILLS))) this.values[OOM_KILLS] = this.floors[OOM_KILLS] = count;
  }

  /** Keeps the totals and peaks: those of `final`, or else the last that were seen. */
  end(final?: Measurement): void {
    if (this.hasEnded) return;
    const values = this.floors.slice();
    values[MEMORY_PEAK] = valueAt(this.values, MEMORY_PEAK);
    const { userSeconds, systemSeconds, at } = this.sampled;
    if (userSeconds + systemSeconds > (valueAt(values, USER) + valueAt(values, SYSTEM) || 0)) {
      values[USER] = userSeconds;
      values[SYSTEM] = systemSeconds;
    }
    final?.values.forEach((value, slot) => {
      // A cgroup with no quota still counts periods, which were not exported while it lived.
      const isNew = Number.isNaN(valueAt(values, slot)) && this.seenAt !== undefined;
      if (!Number.isNaN(value) && !(isNew && value === 0 && TABLE[slot]?.part === 'cpu'))
        values[slot] = value;
    });
    for (const slot of GAUGES) values[slot] = Number.NaN;
    const seenAt = final ? Date.now() : Math.max(this.seenAt ?? 0, at);
    this.update({ values, disks: final?.disks ?? this.children.perDisk });
    this.seenAt = seenAt || undefined;
    this.events = this.events.filter(({ total }) => total !== undefined);
    this.endedAtSeconds = monotonicSeconds();
  }

  #notePeak(values: Values, now: number): void {
    const seconds = monotonicSeconds();
    const current = valueAt(values, MEMORY);
    this.memoryPeak.add(Number.isNaN(current) ? valueAt(values, RESIDENT) : current, seconds);
    // If the kernel's high-water mark rose since a recent read, that peak is in the window, even if no sample saw it.
    const mark = valueAt(values, MEMORY_PEAK);
    const isRecent = now - (this.#readAt ?? 0) <= this.memoryPeak.seconds * 1000;
    const before = this.seenAt === undefined ? 0 : valueAt(this.values, MEMORY_PEAK);
    if (isRecent && mark > before) this.memoryPeak.add(mark, seconds);
  }

  #keepFromFalling(): void {
    const { values, floors } = this;
    const total = valueAt(values, USER) + valueAt(values, SYSTEM);
    const [user, system] = [valueAt(floors, USER), valueAt(floors, SYSTEM)];
    // The split into user and system time can be an estimate that moves. Keep each from falling, and their sum exact.
    if (total >= user + system && (valueAt(values, USER) < user || valueAt(values, SYSTEM) < system)) {
      values[USER] = Math.max(Math.min(valueAt(values, USER), total - system), user);
      values[SYSTEM] = Math.max(total - valueAt(values, USER), system);
    }
    // Somebody else's v1 counters can be reset on purpose, which Prometheus copes with.
    const mayBeReset = this.description.kind !== 'own';
    for (const slot of COUNTERS) {
      const value = valueAt(values, slot);
      if (value < valueAt(floors, slot) && (!mayBeReset || slot === OOM_KILLS))
        values[slot] = valueAt(floors, slot);
      else if (!Number.isNaN(value)) floors[slot] = value;
    }
  }
}
