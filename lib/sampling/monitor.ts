import { IsometerError } from '../common/errors.js';
import { ignore } from '../common/promises.js';
import type { ChildKind } from '../metrics/table.js';
import type { MonitorStats } from '../native/sampler.js';
import type { Batch } from './batch.js';
import type { Column } from './columns.js';
import { type MonitorOptions, planSchedules } from './monitor-options.js';
import { Roster } from './roster.js';
import { Schedule } from './schedule.js';
import { Selection } from './selection.js';
import type { Target, TargetSpec } from './target.js';

export type { MonitorStats };

/** Iterate over it for batches. Leaving the loop closes it. */
export interface Monitor extends AsyncIterable<Batch>, Disposable {
  /** The moment that `timeSeconds` counts from, in milliseconds since the epoch. */
  readonly startedAt: number;
  /** The same moment on the clock of `process.hrtime.bigint()`. */
  readonly startedAtMonotonicNs: bigint;
  /** Every column of every schedule, children's included, each name once. They never change. */
  readonly columns: readonly Column[];
  /** @internal The columns of each kind of batch that it can give. */
  readonly tables: readonly { readonly childKind?: ChildKind; readonly columns: readonly Column[] }[];
  /** Those whose end has not been reported, children included. */
  readonly targets: readonly Target[];
  /** Returns its target, or for `cgroupsUnder` those found so far. Adding a spec again adds nothing. */
  add(spec: TargetSpec): Target[];
  /** Each target gives a last row, and then ends. */
  remove(what: TargetSpec | Target): void;
  /** Totals since the start, over all schedules. */
  stats(): MonitorStats;
  /** Stops sampling. The iteration ends once it has handed over what was already read. */
  close(): void;
}

class SamplingMonitor implements Monitor {
  readonly startedAt = Date.now();
  readonly startedAtMonotonicNs = process.hrtime.bigint();
  readonly columns: readonly Column[];
  readonly tables: Monitor['tables'];
  readonly #schedules: readonly Schedule[];
  readonly #roster: Roster;
  readonly #selection: Selection;
  readonly #stayOpen: boolean;
  readonly #isBackground: boolean;
  readonly #signal: AbortSignal | undefined;
  /** Those with a batch due, in the order in which they said so. */
  readonly #ready = new Set<Schedule>();
  /** Referenced only while a caller waits. */
  readonly #keepAlive: NodeJS.Timeout;
  /** The batches of the last delivery that have yet to be handed over. */
  #batches: Batch[] = [];
  #waiters: (() => void)[] = [];
  #isClosed = false;

