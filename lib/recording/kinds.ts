// One descriptor for each kind of entry. To add a kind, add its type to `Note` and its descriptor here: it is then
// written, read, selected and kept, and older readers pass over it.
import type * as Zod from 'zod/mini';
import { joined, stillAt } from '../processes/spans.js';
import { EMPTY_CHUNK, isWellFormed } from '../profile/chunk.js';
import { FRAME_KINDS } from '../profile/model.js';
import type { Entry, Losses, Mark, Note, Readings, TargetNote } from './entries.js';

/** What `report` was asked for, as a descriptor sees it. */
export interface SelectionScope {
  /** Whether `--from` or `--to` was given. */
  readonly hasRange: boolean;
  isInRange(seconds: number): boolean;
  /** Whether any of this stretch of time is in the range. */
  overlaps(fromSeconds: number, toSeconds: number): boolean;
  /** Whether the target's data is wanted. */
  isChosen(id: number): boolean;
  /** Takes in a target's note, and gives the notes that must be passed on now. */
  admit(note: TargetNote): TargetNote[];
  /** Forgets a target, and says whether its note was passed on. */
  release(id: number): boolean;
}

interface EntryKind<Kind extends Entry> {
  /** What a selection keeps of the entry. */
  select(entry: Kind, scope: SelectionScope): Entry[];
}

interface NoteKind<Kind extends Note> extends EntryKind<Kind> {
  /** The fields of its JSON. It is handed zod, which takes 11 MB that a recorder must not load. */
  shape(z: typeof Zod): Zod.ZodMiniType<Omit<Kind, 'type' | 'timeSeconds'>>;
  /** They come in thousands, so neighbours are stored as one note with a list for each field. Each has an `id`. */
  readonly isPacked?: true;
  /** Names the thing that it describes. `--keep` replays the latest such note, until another `ends` that thing. */
  describes?(note: Kind): string;
  ends?(note: Kind): string | undefined;
  /** The note as a file that begins at this time has it. By default it is unchanged. */
  replay?(note: Kind, fromSeconds: number): Kind;
  /** While the output is stalled, one note of a kind waits for each thing. Without `merge` it is the later one. */
  merge?(earlier: Kind, later: Kind): Kind;
  /** What is written in place of all the notes of a thing that both began and ended while the output was stalled. */
  discard?(end: Kind): Note;
}

function pickRows(readings: Readings, rows: readonly number[]): Readings {
  const pick = (values: ArrayLike<number>) => Float64Array.from(rows, (row) => values[row] as number);
  const pickAll = (columns: Readings['columns']) =>
    Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, pick(values)]));
  return {
    ...readings,
    length: rows.length,
    timeSeconds: pick(readings.timeSeconds),
    ticks: pick(readings.ticks),
    targetIds: Uint32Array.from(pick(readings.targetIds)),
    columns: pickAll(readings.columns),
    coverage: pickAll(readings.coverage),
  };
}

/** Readings are the one kind that has columns of its own. The header is their schema. */
const READINGS_KIND: EntryKind<Readings> = {
  select(readings, scope) {
    const { length, targetIds, timeSeconds } = readings;
    const rows: number[] = [];
    for (let row = 0; row < length; row++) {
      if (scope.isChosen(targetIds[row] as number) && scope.isInRange(timeSeconds[row] as number))
        rows.push(row);
    }
    return rows.length === 0 ? [] : [rows.length === length ? readings : pickRows(readings, rows)];
  },
};

export const addLosses = (a: Losses, b: Losses): Losses => ({
  missed: a.missed + b.missed,
  dropped: a.dropped + b.dropped,
  discarded: a.discarded + b.discarded,
});

const LONGEST_MERGED_TEXT = 4096;

/** For the mark of a trigger, that is when it fired. */
export const endOf = ({ fromSeconds, toSeconds = fromSeconds }: Mark) => toSeconds;

