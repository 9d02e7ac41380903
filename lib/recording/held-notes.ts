import type { Entry, Losses, Note } from './entries.js';

/**
 * What a recording must still be told, of the entries that came while its output was too far behind to take them.
 * Readings are only counted. It grows with the targets that live or that the recording knows, and not with time.
 */
export class HeldNotes {
  /** By type and target, so that a later note takes the place of an earlier one. */
  readonly #notes = new Map<string, Note>();

  /** `isKnown` tells whether the recording has a target's first note. */
  add(entry: Entry, nowSeconds: number, isKnown: (id: number) => boolean): void {
    if (entry.type === 'readings') this.#lose({ missed: 0, dropped: 0, discarded: entry.length }, nowSeconds);
    else if (entry.type === 'lost') this.#lose(entry, nowSeconds);
    else if (entry.type === 'stopped') this.#notes.set('stopped', entry);
    else if (entry.type === 'ended' && !isKnown(entry.id)) this.#notes.delete(`target ${entry.id}`);
    else this.#notes.set(`${entry.type} ${entry.id}`, entry);
  }

  take(): Note[] {
    const notes = [...this.#notes.values()].sort((a, b) => a.timeSeconds - b.timeSeconds);
    this.#notes.clear();
    return notes;
  }

  #lose({ missed, dropped, discarded }: Losses, timeSeconds: number): void {
    const earlier = this.#notes.get('lost') as Losses | undefined;
    this.#notes.set('lost', {
      type: 'lost',
      timeSeconds,
      missed: missed + (earlier?.missed ?? 0),
      dropped: dropped + (earlier?.dropped ?? 0),
      discarded: discarded + (earlier?.discarded ?? 0),
    });
  }
}
