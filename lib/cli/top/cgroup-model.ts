import { posix } from 'node:path';
import { type EffectiveLimits, limitReader } from '../../cgroup/effective-limits.js';
import { labelCgroup } from '../../cgroup/identity.js';
import { machineCpus } from '../../common/machine-cpus.js';
import { limitsAt, RateMeter } from '../../metrics/rates.js';
import type { Batch } from '../../sampling/batch.js';
import type { Target } from '../../sampling/target.js';
import { type TopEntry, TopFigures } from './entry.js';

const LIMITS_REFRESH_MS = 10_000;

const SOURCES: Record<string, string> = {
  cpuPercent: 'cpu.userSeconds',
  memoryBytes: 'memory.currentBytes',
  memoryPercent: 'memory.currentBytes',
  readBytesPerSecond: 'io.readBytes',
  writeBytesPerSecond: 'io.writeBytes',
};

/** Turns one target's rows into rates. */
class Meter {
  readonly total = new TopFigures();
  #meters: Record<'cpu' | 'read' | 'write', RateMeter> | undefined;

  /** True if the row ended an interval. The first does not, nor does one that is too near the last. */
  take({ columns, timeSeconds, intervalSeconds }: Batch, row: number): boolean {
    const at = (name: string) => columns[name]?.[row] ?? Number.NaN;
    const { total } = this;
    if (columns.processes) {
      total.processes = at('processes');
      total.threads = at('threads');
      return false;
    }
    total.memoryBytes = at('memory.currentBytes');
    const isFirst = !this.#meters;
    const meter = (highestRate?: number) => new RateMeter(limitsAt(intervalSeconds, highestRate));
    this.#meters ??= { cpu: meter(machineCpus()), read: meter(), write: meter() };
    const time = timeSeconds[row] as number;
    const cores = this.#meters.cpu.read(time, at('cpu.userSeconds') + at('cpu.systemSeconds'));
    if (cores === undefined) return false;
    total.readBytesPerSecond = this.#meters.read.read(time, at('io.readBytes')) as number;
    total.writeBytesPerSecond = this.#meters.write.read(time, at('io.writeBytes')) as number;
    if (!isFirst) total.recordCpu(cores);
    return !isFirst;
  }
}

/** What the header shows. NaN is an absent value. */
export interface HostFigures {
  readonly cpuPercent: number;
  /** What is not available to a new program. Page cache that can be reclaimed is left out. */
  readonly usedBytes: number;
  readonly totalBytes: number;
  /** Over 1, 5 and 15 minutes. */
  readonly loads: readonly number[];
}

class HostMeter extends Meter {
  levels: Omit<HostFigures, 'cpuPercent'> = { usedBytes: Number.NaN, totalBytes: Number.NaN, loads: [] };

  override take(batch: Batch, row: number): boolean {
    const at = (name: string) => batch.columns[name]?.[row] ?? Number.NaN;
    if (!batch.columns.processes) {
      const totalBytes = at('memory.totalBytes');
      const loads = ['load.oneMinute', 'load.fiveMinutes', 'load.fifteenMinutes'].map(at);
      this.levels = { usedBytes: totalBytes - at('memory.availableBytes'), totalBytes, loads };
    }
    return super.take(batch, row);
  }
}

class CgroupEntry extends Meter implements TopEntry {
  readonly name: string;
  readonly path: string;
  readonly #parentPath: string | undefined;
  readonly #target: Target;
  readonly #model: CgroupModel;

  constructor(target: Target, model: CgroupModel) {
    super();
    this.path = target.name;
    this.name = labelCgroup(this.path);
    this.#parentPath = this.path === '/' ? undefined : posix.dirname(this.path);
    this.#target = target;
    this.#model = model;
  }

  get parent(): TopEntry | undefined {
    return this.#parentPath === undefined ? undefined : this.#model.find(this.#parentPath);
  }

  get limits(): EffectiveLimits {
    return this.#model.limitsOf(this.path);
  }

  whyAbsent(figure: string): string | undefined {
    return this.#target.unavailable[SOURCES[figure] ?? figure];
  }
}

/** The host and its cgroups, from a monitor's batches. */
export class CgroupModel {
  readonly #host = new HostMeter();
  #hostId: number | undefined;
  readonly #byId = new Map<number, CgroupEntry>();
  readonly #byPath = new Map<string, CgroupEntry>();
  #limits = limitReader();
  #limitsReadAt = performance.now();

  get host(): HostFigures {
    return { ...this.#host.levels, cpuPercent: this.#host.total.cpuPercent };
  }

  get entries(): TopEntry[] {
    return [...this.#byPath.values()];
  }

  find(path: string): TopEntry | undefined {
    return this.#byPath.get(path);
  }

  limitsOf(path: string): EffectiveLimits {
    return this.#limits(path);
  }

  /** True if an interval has ended. */
  take(batch: Batch): boolean {
    for (const target of batch.began) this.#begin(target);
    let hasEnded = false;
    batch.targetIds.forEach((id, row) => {
      if (id !== this.#hostId) this.#byId.get(id)?.take(batch, row);
      else if (this.#host.take(batch, row)) hasEnded = true;
    });
    for (const { id, name } of batch.ended) {
      if (this.#byPath.get(name) === this.#byId.get(id)) this.#byPath.delete(name);
      this.#byId.delete(id);
    }
    if (performance.now() - this.#limitsReadAt > LIMITS_REFRESH_MS) {
      this.#limits = limitReader();
      this.#limitsReadAt = performance.now();
    }
    return hasEnded;
  }

  #begin(target: Target): void {
    if (target.kind === 'host') {
      this.#hostId = target.id;
      return;
    }
    const entry = new CgroupEntry(target, this);
    this.#byId.set(target.id, entry);
    this.#byPath.set(entry.path, entry);
  }
}
