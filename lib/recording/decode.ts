// Turns record batches back into entries. Each function throws if its bytes are not what a recorder writes.
import * as z from 'zod/mini';
import { columnsOf, coverageNameOf, type Entry, type Header, type Note, type Readings } from './entries.js';
import { type ArrowField, fieldsOf, LENGTH_BYTES, NOT_COMPRESSED, PAIR_BYTES } from './format.js';
import { NOTE_KINDS, noteKindOf } from './kinds.js';
import { decompress } from './lz4.js';
import { type RecordBatch, readInt64 } from './messages.js';
import { unpack } from './packing.js';

const columnsShape = z.array(
  z.object({
    name: z.string(),
    unit: z.string(),
    kind: z.enum(['counter', 'gauge']),
    intervalSeconds: z.number().check(z.positive()),
    hasCoverage: z.boolean(),
  }),
);

const headerShape: z.ZodMiniType<Header> = z.object({
  startedAt: z.iso.datetime(),
  host: z.string(),
  cpus: z.number(),
  tickSeconds: z.optional(z.number().check(z.positive())),
  command: z.optional(z.array(z.string())),
  columns: columnsShape,
  children: z.optional(z.array(z.object({ kind: z.string(), columns: columnsShape }))),
  processTable: z.optional(z.object({ isPrivate: z.boolean(), cgroup: z.optional(z.string()) })),
  profile: z.optional(
    z.object({
      event: z.string(),
      unit: z.enum(['nanoseconds', 'count']),
      rateHz: z.number().check(z.positive()),
      follows: z.enum(['tasks', 'cgroup', 'cpus']),
      stackBytes: z.int(),
      unavailable: z.object({ kernel: z.optional(z.string()) }),
    }),
  ),
});

const NOTE_SHAPES = new Map(Object.entries(NOTE_KINDS).map(([type, { shape }]) => [type, shape(z)]));

export const decodeHeader = (json: string): Header => headerShape.parse(JSON.parse(json));

const ARRAYS = { float64: Float64Array, uint32: Uint32Array, uint8: Uint8Array, utf8: Uint32Array };

/** A copy of one of the batch's buffers. It must hold at least `leastBytes`. */
function bufferOf({ regions, body, isCompressed }: RecordBatch, index: number, leastBytes: number) {
  const offset = readInt64(regions, index * PAIR_BYTES);
  const stored = body.subarray(offset, offset + readInt64(regions, index * PAIR_BYTES + 8));
  const content = isCompressed ? stored.subarray(LENGTH_BYTES) : stored;
  const isFrame = isCompressed && stored.readBigInt64LE() !== NOT_COMPRESSED;
  const bytes = isFrame ? decompress(content, readInt64(stored, 0)) : new Uint8Array(content);
  if (bytes.length < leastBytes) throw new RangeError('a buffer is too short for its column');
  return bytes;
}

/**
 * A column as numbers, with NaN for null. For text, each is the offset at which the row's text ends.
 * Nothing if every row is null. `firstBuffer` is the column's bitmap of the rows that are not.
 */
function numbersOf(batch: RecordBatch, { type }: ArrowField, index: number, firstBuffer: number) {
  const { rows, nodes } = batch;
  const nulls = readInt64(nodes, index * PAIR_BYTES + 8);
  if (readInt64(nodes, index * PAIR_BYTES) !== rows) throw new RangeError('a column has another length');
  if (nulls === rows) return undefined;
  const width = ARRAYS[type].BYTES_PER_ELEMENT;
  const { buffer } = bufferOf(batch, firstBuffer + 1, rows * width);
  const stored = new ARRAYS[type](buffer as ArrayBuffer, type === 'utf8' ? width : 0, rows);
  const values = stored instanceof Float64Array ? stored : new Float64Array(stored);
  if (nulls === 0) return values;
  const bitmap = bufferOf(batch, firstBuffer, rows / 8);
  let found = 0;
  for (let row = 0; row < rows; row++) {
    if ((bitmap[row >> 3] as number) & (1 << (row & 7))) continue;
    values[row] = Number.NaN;
    found++;
  }
  if (found !== nulls) throw new RangeError('a column has another count of nulls');
  return values;
}

/** Nothing for a type of note that a later release added. */
function notesOf(json: string, timeSeconds: number): Note[] {
  const note = JSON.parse(json);
  const shape = NOTE_SHAPES.get(note.type);
  if (!shape) return [];
  const all = noteKindOf(note).isPacked ? unpack(note) : [note];
  return all.map((fields) => ({ type: note.type, timeSeconds, ...shape.parse(fields) }) as Note);
}

