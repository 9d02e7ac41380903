import { posix } from 'node:path';
import { type EffectiveLimits, limitReader } from '../../cgroup/effective-limits.js';
import { labelCgroup } from '../../cgroup/identity.js';
import type { Batch } from '../../sampling/batch.js';
import type { Target } from '../../sampling/target.js';
import { type Entry, Figures } from './entry.js';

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
  readonly total = new Figures();
  #last: { time: number; cpu: number; read: number; write: number } | undefined;

  /** True if the row ended a window. One that is read off the beat can be too near the last to do so. */
  take({ columns, timeSeconds, intervalSeconds }: Batch, row: number): boolean {
    const at = (name: string) => columns[name]?.[row] ?? Number.NaN;
    const { total } = this;
    if (columns.processes) {
      total.processes = at('processes');
      total.threads = at('threads');
      return false;
    }
    total.memoryBytes = at('memory.currentBytes');
    const time = timeSeconds[row] ?? Number.NaN;
    const last = this.#last;
    if (last && time - last.time < intervalSeconds / 2) return false;
    const now = {
      time,
      cpu: at('cpu.userSeconds') + at('cpu.systemSeconds'),
      read: at('io.readBytes'),
      write: at('io.writeBytes'),
    };
    this.#last = now;
    if (!last) return false;
    // A total falls when a device is removed.
    const rate = (key: keyof typeof now) =>
      now[key] < last[key] ? Number.NaN : (now[key] - last[key]) / (time - last.time);
    total.recordCpu(rate('cpu'));
    total.readBytesPerSecond = rate('read');
    total.writeBytesPerSecond = rate('write');
    return true;
  }
}

class CgroupEntry extends Meter implements Entry {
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

  get parent(): Entry | undefined {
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
  readonly #host = new Meter();
  #hostId: number | undefined;
  readonly #byId = new Map<number, CgroupEntry>();
  readonly #byPath = new Map<string, CgroupEntry>();
  #limits = limitReader();
  #limitsReadAt = performance.now();

  get host(): Figures {
    return this.#host.total;
  }

  get entries(): Entry[] {
    return [...this.#byPath.values()];
  }

  find(path: string): Entry | undefined {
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
