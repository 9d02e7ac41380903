// Entries as the messages of an Arrow IPC stream.
import {
  batchType,
  Column,
  type DataType,
  field,
  float64,
  Table,
  tableToIPC,
  uint32,
  utf8,
} from '@uwdata/flechette';
import { coverageNameOf, type Entry, type Header, type Note, type Readings } from './entries.js';
import { ReusedSink } from './memory.js';

export const FORMAT_VERSION = 1;
export const VERSION_KEY = 'isometer.version';
export const HEADER_KEY = 'isometer.header';
/** Each message begins with this, and then the length of its metadata. */
export const MESSAGE_MARKER = 0xffffffff;
export const PREFIX_BYTES = 8;
export const END_OF_STREAM = Buffer.from('ffffffff00000000', 'hex');

export function fieldsOf({ columns }: Header) {
  const values = columns.flatMap(({ name, hasCoverage }) =>
    hasCoverage ? [name, coverageNameOf(name)] : [name],
  );
  return [
    field('timeSeconds', float64()),
    field('target', uint32()),
    field('tick', float64()),
    ...values.map((name) => field(name, float64())),
    field('note', utf8()),
  ];
}

interface Buffers {
  readonly nullCount: number;
  readonly validity: Uint8Array;
  readonly values: Float64Array | Uint32Array | Uint8Array;
  readonly offsets?: Int32Array;
}

const ALL_VALID = new Uint8Array(0);
const bitmapFor = (length: number) => new Uint8Array(Math.ceil(length / 8));

function withNulls(values: Float64Array): Buffers {
  const validity = bitmapFor(values.length);
  let nullCount = 0;
  for (let row = 0; row < values.length; row++) {
    if (Number.isNaN(values[row])) nullCount++;
    else validity[row >> 3] = (validity[row >> 3] as number) | (1 << (row & 7));
  }
  return { nullCount, validity: nullCount ? validity : ALL_VALID, values };
}

function allNull(length: number, name: string): Buffers {
  const nulls = { nullCount: length, validity: bitmapFor(length) };
  if (name === 'note') return { ...nulls, values: new Uint8Array(0), offsets: new Int32Array(length + 1) };
  return {
    ...nulls,
    values: name === 'target' ? new Uint32Array(length) : new Float64Array(length).fill(Number.NaN),
  };
}

function texts(lines: readonly string[]): Buffers {
  const offsets = new Int32Array(lines.length + 1);
  let end = 0;
  for (const [index, line] of lines.entries()) {
    end += Buffer.byteLength(line);
    offsets[index + 1] = end;
  }
  return { nullCount: 0, validity: ALL_VALID, values: Buffer.from(lines.join('')), offsets };
}

function columnOf(type: DataType, length: number, buffers: Buffers) {
  const ArrowBatch = batchType(type);
  return new Column([new ArrowBatch({ type, length, ...buffers })], type);
}

export class ArrowEncoder {
  /** The stream's first message. */
  readonly schema: Uint8Array;
  readonly #fields: ReturnType<typeof fieldsOf>;
  readonly #bareSchemaBytes: number;
  readonly #sink = new ReusedSink();

  constructor(header: Header) {
    this.#fields = fieldsOf(header);
    const encodeSchema = (metadata?: Map<string, string>) =>
      this.#encode(new Table({ fields: this.#fields, metadata }, [])).slice();
    this.schema = encodeSchema(
      new Map([
        [VERSION_KEY, `${FORMAT_VERSION}`],
        [HEADER_KEY, JSON.stringify(header)],
      ]),
    );
    this.#bareSchemaBytes = encodeSchema().length;
  }

  /** Notes that follow one another share a message. Each message's bytes are overwritten by the next one's. */
  *messages(entries: readonly Entry[]): Generator<Uint8Array> {
    const notes: Note[] = [];
    for (const entry of entries) {
      if (entry.type !== 'readings') {
        notes.push(entry);
        continue;
      }
      if (notes.length > 0) yield this.#notes(notes.splice(0));
      yield this.#readings(entry);
    }
    if (notes.length > 0) yield this.#notes(notes);
  }

  #readings({ length, timeSeconds, ticks, targetIds, columns, coverage }: Readings): Uint8Array {
    const coverages = Object.entries(coverage).map(
      ([name, values]) => [coverageNameOf(name), values] as const,
    );
    const numbers = [...Object.entries({ timeSeconds, tick: ticks, ...columns }), ...coverages];
    return this.#batch(length, {
      target: { nullCount: 0, validity: ALL_VALID, values: targetIds },
      ...Object.fromEntries(numbers.map(([name, values]) => [name, withNulls(values)])),
    });
  }

  #notes(notes: readonly Note[]): Uint8Array {
    return this.#batch(notes.length, {
      timeSeconds: withNulls(Float64Array.from(notes, (note) => note.timeSeconds)),
      note: texts(notes.map(({ timeSeconds: _, ...note }) => JSON.stringify(note))),
    });
  }

  #batch(length: number, given: Record<string, Buffers>): Uint8Array {
    const columns = this.#fields.map(({ name, type }) =>
      columnOf(type, length, given[name] ?? allNull(length, name)),
    );
    return this.#encode(new Table({ fields: this.#fields }, columns)).subarray(this.#bareSchemaBytes);
  }

  /** The library writes only whole streams. This is one without its end. */
  #encode(table: Table): Uint8Array {
    const stream = tableToIPC(table, { format: 'stream', sink: this.#sink }) as Uint8Array;
    return stream.subarray(0, -END_OF_STREAM.length);
  }
}