/** Whether a target's value is 0 after it was more. */
function fallsToZero(values: Float64Array | undefined, targetIds: Uint32Array): boolean {
  if (!values?.includes(0)) return false;
  const risen = new Set<number | undefined>();
  return values.some((value, row) => {
    if (value > 0) risen.add(targetIds[row]);
    return value === 0 && risen.has(targetIds[row]);
  });
}

/** A crash can leave zeros in place of a file's pages. Without checksums, only impossible readings show it. */
function isZeroed({ timeSeconds, ticks, targetIds, columns }: Readings, header: Header): boolean {
  const isSecondAtZero = (row: number) => timeSeconds[row - 1] === 0 && targetIds[row - 1] === targetIds[row];
  const counters = header.columns.filter(({ kind }) => kind === 'counter').map(({ name }) => columns[name]);
  return (
    timeSeconds.some((seconds, row) => seconds === 0 && (ticks[row] !== 0 || isSecondAtZero(row))) ||
    [timeSeconds, ticks, ...counters].some((values) => fallsToZero(values, targetIds))
  );
}

type ColumnsByName = ReadonlyMap<string, Float64Array | undefined>;

export class ArrowDecoder {
  readonly #header: Header;
  readonly #fields: readonly ArrowField[];
  readonly #hasChecksums: boolean;

  constructor(header: Header, hasChecksums: boolean) {
    this.#header = header;
    this.#fields = fieldsOf(header);
    this.#hasChecksums = hasChecksums;
  }

  /** Each note is an entry, and so is each run of readings of one family. */
  entriesOf(batch: RecordBatch): Entry[] {
    const columns = new Map<string, Float64Array | undefined>();
    let text = Buffer.alloc(0);
    let nextBuffer = 0;
    for (const [index, field] of this.#fields.entries()) {
      const values = numbersOf(batch, field, index, nextBuffer);
      columns.set(field.name, values);
      if (field.type === 'utf8' && values) text = Buffer.from(bufferOf(batch, nextBuffer + 2, 0));
      nextBuffer += field.type === 'utf8' ? 3 : 2;
    }
    const [times, textEnds, families] = ['timeSeconds', 'note', 'family'].map((name) => columns.get(name));
    if (!times?.every(Number.isFinite)) throw new RangeError('a row has no time');

    const entries: Entry[] = [];
    const isNote = (row: number) => !Number.isNaN(textEnds?.[row] ?? Number.NaN);
    for (let row = 0, textStart = 0; row < batch.rows; ) {
      const first = row++;
      if (isNote(first)) {
        const json = text.toString('utf8', textStart, textEnds?.[first]);
        for (const note of notesOf(json, times[first] as number)) entries.push(note);
        textStart = textEnds?.[first] as number;
      } else {
        while (row < batch.rows && !isNote(row) && Object.is(families?.[row], families?.[first])) row++;
        entries.push(this.#readingsOf(columns, first, row));
      }
    }
    return entries;
  }

  #readingsOf(all: ColumnsByName, from: number, to: number): Readings {
    const rowsOf = (name: string) => all.get(name)?.subarray(from, to);
    const [timeSeconds, ticks, targets] = ['timeSeconds', 'tick', 'target'].map(rowsOf);
    if (!timeSeconds || !ticks || !targets || targets.includes(Number.NaN))
      throw new RangeError('a reading has no target');
    const childKind = this.#header.children?.[rowsOf('family')?.[0] ?? Number.NaN]?.kind;
    const ofFamily = columnsOf(this.#header, childKind);
    const columns: Record<string, Float64Array> = {};
    const coverage: Record<string, Float64Array> = {};
    for (const { name, hasCoverage } of ofFamily) {
      const [values, shares] = [rowsOf(name), hasCoverage && rowsOf(coverageNameOf(name))];
      if (values) columns[name] = values;
      if (shares) coverage[name] = shares;
    }
    const targetIds = new Uint32Array(targets);
    const family = childKind === undefined ? {} : { childKind };
    const rows = { length: to - from, timeSeconds, ticks, targetIds, columns, coverage };
    const readings: Readings = { type: 'readings', ...family, ...rows };
    if (!this.#hasChecksums && isZeroed(readings, this.#header))
      throw new RangeError('readings have been overwritten with zeros');
    return readings;
  }
}
