// What has been served of each container, so that after a restart no counter is lower and no final value is lost.

import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { codeOf, messageOf } from '../../common/errors.js';
import { currentBootId } from '../../common/process-identity.js';
import { monotonicSeconds } from '../../common/time.js';
import type { DeviceIoUsage } from '../../metrics/usage.js';
import { MEMORY_PEAK, TABLE, valueAt } from './values.js';
import type { Description, EventFigures, Workload } from './workload.js';

const SCHEMA_VERSION = 1;

export interface Entry {
  readonly description: Description;
  /** By metric name. */
  readonly totals: Readonly<Record<string, number>>;
  readonly devices?: readonly DeviceIoUsage[];
  readonly events: readonly EventFigures[];
  readonly seenAt?: number;
  /** These times are on the monotonic clock. */
  readonly endedAtSeconds?: number;
  readonly exitStatus?: number;
  /** Only of one that has ended. */
  readonly peaks?: { readonly cpus: number | null; readonly bytes: number | null };
}

function toEntry(workload: Workload): Entry {
  const { description, floors, values, devices, events, seenAt, endedAtSeconds, exitStatus } = workload;
  const totals = TABLE.flatMap(({ name }, slot) => {
    const value = valueAt(slot === MEMORY_PEAK ? values : floors, slot);
    return Number.isNaN(value) ? [] : [[name, value]];
  });
  const peaks =
    endedAtSeconds === undefined
      ? undefined
      : { cpus: workload.cpuPeak.at(endedAtSeconds), bytes: workload.memoryPeak.at(endedAtSeconds) };
  return {
    description,
    totals: Object.fromEntries(totals),
    devices,
    events,
    seenAt,
    endedAtSeconds,
    exitStatus,
    peaks,
  };
}

export function restore(workload: Workload, entry: Entry): void {
  TABLE.forEach(({ name, kind }, slot) => {
    workload.values[slot] = entry.totals[name] ?? Number.NaN;
    if (kind === 'counter') workload.floors[slot] = valueAt(workload.values, slot);
  });
  const { devices, events, seenAt, endedAtSeconds, exitStatus, peaks } = entry;
  Object.assign(workload, { devices, events, seenAt, endedAtSeconds, exitStatus });
  workload.cpuPeak.add(peaks?.cpus ?? Number.NaN, endedAtSeconds ?? monotonicSeconds());
  workload.memoryPeak.add(peaks?.bytes ?? Number.NaN, endedAtSeconds ?? monotonicSeconds());
}

const isEntry = (entry: Entry | null) =>
  typeof entry?.description?.containerId === 'string' &&
  typeof entry.description.names?.id === 'string' &&
  Object.values(entry.totals ?? [null]).every(Number.isFinite) &&
  [entry.events, entry.devices ?? []].every(Array.isArray);

/** One JSON file. It need not survive a reboot, since no container does, and so it is never synced. */
export class Ledger {
  readonly #path: string;
  readonly #warn: (message: string) => void;
  #saved: string | undefined;
  #isFailing = false;

  constructor(path: string, warn: (message: string) => void) {
    this.#path = path;
    this.#warn = warn;
  }

  load(): Entry[] {
    try {
      const { schemaVersion, bootId, containers } = JSON.parse(readFileSync(this.#path, 'utf8'));
      if (schemaVersion !== SCHEMA_VERSION)
        throw new Error(`its version is ${schemaVersion}, not ${SCHEMA_VERSION}`);
      if (!containers.every(isEntry)) throw new Error('it is damaged');
      return bootId === currentBootId() ? containers : [];
    } catch (error) {
      if (codeOf(error) !== 'ENOENT')
        this.#warn(`cannot use ${this.#path}, so some counters may start again: ${messageOf(error)}`);
      return [];
    }
  }

  /** Synchronous, so that nothing is served that is not on disk. */
  save(workloads: readonly Workload[]): void {
    try {
      const text = JSON.stringify({
        schemaVersion: SCHEMA_VERSION,
        bootId: currentBootId(),
        containers: workloads.map(toEntry),
      });
      if (workloads.length === 0 && text === this.#saved) return;
      writeFileSync(`${this.#path}.next`, text, { mode: 0o600 });
      renameSync(`${this.#path}.next`, this.#path);
      this.#saved = workloads.length === 0 ? text : undefined;
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) this.#warn(`cannot save ${this.#path}: ${messageOf(error)}`);
      this.#isFailing = true;
    }
  }
}
