import { readOrEmpty } from '../../common/kernel-text.js';
import { limitsAt, RateMeter } from '../../metrics/rates.js';
import type { Batch } from '../../sampling/batch.js';
import { TargetMeter } from './meter.js';

/** Each is a share of the last interval, from 0 to 1. */
export interface CpuFigures {
  readonly number: number;
  readonly user: number;
  readonly system: number;
}

/** What the header shows. NaN is an absent value. */
export interface HostFigures {
  readonly cpuPercent: number;
  /** What is not available to a new program, which is `used` in `free`. */
  readonly usedBytes: number;
  /** `buff/cache` in `free`. */
  readonly cacheBytes: number;
  readonly totalBytes: number;
  /** Over 1, 5 and 15 minutes. */
  readonly loads: readonly number[];
  /** Those that are online, in order. */
  readonly cpus: readonly CpuFigures[];
}

class Cpu implements CpuFigures {
  readonly number: number;
  user = Number.NaN;
  system = Number.NaN;
  readonly #user: RateMeter;
  readonly #system: RateMeter;

  constructor(name: string, intervalSeconds: number) {
    this.number = Number(name.slice('cpu'.length));
    this.#user = new RateMeter(limitsAt(intervalSeconds, 1));
    this.#system = new RateMeter(limitsAt(intervalSeconds, 1));
  }

  take({ columns, timeSeconds }: Batch, row: number): void {
    const read = (meter: RateMeter, name: string) =>
      meter.read(timeSeconds[row] as number, columns[name]?.[row] ?? Number.NaN);
    this.user = read(this.#user, 'cpu.userSeconds') ?? this.user;
    this.system = Math.min(read(this.#system, 'cpu.systemSeconds') ?? this.system, 1 - this.user);
  }
}

/**
 * Page cache, and the kernel's caches of inodes and names. The monitor has no metric for the second, and asking it
 * for the first would read a dear file of every cgroup.
 */
function readCacheBytes(): number {
  const sizes = readOrEmpty('/proc/meminfo').match(/(?<=^(?:Buffers|Cached|SReclaimable): +)\d+/gm);
  return sizes?.reduce((sum, kibibytes) => sum + 1024 * Number(kibibytes), 0) ?? Number.NaN;
}

/** The host and its CPUs, from a monitor's batches. */
export class HostModel {
  readonly #meter = new TargetMeter();
  readonly #cpus = new Map<number, Cpu>();
  readonly #intervalSeconds: number;
  #id: number | undefined;
  #levels = { usedBytes: Number.NaN, cacheBytes: Number.NaN, totalBytes: Number.NaN, loads: [] as number[] };

  constructor(intervalMs: number) {
    this.#intervalSeconds = intervalMs / 1000;
  }

  get figures(): HostFigures {
    const cpus = [...this.#cpus.values()].sort((left, right) => left.number - right.number);
    return { ...this.#levels, cpuPercent: this.#meter.total.cpuPercent, cpus };
  }

  /** True if an interval has ended. */
  take(batch: Batch): boolean {
    for (const { id, kind, name } of batch.began) {
      if (kind === 'host') this.#id = id;
      if (kind === 'cpu') this.#cpus.set(id, new Cpu(name, this.#intervalSeconds));
    }
    let hasEnded = false;
    batch.targetIds.forEach((id, row) => {
      if (id !== this.#id) this.#cpus.get(id)?.take(batch, row);
      else if (this.#takeOwn(batch, row)) hasEnded = true;
    });
    for (const { id } of batch.ended) this.#cpus.delete(id);
    return hasEnded;
  }

  #takeOwn(batch: Batch, row: number): boolean {
    const at = (name: string) => batch.columns[name]?.[row] ?? Number.NaN;
    if (batch.columns['load.oneMinute']) {
      this.#levels = {
        usedBytes: at('memory.totalBytes') - at('memory.availableBytes'),
        cacheBytes: readCacheBytes(),
        totalBytes: at('memory.totalBytes'),
        loads: ['load.oneMinute', 'load.fiveMinutes', 'load.fifteenMinutes'].map(at),
      };
    }
    return this.#meter.take(batch, row);
  }
}
