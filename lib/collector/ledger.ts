// The ledger stores what was served of each container, so that a restart lowers no counter and loses no final value.

import { readFileSync } from 'node:fs';
import { withDeadline } from '../common/deadline.js';
import { codeOf, messageOf } from '../common/errors.js';
import { currentBootId } from '../common/process-identity.js';
import { monotonicSeconds } from '../common/time.js';
import type { DeviceIoUsage } from '../metrics/usage.js';
import { OutputFile } from '../native/output-file.js';
import { MEMORY_PEAK, TABLE, toDevices, toDisks, valueAt } from './values.js';
import type { Description, EventFigures, Workload } from './workload.js';

const SCHEMA_VERSION = 1;
/** This and the deadline for reading add up to less than the 10 s that Prometheus allows a scrape by default. */
const DEADLINE_MS = 4000;

export interface LedgerEntry {
  readonly description: Description;
  /** By metric name. */
  readonly totals: Readonly<Record<string, number>>;
  readonly devices?: readonly DeviceIoUsage[];
  readonly events: readonly EventFigures[];
  readonly seenAt?: number;
  /** These times are on the monotonic clock. */
  readonly endedAtSeconds?: number;
  readonly exitStatus?: number;
  /** Only a container that has ended has these. */
  readonly peaks?: { readonly cpus: number | null; readonly bytes: number | null };
}

function toEntry(workload: Workload): LedgerEntry {
  const { description, floors, values, children, events, seenAt, endedAtSeconds, exitStatus } = workload;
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
    devices: toDevices(children.perDisk),
    events: events.length > 0 ? events : workload.forgottenEvents,
    seenAt,
    endedAtSeconds,
    exitStatus,
    peaks,
  };
}

export function restore(workload: Workload, entry: LedgerEntry): void {
  TABLE.forEach(({ name, kind }, slot) => {
    workload.values[slot] = entry.totals[name] ?? Number.NaN;
    if (kind === 'counter') workload.floors[slot] = valueAt(workload.values, slot);
  });
  const { devices, events, seenAt, endedAtSeconds, exitStatus, peaks } = entry;
  Object.assign(workload, { events, seenAt, endedAtSeconds, exitStatus });
  workload.children.perDisk = toDisks(devices);
  workload.cpuPeak.add(peaks?.cpus ?? Number.NaN, endedAtSeconds ?? monotonicSeconds());
  workload.memoryPeak.add(peaks?.bytes ?? Number.NaN, endedAtSeconds ?? monotonicSeconds());
}

const isEntry = (entry: LedgerEntry | null) =>
  typeof entry?.description?.containerId === 'string' &&
  typeof entry.description.names?.id === 'string' &&
  Object.values(entry.totals ?? [null]).every(Number.isFinite) &&
  [entry.events, entry.devices ?? []].every(Array.isArray) &&
  (entry.devices ?? []).every((io) => typeof io?.device === 'string');

/** A running container's `seenAt` changes at every scrape, which is no reason to write the file. */
const withoutSeenAt = (entry: LedgerEntry) =>
  entry.endedAtSeconds === undefined ? { ...entry, seenAt: entry.seenAt !== undefined } : entry;

/** One JSON file. It need not survive a reboot, since no container does, and so it is never synced. */
export class Ledger {
  readonly #path: string;
  readonly #bootId = currentBootId();
  readonly #warn: (message: string) => void;
  /** What was last given to be written, without `seenAt`. */
  #latest: string | undefined;
  /** The text that waits for the write in progress. A later one takes its place. */
  #waiting: string | undefined;
  #writes = Promise.resolve();
  #isFailing = false;

  constructor(path: string, warn: (message: string) => void) {
    this.#path = path;
    this.#warn = warn;
  }

  load(): LedgerEntry[] {
    try {
      const { schemaVersion, bootId, containers } = JSON.parse(readFileSync(this.#path, 'utf8'));
      if (schemaVersion !== SCHEMA_VERSION)
        throw new Error(`its version is ${schemaVersion}, not ${SCHEMA_VERSION}`);
      if (!containers.every(isEntry)) throw new Error('it is damaged');
      return bootId === this.#bootId ? containers : [];
    } catch (error) {
      if (codeOf(error) !== 'ENOENT')
        this.#warn(`cannot use ${this.#path}, so some counters may start again: ${messageOf(error)}`);
      return [];
    }
  }

  /** Takes the figures as they are now, and writes them if they have changed. */
  save(workloads: readonly Workload[]): void {
    const containers = workloads.map(toEntry);
    const contents = JSON.stringify(containers.map(withoutSeenAt));
    if (contents === this.#latest) return;
    this.#latest = contents;
    if (this.#waiting === undefined) this.#writes = this.#writes.then(() => this.#write());
    this.#waiting = JSON.stringify({ schemaVersion: SCHEMA_VERSION, bootId: this.#bootId, containers });
  }

  /** Waits for the saves so far, and gives false if the disk has stalled. A save that fails only warns. */
  settled(deadlineMs = DEADLINE_MS): Promise<boolean> {
    return withDeadline(this.#writes, deadlineMs, 'writing').then(
      () => true,
      (error) => {
        this.#fail(error);
        return false;
      },
    );
  }

  async #write(): Promise<void> {
    const text = this.#waiting as string;
    this.#waiting = undefined;
    try {
      const file = new OutputFile(`${this.#path}.next`, { existing: 'cut', mode: 0o600, isTemporary: true });
      file.append(text);
      file.rename(this.#path);
      file.close();
      await file.flushed();
      this.#isFailing = false;
    } catch (error) {
      this.#latest = undefined;
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    if (!this.#isFailing) this.#warn(`cannot save ${this.#path}: ${messageOf(error)}`);
    this.#isFailing = true;
  }
}
