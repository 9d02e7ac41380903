import { posix } from 'node:path';
import { type EffectiveLimits, limitReader } from '../../cgroup/effective-limits.js';
import { identifyCgroup, labelCgroup } from '../../cgroup/identity.js';
import { labelRunsIn } from '../../cgroup/run-names.js';
import type { Batch } from '../../sampling/batch.js';
import type { Target } from '../../sampling/target.js';
import type { Labelling, TopEntry } from './entry.js';
import { TargetMeter } from './meter.js';

const LIMITS_REFRESH_MS = 10_000;

const SOURCES: Record<string, string> = {
  cpuPercent: 'cpu.userSeconds',
  memoryBytes: 'memory.currentBytes',
  memoryPercent: 'memory.currentBytes',
  readBytesPerSecond: 'io.readBytes',
  writeBytesPerSecond: 'io.writeBytes',
};

class CgroupEntry extends TargetMeter implements TopEntry {
  readonly kind = 'cgroup';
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

  get detail(): string {
    return this.path;
  }

  get identity(): TopEntry['identity'] {
    return { fields: { cgroup: this.path, ...identifyCgroup(this.path) }, unavailable: {} };
  }

  label({ isFlat }: Labelling): string {
    const inside = this.path.slice(0, this.path.lastIndexOf('/'));
    return isFlat && inside ? `${this.name}  in ${labelRunsIn(inside)}` : this.name;
  }

  whyAbsent(figure: string): string | undefined {
    return this.#target.unavailable[SOURCES[figure] ?? figure];
  }
}

/** The cgroups, from a monitor's batches. */
export class CgroupModel {
  readonly #byId = new Map<number, CgroupEntry>();
  readonly #byPath = new Map<string, CgroupEntry>();
  #limits = limitReader();
  #limitsReadAt = performance.now();

  get entries(): TopEntry[] {
    return [...this.#byPath.values()];
  }

  find(path: string): TopEntry | undefined {
    return this.#byPath.get(path);
  }

  limitsOf(path: string): EffectiveLimits {
    return this.#limits(path);
  }

  take(batch: Batch): void {
    for (const target of batch.began) if (target.kind === 'cgroup') this.#begin(target);
    batch.targetIds.forEach((id, row) => {
      this.#byId.get(id)?.take(batch, row);
    });
    for (const { id, name } of batch.ended) {
      if (this.#byPath.get(name) === this.#byId.get(id)) this.#byPath.delete(name);
      this.#byId.delete(id);
    }
    if (performance.now() - this.#limitsReadAt > LIMITS_REFRESH_MS) {
      this.#limits = limitReader();
      this.#limitsReadAt = performance.now();
    }
  }

  #begin(target: Target): void {
    const entry = new CgroupEntry(target, this);
    this.#byId.set(target.id, entry);
    this.#byPath.set(entry.path, entry);
  }
}
