import type { DeliveredStatus, DeliveredTable, Delivery } from '../native/sampler.js';
import { perfMethod } from '../perf/counters.js';
import { type Batch, type BatchLayout, TableBatch } from './batch.js';
import type { TargetNews } from './children.js';
import type { Feed } from './feed.js';
import type { Schedule } from './schedule.js';
import type { Subject } from './subject.js';
import { type OwnTarget, type Target, updateField } from './target.js';

/** About what it takes to remember a target. */
const TARGET_BYTES = 2048;
const TARGET_BYTES_PER_COLUMN = 256;
/** However small the buffer, a consumer that keeps up must not lose a burst of targets. */
const LEAST_ROOM = 1000;

interface Watched {
  readonly target: OwnTarget;
  /** The schedules that have yet to report its end. */
  readonly feeds: Map<Schedule, Pick<Feed, 'filled' | 'release'>>;
}

/** The targets of one monitor, from their beginning until every schedule has reported their end. */
export class Roster {
  readonly #schedules: readonly Schedule[];
  readonly #watched = new Map<number, Watched>();
  /** Batches share it, so a change makes a new one. */
  #snapshot: Map<number, Target> | undefined;
  #began: Target[] = [];
  #nextId = 0;

  /** How many targets may wait, already ended, for the batch that announces them. */
  readonly #room: number;
  #nextDropAt: number;
  #dropped = 0;
  /** Told of each target that is dropped. */
  onDrop: ((target: Target) => void) | undefined;

  constructor(schedules: readonly Schedule[], bufferBytes: number, columns: number) {
    this.#schedules = schedules;
    this.#room = Math.max(bufferBytes / (TARGET_BYTES + columns * TARGET_BYTES_PER_COLUMN), LEAST_ROOM);
    this.#nextDropAt = this.#room;
  }

  get dropped(): number {
    return this.#dropped;
  }

  get targets(): Target[] {
    const children = this.#schedules.flatMap((schedule) =>
      schedule.children.flatMap(({ targets }) => targets),
    );
    return Array.from(this.#watched.values(), ({ target }): Target => target).concat(children);
  }

  /** Children are not counted, since they end with their parents. */
  get size(): number {
    return this.#watched.size;
  }

  has(target: Target): boolean {
    return this.#watched.get(target.id)?.target === target;
  }

  add(subject: Subject): Target {
    if (this.#began.length >= this.#nextDropAt) this.#dropOldestEnded();
    const { kind, name, process } = subject;
    const pid = process && !process.rootIsLauncher ? { pid: process.pid } : {};
    const target = { id: this.#nextId++, kind, name, ...pid, method: {}, unavailable: {} };
    const feeds: Watched['feeds'] = new Map();
    for (const schedule of this.#schedules) {
      const feed = schedule.feedFor(subject);
      Object.assign(target.method, feed.method);
      Object.assign(target.unavailable, feed.unavailable);
      // The first schedule takes every target, so that each is seen to end.
      if (feed.filled.size === 0 && feeds.size > 0) continue;
      schedule.add(target.id, feed);
      feeds.set(schedule, { filled: feed.filled, release: feed.release });
    }
    this.#watched.set(target.id, { target, feeds });
    this.#began.push(target);
    return target;
  }

  remove({ id }: Target): void {
    for (const schedule of this.#watched.get(id)?.feeds.keys() ?? []) schedule.remove(id);
  }

  /** Takes in a delivery, and gives a batch for each of its tables that has rows, or one if it has only news. */
  receive(schedule: Schedule, delivery: Delivery): Batch[] {
    const news: TargetNews = { began: this.#began, changed: [], ended: [] };
    this.#began = [];
    this.#nextDropAt = this.#room;
    const own = delivery[0];
    if (own.statuses) news.changed = own.statuses.flatMap((status) => this.#update(schedule, status) ?? []);
    const { children, layouts } = schedule;
    for (let family = 0; family < children.length; family++)
      children[family]?.receive(delivery[family + 1] as DeliveredTable, () => this.#nextId++, news);

    // It is made before any target ends, because their last rows are in this delivery.
    if (news.began.length > 0 || !this.#snapshot)
      this.#snapshot = new Map(this.targets.map((target) => [target.id, target]));
    const snapshot = this.#snapshot;
    if (own.ended || children.length > 0) news.ended = this.#endAll(schedule, delivery);
    if (news.ended.length > 0) this.#snapshot = undefined;

    const batches: TableBatch[] = [];
    for (let table = 0; table < layouts.length; table++) {
      const { rows } = delivery[table] as DeliveredTable;
      if (rows.byteLength > 0) batches.push(new TableBatch(rows, layouts[table] as BatchLayout, snapshot));
    }
    if (news.began.length + news.changed.length + news.ended.length === 0) return batches;
    batches[0] ??= new TableBatch(own.rows, layouts[0], snapshot);
    Object.assign(batches[0], { began: news.began, changed: news.changed });
    Object.assign(batches.at(-1) as Batch, { ended: news.ended });
    return batches;
  }

  /** Children come before their parents. */
  #endAll(schedule: Schedule, [{ ended = [] }, ...families]: Delivery): Target[] {
    const children = schedule.children.flatMap((family, index) => [
      ...(families[index]?.ended ?? []).flatMap((number) => family.end(number)),
      ...ended.flatMap((id) => family.endParent(id)),
    ]);
    return children.concat(ended.flatMap((id) => this.#end(schedule, id) ?? []));
  }

  /**
   * Frees half the room, so that the cost for each target stays flat. Only targets that no batch has
   * mentioned are dropped: a consumer that saw one begin always sees it end.
   */
  #dropOldestEnded(): void {
    const half = Math.floor(this.#room / 2);
    const firstUnannounced = this.#began[0]?.id ?? 0;
    const ids = (this.#schedules[0]?.ended() ?? []).filter((id) => id >= firstUnannounced).slice(0, -half);
    for (const schedule of this.#schedules) schedule.drop(ids);
    for (const id of ids) {
      const { target, feeds } = this.#watched.get(id) as Watched;
      for (const feed of feeds.values()) feed.release?.();
      this.#watched.delete(id);
      this.onDrop?.(target);
    }
    this.#dropped += ids.length;
    this.#began = this.#began.filter((target) => this.has(target));
    // Targets that live on take no room, and put the next look off.
    this.#nextDropAt = this.#began.length + half;
  }

  #update(schedule: Schedule, status: DeliveredStatus): Target | undefined {
    const watched = this.#watched.get(status.target);
    if (!watched) return undefined;
    const { target, feeds } = watched;
    let hasChanged = false;
    const set = <Key extends string>(fields: Record<Key, string>, key: Key, value: string) => {
      if (updateField(fields, key, value)) hasChanged = true;
    };
    if (status.name && target.kind !== 'container') set(target, 'name', status.name);
    if (status.userModeOnly) set<string>(target.method, 'perf', perfMethod('per-task', status));
    if (status.usesBpf) set<string>(target.method, 'processTable', 'bpf');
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
    return watched.target;
  }
}
