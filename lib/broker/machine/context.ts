// How the state machine meets the world: a clock comes in, and batches of records and effects go out.
import type { LaunchConfig } from '../../containers/launch-config.js';
import type { Limits, Requests } from '../../resources/limits.js';
import type { Resources } from '../../resources/resources.js';
import type { FrameworkEvent, OperationResult } from '../events.js';
import type { RecordKey, Records, VolumeRecord, VolumeUse } from './records.js';

export type Cancel = () => void;

/** All in milliseconds. */
export interface Clock {
  /** Never goes back. */
  now(): number;
  /** Since the epoch. */
  date(): number;
  after(delay: number, action: () => void): Cancel;
}

export interface BrokerSettings {
  readonly resources: Resources;
  readonly weights: ReadonlyMap<string, number>;
  readonly allocationIntervalMs: number;
  readonly offerTimeoutMs?: number;
  /** The least time that a framework has to come back after a restart. */
  readonly recoveryTimeoutMs: number;
  readonly enforcesReadOnly: boolean;
  sandboxOf(containerId: string): string;
}

export interface TaskLaunch {
  readonly containerId: string;
  readonly config: LaunchConfig;
  readonly volumes: readonly VolumeUse[];
}

/** The container of a group: a new one, or one that has to grow. */
export interface ExecutorLaunch {
  readonly containerId: string;
  readonly isNew: boolean;
  readonly user?: string;
  readonly requests: Requests;
  readonly limits: Limits;
}

export type Effect =
  | { readonly type: 'send'; readonly connectionId: string; readonly event: FrameworkEvent }
  | { readonly type: 'warn'; readonly message: string }
  /** A failure is written into `result`, which later effects may carry. */
  | { readonly type: 'make-volume'; readonly volume: VolumeRecord; readonly result?: OperationResult }
  | { readonly type: 'delete-volume'; readonly volume: VolumeRecord }
  | { readonly type: 'launch'; readonly executor?: ExecutorLaunch; readonly tasks: readonly TaskLaunch[] }
  | { readonly type: 'shrink'; readonly containerId: string; readonly requests: Requests }
  | { readonly type: 'terminate' | 'destroy'; readonly containerId: string };

/** The effects may be carried out, in order, only once the changes are on disk. `null` deletes a record. */
export interface Transaction {
  readonly changes: Map<string, unknown>;
  readonly effects: Effect[];
}

export interface Surroundings {
  readonly clock: Clock;
  readonly settings: BrokerSettings;
  /** Gives a UUID. */
  newId(): string;
  commit(batch: Transaction): void;
}

const emptyBatch = (): Transaction => ({ changes: new Map(), effects: [] });

export class Context {
  readonly clock: Clock;
  readonly settings: BrokerSettings;
  readonly newId: () => string;
  /** Since the start, by the name of what is counted. */
  readonly counts = new Map<string, number>();
  readonly #commit: (batch: Transaction) => void;
  readonly #timers = new Set<Cancel>();
  #batch = emptyBatch();
  #stopped = false;

  constructor({ clock, settings, newId, commit }: Surroundings) {
    this.clock = clock;
    this.settings = settings;
    this.newId = newId;
    this.#commit = commit;
  }

  /** All that `action` changes is committed as one batch. */
  turn<T>(action: () => T): T {
    try {
      return action();
    } finally {
      const batch = this.#batch;
      this.#batch = emptyBatch();
      if (batch.changes.size > 0 || batch.effects.length > 0) this.#commit(batch);
    }
  }

  save<Kind extends keyof Records>(kind: Kind, id: string, record: Records[Kind] | null): void {
    const key: RecordKey = `${kind}/${id}`;
    this.#batch.changes.set(key, record);
  }

  emit(effect: Effect): void {
    this.#batch.effects.push(effect);
  }

  count(name: string): void {
    this.counts.set(name, (this.counts.get(name) ?? 0) + 1);
  }

  /** `action` gets a turn of its own. */
  after(delay: number, action: () => void): Cancel {
    const cancel = () => {
      this.#timers.delete(cancel);
      clear();
    };
    const clear = this.clock.after(delay, () => {
      this.#timers.delete(cancel);
      this.turn(action);
    });
    this.#timers.add(cancel);
    if (this.#stopped) cancel();
    return cancel;
  }

  stopTimers(): void {
    this.#stopped = true;
    for (const cancel of this.#timers) cancel();
  }
}
