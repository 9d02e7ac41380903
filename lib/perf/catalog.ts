import { invalidArgument } from '../common/errors.js';
import { type PerfBinding, perfBinding } from '../native/perf.js';
import { EventSet } from './event-set.js';
import { parseEvents } from './parse-events.js';
import { Sysfs } from './sysfs.js';

const MOST_CACHED_SETS = 64;

/** `perf stat`'s default events, and the cache pair. Each ratio's two terms are counted over the same time. */
export const DEFAULT_EVENTS: readonly string[] = Object.freeze([
  'task-clock',
  'context-switches',
  'cpu-migrations',
  'page-faults',
  '{cycles,instructions}',
  '{branches,branch-misses}',
  '{cache-references,cache-misses}',
]);

/** The events of one machine. */
export class EventCatalog {
  readonly #sysfs: Sysfs;
  readonly #binding: () => PerfBinding;
  readonly #sets = new Map<string, EventSet>();

  constructor(sysfsRoot = '/sys', binding = perfBinding) {
    this.#sysfs = new Sysfs(sysfsRoot);
    this.#binding = binding;
  }

  /** Throws UNKNOWN_EVENT or INVALID_ARGUMENT. An event that the machine merely lacks is no error. */
  find(events: string | readonly string[]): EventSet {
    const lists = typeof events === 'string' ? [events] : events;
    if (!Array.isArray(lists) || !lists.every((list) => typeof list === 'string')) {
      throw invalidArgument(
        'perf events must be a string or an array of strings, as in "cycles,page-faults".',
      );
    }
    const key = JSON.stringify(lists);
    const cached = this.#sets.get(key);
    if (cached) return cached;
    const parsed = parseEvents(this.#sysfs, lists);
    const set = new EventSet(parsed, this.#sysfs, this.#binding);
    if (this.#sets.size >= MOST_CACHED_SETS) this.#sets.clear();
    // What is missing now, such as tracefs, may be there next time.
    if (!parsed.some((event) => event.unavailable)) this.#sets.set(key, set);
    return set;
  }
}

export const machineCatalog = new EventCatalog();

/** Throws UNKNOWN_EVENT, with a suggestion, or INVALID_ARGUMENT. */
export function checkEvents(events: string | readonly string[]): void {
  machineCatalog.find(events);
}
