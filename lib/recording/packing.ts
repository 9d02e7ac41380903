// Stores a run of notes of one type as one note, with a list for each field. That takes half the CPU time, and
// for spans half the bytes. It is also what a data frame is made from.
import type { Entry, Note } from './entries.js';
import { noteKindOf } from './kinds.js';

type Fields = Record<string, unknown>;

/** A note as its JSON has it, with the time of its row. */
export type StoredNote = Pick<Note, 'type' | 'timeSeconds'> & Fields;

/** A field that none has is left out, and a plain value that all share is given once. `id` is always a list. */
function pack(notes: readonly StoredNote[]): StoredNote {
  const names = new Set<string>();
  for (const note of notes) for (const name in note) names.add(name);
  const packed: Fields = {};
  for (const name of names) {
    const values = notes.map((note) => note[name] ?? null);
    const [first] = values;
    const isShared = name !== 'id' && values.every((value) => Object.is(value, first));
    if (isShared && (first === null || Number.isNaN(first))) continue;
    packed[name] = isShared && typeof first !== 'object' ? first : values;
  }
  return packed as StoredNote;
}

/** The fields of each note, without those that are null. Throws if the lists differ in length. */
export function unpack(packed: Fields): Fields[] {
  if (!Array.isArray(packed.id)) throw new RangeError('packed notes have no ids');
  const notes = packed.id.map((): Fields => ({}));
  for (const [name, values] of Object.entries(packed)) {
    const isList = Array.isArray(values);
    if (isList && values.length !== notes.length) throw new RangeError('a field has another length');
    notes.forEach((note, index) => {
      const value = isList ? values[index] : values;
      if (value !== null) note[name] = value;
    });
  }
  return notes;
}

export function storedFormOf(entries: readonly Entry[]): (Exclude<Entry, Note> | StoredNote)[] {
  const stored: (Exclude<Entry, Note> | StoredNote)[] = [];
  for (let next = 0; next < entries.length; ) {
    const start = next++;
    const first = entries[start] as Entry;
    if (first.type === 'readings' || !noteKindOf(first)?.isPacked) {
      stored.push(first.type === 'readings' ? first : { ...first });
      continue;
    }
    while (entries[next]?.type === first.type && entries[next]?.timeSeconds === first.timeSeconds) next++;
    stored.push(pack(entries.slice(start, next) as readonly object[] as StoredNote[]));
  }
  return stored;
}
