// Messages back into entries. Each function throws if its bytes are not what a recorder writes.
import { type Table, tableFromIPC } from '@uwdata/flechette';
import * as z from 'zod/mini';
import { coverageNameOf, type Entry, type Header, type Note, type Readings } from './entries.js';

const texts = z.record(z.string(), z.string());

const headerShape: z.ZodMiniType<Header> = z.object({
  startedAt: z.iso.datetime(),
  host: z.string(),
  cpus: z.number(),
  command: z.optional(z.array(z.string())),
  columns: z.array(
    z.object({
      name: z.string(),
      unit: z.string(),
      kind: z.enum(['counter', 'gauge']),
      intervalSeconds: z.number().check(z.positive()),
      hasCoverage: z.boolean(),
    }),
  ),
});

const NOTE_SHAPES = {
  target: z.object({
    id: z.int(),
    kind: z.string(),
    name: z.string(),
    pid: z.optional(z.int()),
    method: texts,
    unavailable: texts,
  }),
  ended: z.object({ id: z.int() }),
  lost: z.object({ missed: z.int(), dropped: z.int(), discarded: z.int() }),
  stopped: z.object({
    cost: z.optional(z.object({ wallSeconds: z.number(), cpuSeconds: z.number(), peakRssBytes: z.number() })),
  }),
} satisfies Record<Note['type'], z.ZodMiniType>;

export const decodeMetadata = (schema: Uint8Array) => tableFromIPC([schema]).schema.metadata;

export const decodeHeader = (json: string): Header => headerShape.parse(JSON.parse(json));

function batchOf(table: Table, name: string) {
  const batch = table.getChild(name)?.data[0];
  if (batch?.length !== table.numRows) throw new Error(`it has no column ${name}`);
  return batch;
}

/** Null becomes NaN. */
function numbersOf(table: Table, name: string): Float64Array {
  const batch = batchOf(table, name);
  const { values, length, nullCount } = batch;
  if (!(values instanceof Float64Array) || values.length < length)
    throw new Error(`${name} is not a column of numbers`);
  if (nullCount > 0) for (let row = 0; row < length; row++) if (!batch.isValid(row)) values[row] = Number.NaN;
  return values.subarray(0, length);
}

function timesOf(table: Table): Float64Array {
  const times = numbersOf(table, 'timeSeconds');
  if (!times.every(Number.isFinite)) throw new Error('a row has no time');
  return times;
}

function readingsOf(table: Table, { columns }: Header): Readings {
  const length = table.numRows;
  const targetIds = batchOf(table, 'target').values;
  const timeSeconds = timesOf(table);
  if (!(targetIds instanceof Uint32Array) || targetIds.length < length)
    throw new Error('a reading has no target');
  const events = columns.filter(({ hasCoverage }) => hasCoverage);
  return {
    type: 'readings',
    length,
    timeSeconds,
    ticks: numbersOf(table, 'tick'),
    targetIds: targetIds.subarray(0, length),
    columns: Object.fromEntries(columns.map(({ name }) => [name, numbersOf(table, name)])),
    coverage: Object.fromEntries(events.map(({ name }) => [name, numbersOf(table, coverageNameOf(name))])),
  };
}

/** A later release may add types of note, which are passed over. */
function notesOf(table: Table): Note[] {
  const notes = batchOf(table, 'note');
  return Array.from(timesOf(table)).flatMap((timeSeconds, row) => {
    const note = JSON.parse(String(notes.at(row)));
    const type: Note['type'] = note.type;
    return Object.hasOwn(NOTE_SHAPES, type)
      ? [{ type, timeSeconds, ...NOTE_SHAPES[type].parse(note) } as Note]
      : [];
  });
}

export function decodeEntries(schema: Uint8Array, message: Uint8Array, header: Header): Entry[] {
  const table = tableFromIPC([schema, message]);
  return batchOf(table, 'note').nullCount === 0 ? notesOf(table) : [readingsOf(table, header)];
}
