// The notes that a writer carries forward: into a file that forgets the past, and across a stall of its output.
import type { Note } from './entries.js';
import { NOTE_KINDS, noteKindOf } from './kinds.js';

/** Of those that have been written, the latest note of each type for each thing that has not ended. */
export class LiveNotes {
  readonly #byType = new Map(
    Object.entries(NOTE_KINDS).flatMap(([type, { describes }]) =>
      describes ? [[type, new Map<string, Note>()]] : [],
    ),
  );

  add(note: Note): void {
    const { describes, ends } = noteKindOf(note);
    const ended = ends?.(note);
    if (ended !== undefined) for (const notes of this.#byType.values()) notes.delete(ended);
    else if (describes) this.#byType.get(note.type)?.set(describes(note), note);
  }

  has(thing: string): boolean {
    return [...this.#byType.values()].some((notes) => notes.has(thing));
  }

  /** What a file that begins at this time begins with. They share one time, so that they can be packed. */
  replay(fromSeconds: number): Note[] {
    return [...this.#byType.values()].flatMap((notes) =>
      Array.from(notes.values(), (note) => ({
        ...(noteKindOf(note).replay?.(note, fromSeconds) ?? note),
        timeSeconds: fromSeconds,
      })),
    );
  }
}

/** Notes that came while the output was too far behind. There is one at most of each type for each thing. */
export class HeldNotes {
  /** How many things have been left out with a note that says so. */
  discarded = 0;
  readonly #live: LiveNotes;
  readonly #notes = new Map<string, Note>();

  constructor(live: LiveNotes) {
    this.#live = live;
  }

  add(note: Note): void {
    const { describes, ends, merge, discard } = noteKindOf(note);
    const ended = ends?.(note);
    // The recording does not hear of what both began and ended meanwhile, or these would grow without a bound.
    if (ended !== undefined && !this.#live.has(ended)) {
      for (const type of Object.keys(NOTE_KINDS)) this.#notes.delete(`${type} ${ended}`);
      if (!discard) return;
      this.discarded++;
      this.add(discard(note));
      return;
    }
    const key = ended === undefined ? `${note.type} ${describes?.(note)}` : `end of ${ended}`;
    const earlier = this.#notes.get(key);
    this.#notes.set(key, earlier && merge ? merge(earlier, note) : note);
  }

  take(): Note[] {
    const notes = [...this.#notes.values()].sort((a, b) => a.timeSeconds - b.timeSeconds);
    this.#notes.clear();
    return notes;
  }
}