export const NOTE_KINDS: { readonly [Type in Note['type']]: NoteKind<Extract<Note, { type: Type }>> } = {
  target: {
    shape: (z) =>
      z.object({
        id: z.int(),
        parent: z.optional(z.int()),
        kind: z.string(),
        name: z.string(),
        pid: z.optional(z.int()),
        method: z.record(z.string(), z.string()),
        unavailable: z.record(z.string(), z.string()),
      }),
    select: (note, scope) => scope.admit(note),
    describes: ({ id }) => `target ${id}`,
    // The earlier time keeps a parent ahead of its children.
    merge: ({ timeSeconds }, later) => ({ ...later, timeSeconds }),
  },
  ended: {
    shape: (z) => z.object({ id: z.int() }),
    select: (note, scope) => (scope.release(note.id) ? [note] : []),
    ends: ({ id }) => `target ${id}`,
  },
  lost: {
    shape: (z) => z.object({ missed: z.int(), dropped: z.int(), discarded: z.int() }),
    // It says how much was lost, and not when. The losses of a range are counted from its gaps.
    select: (note, scope) => (scope.hasRange ? [] : [note]),
    merge: (earlier, later) => ({ ...later, ...addLosses(earlier, later) }),
  },
  processMethod: {
    shape: (z) =>
      z.object({
        method: z.enum(['bpf', 'perf', 'polling']),
        fallbackReason: z.optional(z.string()),
        fromSeconds: z.number(),
      }),
    select: (note) => [note],
    describes: () => 'processes',
    replay: (note, fromSeconds) => ({ ...note, fromSeconds }),
  },
  processSpan: {
    shape: (z) => {
      const figure = z._default(z.number(), Number.NaN);
      return z.object({
        id: z.int(),
        fromSeconds: z.number(),
        toSeconds: z.number(),
        cpuSeconds: figure,
        readBytes: figure,
        writeBytes: figure,
        unseenCpuSeconds: figure,
        unseenReadBytes: figure,
        unseenWriteBytes: figure,
        rssBytes: figure,
        threads: figure,
        sharesMemory: z.boolean(),
        parentId: z.int(),
        isGone: z.boolean(),
      });
    },
    isPacked: true,
    // One from before a range says how much memory the process held in it, so lib/recording/process-collector.ts cuts them.
    select: (note) => [note],
    describes: ({ id }) => `process ${id}`,
    replay: (note, fromSeconds) => stillAt(note, Math.min(note.toSeconds, fromSeconds)),
    merge: joined,
  },
  process: {
    shape: (z) =>
      z.pipe(
        z.object({
          id: z.int(),
          parentId: z.optional(z.int()),
          pid: z.int(),
          parentPid: z.int(),
          name: z.string(),
          argv: z.optional(z.array(z.string())),
          argvTruncated: z.optional(z.literal(true)),
          uid: z.optional(z.int()),
          user: z.optional(z.string()),
          startSeconds: z.number(),
          endSeconds: z.optional(z.number()),
          exitCode: z.optional(z.int()),
          signal: z.optional(z.string()),
          cpuSeconds: z.optional(z.number()),
          peakRssBytes: z.optional(z.number()),
          readBytes: z.optional(z.number()),
          writeBytes: z.optional(z.number()),
          atLeast: z.optional(z.array(z.enum(['cpuSeconds', 'peakRssBytes', 'readBytes', 'writeBytes']))),
          unavailable: z.optional(z.record(z.string(), z.string())),
        }),
        // Packing does not tell null from absent.
        z.transform((row) => {
          const { exitCode = null, signal = null } = row;
          return exitCode === null && signal === null ? row : Object.assign(row, { exitCode, signal });
        }),
      ),
    isPacked: true,
    select: (note, scope) => (scope.overlaps(note.startSeconds, Infinity) ? [note] : []),
    describes: ({ id }) => `process ${id}`,
    ends: ({ id, endSeconds }) => (endSeconds === undefined ? undefined : `process ${id}`),
    discard: ({ timeSeconds, startSeconds: fromSeconds }) => ({
      type: 'processesLost',
      timeSeconds,
      fromSeconds,
      records: 0,
      discarded: 1,
    }),
  },
  processesLost: {
    shape: (z) =>
      z.object({
        fromSeconds: z.number(),
        records: z.int(),
        discarded: z.int(),
        failure: z.optional(z.string()),
      }),
    select: (note, scope) => (scope.overlaps(note.fromSeconds, note.timeSeconds) ? [note] : []),
    merge: (earlier, later) => ({
      ...later,
      fromSeconds: Math.min(earlier.fromSeconds, later.fromSeconds),
      records: earlier.records + later.records,
      discarded: earlier.discarded + later.discarded,
      failure: earlier.failure ?? later.failure,
    }),
  },
  stacks: {
    shape: (z) => {
      const integers = z.array(z.int());
      const frame = z.object({
        name: z.string(),
        kind: z.enum(FRAME_KINDS),
        file: z.optional(z.string()),
        line: z.optional(z.int()),
      });
      const thread = z.object({
        pid: z.int(),
        tid: z.int(),
        process: z.string(),
        name: z.string(),
        rootPid: z.optional(z.int()),
        cgroup: z.optional(z.string()),
      });
      return z
        .object({
          fromSeconds: z.number(),
          toSeconds: z.number(),
          frames: z.array(frame),
          threads: z.array(thread),
          leaves: integers,
          callers: integers,
          stepMicros: integers,
          sampleStacks: integers,
          sampleThreads: integers,
          weights: integers,
          lost: z.int(),
        })
        .check(z.refine(isWellFormed));
    },
    // lib/recording/profile-collector.ts leaves out the samples of it that were not chosen.
    select: (note, scope) => (scope.overlaps(note.fromSeconds, note.toSeconds) ? [note] : []),
    merge: (earlier, later) => ({
      ...later,
      ...EMPTY_CHUNK,
      fromSeconds: earlier.fromSeconds,
      lost: earlier.lost + earlier.weights.length + later.lost + later.weights.length,
    }),
  },
  profileWarning: {
    shape: (z) => z.object({ message: z.string() }),
    select: (note) => [note],
    describes: ({ message }) => `warning ${message}`,
  },
  mark: {
    shape: (z) => z.object({ fromSeconds: z.number(), toSeconds: z.optional(z.number()), text: z.string() }),
    select: (note, scope) => (scope.overlaps(note.fromSeconds, endOf(note)) ? [note] : []),
    merge: (earlier, later) => ({
      ...later,
      fromSeconds: Math.min(earlier.fromSeconds, later.fromSeconds),
      toSeconds: Math.max(endOf(earlier), endOf(later)),
      text: `${earlier.text}; ${later.text}`.slice(0, LONGEST_MERGED_TEXT),
    }),
  },
  outcome: {
    shape: (z) =>
      z.object({
        exitCode: z.nullable(z.int()),
        signal: z.nullable(z.string()),
        limitation: z.nullable(z.string()),
        message: z.optional(z.string()),
        wallSeconds: z.optional(z.number()),
        cpuSeconds: z.optional(z.number()),
        peakBytes: z.optional(z.number()),
        peakRssBytes: z.optional(z.number()),
        io: z.optional(
          z.object({
            readBytes: z.number(),
            writeBytes: z.number(),
            counts: z.enum(['dirtied', 'disk', 'larger']),
          }),
        ),
      }),
    select: (note) => [note],
  },
  stopped: {
    shape: (z) =>
      z.object({
        cost: z.optional(
          z.object({ wallSeconds: z.number(), cpuSeconds: z.number(), peakRssBytes: z.number() }),
        ),
      }),
    select: (note) => [note],
  },
};

export const noteKindOf = ({ type }: Note) => NOTE_KINDS[type] as NoteKind<Note>;

export const kindOf = (entry: Entry) =>
  (entry.type === 'readings' ? READINGS_KIND : noteKindOf(entry)) as EntryKind<Entry>;
