import type { Hello, LiveSample } from '../../export/live-data.js';
import { type WriteKind, writeKindOf } from '../../metrics/method.js';
import { limitsAt, RateMeter } from '../../metrics/rates.js';

export const LONGEST_SECONDS = 600;

/** What is drawn of one interval. Rates are in units a second. NaN is absent. */
export interface Point {
  readonly tick: number;
  readonly cpu: number;
  readonly cpuPeak: number;
  readonly memory: number;
  readonly read: number;
  readonly write: number;
}

export type Figure = Exclude<keyof Point, 'tick'>;

export interface Track {
  readonly id: string;
  readonly label: string;
  readonly kind: 'host' | 'container' | 'cgroup';
  readonly points: Point[];
  meters?: Record<'cpuSeconds' | 'readBytes' | 'writeBytes', RateMeter>;
  writeKind?: WriteKind;
  hasEnded: boolean;
}

export const latest = ({ points, hasEnded }: Track, figure: Figure) =>
  (hasEnded ? undefined : points.at(-1)?.[figure]) ?? Number.NaN;

/** The samples of one connection, as rates and levels. */
export class Model {
  readonly hello: Hello;
  readonly tracks = new Map<string, Track>();
  /** The newest tick, and when it was, in seconds since the epoch. */
  tick = 0;
  seconds = Date.now() / 1000;

  constructor(hello: Hello) {
    this.hello = hello;
  }

  add(sample: LiveSample): void {
    const { id, name, tick, timestamp, ended } = sample;
    const kind = id === '/' ? 'host' : name ? 'container' : 'cgroup';
    const label = id === '/' ? 'whole host' : (name ?? id);
    const known = this.tracks.get(id);
    // A container's cgroup can be found a moment before the container is, and end as a mere cgroup after.
    if (known?.kind === 'container' && !name && ended) return;
    const track: Track = known?.label === label ? known : { id, label, kind, points: [], hasEnded: false };
    this.tracks.set(id, track);
    track.hasEnded = ended === true;
    if (tick === undefined) {
      track.meters = undefined;
      return;
    }
    if (sample.ioMethod) track.writeKind = writeKindOf(sample.ioMethod);
    const meter = (highestRate?: number) => new RateMeter(limitsAt(this.hello.intervalSeconds, highestRate));
    track.meters ??= { cpuSeconds: meter(this.hello.cpus), readBytes: meter(), writeBytes: meter() };
    const { meters } = track;
    const rate = (field: keyof typeof meters) =>
      meters[field].read(timestamp / 1000, sample[field] ?? Number.NaN);
    const cores = rate('cpuSeconds');
    if (cores === undefined && tick === track.points.at(-1)?.tick) return;
    const cpu = cores ?? Number.NaN;
    track.points.push({
      tick,
      cpu,
      cpuPeak: Math.max(sample.cpuPeakCores ?? cpu, cpu),
      memory: sample.memoryBytes ?? Number.NaN,
      read: rate('readBytes') ?? Number.NaN,
      write: rate('writeBytes') ?? Number.NaN,
    });
    if (tick > this.tick) [this.tick, this.seconds] = [tick, timestamp / 1000];
  }

  forgetOld(): void {
    const oldest = this.tick - LONGEST_SECONDS / this.hello.intervalSeconds;
    for (const [id, { points, hasEnded }] of this.tracks) {
      while ((points[0]?.tick ?? oldest) < oldest) points.shift();
      if (points.length === 0 && hasEnded) this.tracks.delete(id);
    }
  }

  /** The ticks of the last `seconds`. */
  ticksOf(seconds: number): number[] {
    const length = Math.ceil(seconds / this.hello.intervalSeconds) + 1;
    return Array.from({ length }, (_, index) => this.tick - length + 1 + index);
  }

  timeOf(tick: number): number {
    return this.seconds - (this.tick - tick) * this.hello.intervalSeconds;
  }
}

/** A value for each of `ticks`, which are consecutive. Null is a gap. */
export function valuesOf({ points }: Track, figure: Figure, ticks: readonly number[]): (number | null)[] {
  const values: (number | null)[] = ticks.map(() => null);
  for (const point of points) {
    const index = point.tick - (ticks[0] ?? 0);
    if (index >= 0 && index < values.length && !Number.isNaN(point[figure])) values[index] = point[figure];
  }
  return values;
}
