import type { Delivery, TargetStatus } from '../native/sampler.js';
import { perfMethod } from '../perf/counters.js';
import type { BatchTargets } from './batch.js';
import type { Feed } from './feed.js';
import type { Schedule } from './schedule.js';
import type { Subject } from './subject.js';
import type { Target } from './target.js';

interface Watched {
  readonly target: Omit<Target, 'name'> & {
    name: string;
    method: Record<string, string>;
    unavailable: Record<string, string>;
  };
  /** The schedules that have yet to report its end. */
  readonly feeds: Map<Schedule, Feed>;
}

/** The targets of one monitor, from their beginning until every schedule has reported their end. */
export class Roster {
  readonly #schedules: readonly Schedule[];
  readonly #watched = new Map<number, Watched>();
  /** Batches share it, so a change makes a new one. */
  #snapshot: Map<number, Target> | undefined;
  #began: Target[] = [];
  #nextId = 0;

  constructor(schedules: readonly Schedule[]) {
    this.#schedules = schedules;
  }

  get targets(): Target[] {
    return [...this.#watched.values()].map(({ target }) => target);
  }

  get size(): number {
    return this.#watched.size;
  }

  get unannounced(): number {
    return this.#began.length;
  }

  has(target: Target): boolean {
    return this.#watched.get(target.id)?.target === target;
  }

  add(subject: Subject): Target {
    const { kind, name, process } = subject;
    const pid = process && !process.rootIsLauncher ? { pid: process.pid } : {};
    const target = { id: this.#nextId++, kind, name, ...pid, method: {}, unavailable: {} };
    const feeds = new Map<Schedule, Feed>();
    for (const schedule of this.#schedules) {
      const feed = schedule.feedFor(subject);
      Object.assign(target.method, feed.method);
      Object.assign(target.unavailable, feed.unavailable);
      // The first schedule takes every target, so that each is seen to end.
      if (feed.filled.size === 0 && feeds.size > 0) continue;
      schedule.add(target.id, feed);
      feeds.set(schedule, feed);
    }
    this.#watched.set(target.id, { target, feeds });
    this.#began.push(target);
    this.#snapshot = undefined;
    return target;
  }

  remove({ id }: Target): void {
    for (const schedule of this.#watched.get(id)?.feeds.keys() ?? []) schedule.remove(id);
  }

  /** Takes in the news of a delivery, and says what its batch is to tell. */
  receive(schedule: Schedule, { statuses = [], ended = [] }: Delivery): BatchTargets {
    this.#snapshot ??= new Map(this.targets.map((target) => [target.id, target]));
    const snapshot = this.#snapshot;
    const began = this.#began;
    this.#began = [];
    return {
      began,
      changed: statuses.flatMap((status) => this.#update(schedule, status) ?? []),
      ended: ended.flatMap((id) => this.#end(schedule, id) ?? []),
      find: (id) => snapshot.get(id),
    };
  }

  #update(schedule: Schedule, status: TargetStatus): Target | undefined {
    const watched = this.#watched.get(status.target);
    if (!watched) return undefined;
    const { target, feeds } = watched;
    let hasChanged = false;
    const set = <Key extends string>(object: Record<Key, string>, key: Key, value: string) => {
      hasChanged ||= object[key] !== value;
      object[key] = value;
    };
    if (status.name && target.kind !== 'container') set(target, 'name', status.name);
    if (status.userModeOnly) set<string>(target.method, 'perf', perfMethod('per-task', status));
    for (const [column, { name, describe }] of feeds.get(schedule)?.filled ?? []) {
      const absence = status.absences[column];
      if (absence) set(target.unavailable, name, describe(absence));
    }
    return hasChanged ? target : undefined;
  }

  #end(schedule: Schedule, id: number): Target | undefined {
    const watched = this.#watched.get(id);
    if (!watched) return undefined;
    watched.feeds.get(schedule)?.release?.();
    watched.feeds.delete(schedule);
    this.remove(watched.target);
    if (watched.feeds.size > 0) return undefined;
    this.#watched.delete(id);
    this.#snapshot = undefined;
    return watched.target;
  }
}