  constructor(specs: readonly TargetSpec[], options: MonitorOptions, isBackground = false) {
    this.#isBackground = isBackground;
    const plans = planSchedules(
      options,
      specs.some((spec) => Object.hasOwn(spec ?? {}, 'host')),
    );
    this.#schedules = plans.map((plan) => new Schedule(plan, this.startedAtMonotonicNs));
    this.tables = this.#schedules
      .flatMap(({ layouts }) => layouts)
      .map(({ childKind, metrics, events }) => ({ childKind, columns: [...metrics, ...events] }))
      .filter(({ columns }) => columns.length > 0)
      .sort((left, right) => Number(left.childKind !== undefined) - Number(right.childKind !== undefined));
    const columns = new Map<string, Column>();
    for (const column of this.tables.flatMap((table) => table.columns))
      if (!columns.has(column.name)) columns.set(column.name, column);
    this.columns = [...columns.values()];
    this.#roster = new Roster(this.#schedules, plans[0]?.bufferBytes ?? 0, this.columns.length);
    this.#selection = new Selection(this.#roster);
    this.#stayOpen = options.stayOpen === true;
    this.#signal = options.signal;
    this.#keepAlive = setInterval(ignore, 2 ** 30).unref();
    try {
      for (const spec of specs) this.add(spec);
      if (!this.#signal?.aborted) for (const schedule of this.#schedules) schedule.start();
    } catch (error) {
      this.close();
      throw error;
    }
    for (const schedule of this.#schedules) this.#listen(schedule);
    this.#signal?.addEventListener('abort', this.close);
    if (this.#signal?.aborted) this.close();
  }

  get targets(): Target[] {
    // A target is listed until the batch that reports its end has been handed over.
    return this.#roster.targets.concat(this.#batches.at(-1)?.ended ?? []);
  }

  add(spec: TargetSpec): Target[] {
    if (this.#isClosed) {
      throw new IsometerError(
        'CLOSED',
        'this monitor has closed. With stayOpen it outlives its last target.',
      );
    }
    return this.#selection.add(spec);
  }

  remove(what: TargetSpec | Target): void {
    this.#selection.remove(what);
  }

  stats(): MonitorStats {
    const all = this.#schedules.map((schedule) => schedule.stats());
    const sum = (key: keyof MonitorStats) => all.reduce((total, stats) => total + (stats[key] ?? 0), 0);
    return {
      samples: sum('samples'),
      missed: sum('missed'),
      dropped: sum('dropped'),
      discarded: sum('discarded'),
      droppedTargets: this.#roster.dropped + sum('droppedTargets'),
    };
  }

  readonly close = (): void => {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#signal?.removeEventListener('abort', this.close);
    this.#selection.close();
    for (const schedule of this.#schedules) {
      schedule.close();
      this.#ready.add(schedule);
    }
    clearInterval(this.#keepAlive);
    this.#wake();
  };

  [Symbol.dispose](): void {
    this.close();
  }

  [Symbol.asyncIterator](): AsyncIterator<Batch> {
    return {
      next: () => this.#next(),
      return: async () => {
        this.close();
        return { done: true, value: undefined };
      },
    };
  }

  async #next(): Promise<IteratorResult<Batch>> {
    for (;;) {
      for (const schedule of this.#ready) {
        if (this.#batches.length > 0) break;
        this.#batches = this.#take(schedule);
      }
      const batch = this.#batches.shift();
      if (batch) {
        if (batch.ended.length > 0) this.#forget(batch.ended);
        return { done: false, value: batch };
      }
      if (this.#isClosed) return { done: true, value: undefined };
      if (!this.#isBackground) this.#keepAlive.ref();
      await new Promise<void>((resolve) => this.#waiters.push(resolve));
    }
  }

  #take(schedule: Schedule): Batch[] {
    const delivery = schedule.take();
    this.#ready.delete(schedule);
    if (!this.#isClosed) this.#listen(schedule);
    return this.#roster.receive(schedule, delivery);
  }

  /** Closes the monitor if these were its last targets, and one of them ended by itself. */
  #forget(ended: readonly Target[]): void {
    const endedByItself = ended.filter((target) => this.#selection.forget(target)).length > 0;
    if (endedByItself && this.#roster.size === 0 && !this.#stayOpen && !this.#selection.isFollowing)
      this.close();
  }

  #listen(schedule: Schedule): void {
    void schedule.ready().then(() => {
      this.#ready.add(schedule);
      this.#wake();
    });
  }

  #wake(): void {
    this.#keepAlive.unref();
    const waiters = this.#waiters;
    this.#waiters = [];
    for (const resolve of waiters) resolve();
  }
}

/**
 * Starts sampling `targets` on a native thread, which goes on while JavaScript is blocked.
 * Throws NO_SUCH_PROCESS, PROCESS_UNREADABLE, NO_SUCH_CGROUP, UNKNOWN_EVENT or INVALID_ARGUMENT.
 */
export function monitor(targets: TargetSpec | readonly TargetSpec[], options: MonitorOptions = {}): Monitor {
  return new SamplingMonitor([targets].flat(), options);
}

/** @internal It starts with no targets, and awaiting its batches does not keep the process alive. */
export function backgroundMonitor(options: MonitorOptions): Monitor {
  return new SamplingMonitor([], { ...options, stayOpen: true }, true);
}
