// Turns entries into the messages of an Arrow IPC stream. The Arrow library writes the schema. We write the batches,
// because no library lets the columns that are absent from a batch share one buffer.
import { field, float64, Table, tableToIPC, uint8, uint32, utf8 } from '@uwdata/flechette';
import { coverageNameOf, type Entry, type Header, type Readings } from './entries.js';
import {
  type ArrowField,
  CHECKSUM_BYTES,
  checksumOf,
  END_OF_STREAM,
  FORMAT_VERSION,
  fieldsOf,
  HEADER_KEY,
  LENGTH_BYTES,
  MESSAGE_MARKER,
  NOT_COMPRESSED,
  PAIR_BYTES,
  PREFIX_BYTES,
  seal,
  VERSION_KEY,
} from './format.js';
import { compress, frameBound } from './lz4.js';
import { type StoredNote, storedFormOf } from './packing.js';

const ARROW_TYPES = { float64, uint32, uint8, utf8 };
const ARRAYS = { float64: Float64Array, uint32: Uint32Array, uint8: Uint8Array };

/** Entries share a batch up to this many rows. Beyond it, their absent cells would cost more than another batch. */
const MOST_SHARED_ROWS = 1024;
/** A batch whose longest buffer is shorter than this would grow if it were compressed. */
const LEAST_COMPRESSED_BYTES = 128;
/** A buffer of numbers is searched for repeats at every byte if it is no longer than this, and else at each fourth. */
const LONGEST_SEARCHED_BYTES = 1024;
/** Buffers that are equal are stored once, if they are no longer than this as stored. */
const LONGEST_SHARED_BYTES = 128;

/** The flatbuffer of a record batch's message, up to its lists. The tables are those of Arrow's Message.fbs. */
const BATCH_TEMPLATE = Buffer.from(
  [
    '10000000', // The offset of the Message.
    '0c00 1400 1000 1200 0400 0800', // Its vtable.
    '0c000000 1c000000 0000000000000000 0400 0300', // The Message: header, bodyLength, version 5, "RecordBatch".
    '0c00 1800 0800 0400 1000 1400', // The vtable of the RecordBatch.
    '0c000000 20000000 0000000000000000 00000000 08000000', // The RecordBatch: nodes, length, buffers, compression.
    '0400 0400 04000000', // A BodyCompression with its defaults, which mean LZ4.
  ]
    .join('')
    .replaceAll(' ', ''),
  'hex',
);
/** Where the template is filled in, from the start of the message. */
const AT = { bodyLength: 32, compressionSlot: 54, length: 64, buffers: 72, nodes: 88 };

type Pair = readonly [number, number];

const roundUp = (bytes: number) => Math.ceil(bytes / 8) * 8;
const rowsIn = (entry: Entry | StoredNote) => (entry.type === 'readings' ? entry.length : 1);
const bytesOf = (array: ArrayBufferView) => new Uint8Array(array.buffer, array.byteOffset, array.byteLength);

function writeInt64(bytes: Buffer, value: number, at: number): number {
  return bytes.writeUInt32LE(Math.floor(value / 2 ** 32), bytes.writeUInt32LE(value >>> 0, at));
}

/** Eight bytes hold the padding that aligns the list, and its length. */
function writePairs(bytes: Buffer, pairs: readonly Pair[], start: number): number {
  let at = bytes.writeUInt32LE(pairs.length, start + 4);
  for (const [first, second] of pairs) at = writeInt64(bytes, second, writeInt64(bytes, first, at));
  return at;
}

/** Where each row's text begins, and where the last one ends. */
function offsetsOf(lengths: Float64Array): Int32Array {
  const offsets = new Int32Array(lengths.length + 1);
  for (const [row, length] of lengths.entries()) offsets[row + 1] = (offsets[row] as number) + (length || 0);
  return offsets;
}

/** Builds one record batch at a time, in memory that the next one uses again. */
class BatchBuilder {
  readonly #headBytes: number;
  readonly #seed: number;
  #message = Buffer.alloc(0);
  #zeros = new Uint8Array(0);
  #end = 0;
  #rows = 0;
  #isCompressed = false;
  /** For each column, its length and its count of nulls. */
  #nodes: Pair[] = [];
  /** For each buffer, its offset in the body and its length. */
  #regions: Pair[] = [];
  /** Regions by their content. */
  readonly #stored = new Map<string, Pair>();
  #zeroRegion: Pair | undefined;

  constructor(fields: readonly ArrowField[], seed: number) {
    const pairs = fields.reduce((sum, { type }) => sum + (type === 'utf8' ? 4 : 3), 0);
    this.#headBytes = AT.nodes + 2 * 8 + pairs * PAIR_BYTES + CHECKSUM_BYTES;
    this.#seed = seed;
  }

  begin(rows: number, isCompressed: boolean): void {
    this.#rows = rows;
    this.#isCompressed = isCompressed;
    this.#end = this.#headBytes;
    this.#nodes = [];
    this.#regions = [];
    this.#stored.clear();
    this.#zeroRegion = undefined;
  }

  /** NaN is null. For text, each value is the length of the row's part of `text`. It changes `values`. */
  addColumn(type: ArrowField['type'], values: Float64Array, text: Uint8Array): void {
    const offsets = type === 'utf8' ? offsetsOf(values) : undefined;
    const bitmap = new Uint8Array(values.includes(Number.NaN) ? Math.ceil(values.length / 8) : 0);
    // A null cell is given its neighbour's value, which costs nothing once it is compressed.
    let neighbour = values.find((value) => !Number.isNaN(value)) as number;
    let nulls = 0;
    for (let row = 0; bitmap.length > 0 && row < values.length; row++) {
      if (Number.isNaN(values[row])) {
        values[row] = neighbour;
        nulls++;
      } else {
        neighbour = values[row] as number;
        bitmap[row >> 3] = (bitmap[row >> 3] as number) | (1 << (row & 7));
      }
    }
    this.#nodes.push([values.length, nulls]);
    const numbers = type === 'uint32' || type === 'uint8' ? new ARRAYS[type](values) : values;
    for (const buffer of [bitmap, ...(offsets ? [offsets, text] : [numbers])])
      this.#regions.push(this.#store(buffer));
  }

  /** A buffer may be longer than its column needs, so one run of zeros serves as every buffer of every such column. */
  addNullColumn(type: ArrowField['type']): void {
    const length = this.#rows * Float64Array.BYTES_PER_ELEMENT;
    if (length > this.#zeros.length) this.#zeros = new Uint8Array(2 * length);
    this.#zeroRegion ??= this.#store(this.#zeros.subarray(0, length));
    this.#nodes.push([this.#rows, this.#rows]);
    this.#regions.push(this.#zeroRegion, this.#zeroRegion);
    if (type === 'utf8') this.#regions.push([0, 0]);
  }

  finish(): Buffer {
    const head = this.#message.subarray(0, this.#headBytes).fill(0);
    const body = this.#message.subarray(this.#headBytes, this.#end);
    MESSAGE_MARKER.copy(head);
    head.writeUInt32LE(head.length - PREFIX_BYTES, MESSAGE_MARKER.length);
    BATCH_TEMPLATE.copy(head, PREFIX_BYTES);
    if (!this.#isCompressed) head.writeUInt16LE(0, AT.compressionSlot);
    writeInt64(head, body.length, AT.bodyLength);
    writeInt64(head, this.#rows, AT.length);
    const regionsAt = writePairs(head, this.#nodes, AT.nodes);
    head.writeUInt32LE(regionsAt + 4 - AT.buffers, AT.buffers);
    writePairs(head, this.#regions, regionsAt);
    seal(head, body, this.#seed);
    return this.#message.subarray(0, this.#end);
  }

  #store(buffer: ArrayBufferView): Pair {
    const bytes = bytesOf(buffer);
    if (bytes.length === 0) return [0, 0];
    const start = this.#end;
    const message = this.#reserve(start + 16 + frameBound(bytes.length));
    let end = start + bytes.length;
    if (this.#isCompressed) {
      const step = buffer instanceof Uint8Array || bytes.length <= LONGEST_SEARCHED_BYTES ? 1 : 4;
      end = compress(bytes, step, message, writeInt64(message, bytes.length, start));
      if (end - start >= LENGTH_BYTES + bytes.length) {
        message.set(bytes, message.writeBigInt64LE(NOT_COMPRESSED, start));
        end = start + LENGTH_BYTES + bytes.length;
      }
    } else {
      message.set(bytes, start);
    }
    const region = [start - this.#headBytes, end - start] as const;
    if (end - start <= LONGEST_SHARED_BYTES) {
      const content = message.toString('latin1', start, end);
      const equal = this.#stored.get(content);
      if (equal) return equal;
      this.#stored.set(content, region);
    }
    this.#end = roundUp(end);
    message.fill(0, end, this.#end);
    return region;
  }

  #reserve(bytes: number): Buffer {
    if (bytes > this.#message.length) this.#message = Buffer.concat([this.#message], 2 * bytes);
    return this.#message;
  }
}

function encodeSchema(header: Header, fields: readonly ArrowField[]): Buffer {
  const schema = {
    fields: fields.map(({ name, type }) => field(name, ARROW_TYPES[type]())),
    metadata: new Map([
      [VERSION_KEY, `${FORMAT_VERSION}`],
      [HEADER_KEY, JSON.stringify(header)],
    ]),
  };
  const stream = tableToIPC(new Table(schema, []), { format: 'stream' }) as Uint8Array;
  const message = Buffer.concat([stream.subarray(0, -END_OF_STREAM.length), Buffer.alloc(CHECKSUM_BYTES)]);
  message.writeUInt32LE(message.length - PREFIX_BYTES, MESSAGE_MARKER.length);
  seal(message, new Uint8Array(0), 0);
  return message;
}

/** An entry's values, by the name of their column. A number stands for the same value in every row. */
type Cells = Record<string, Float64Array | Uint32Array | number | undefined>;

export class ArrowEncoder {
  /** The stream's first message. */
  readonly schema: Buffer;
  readonly #fields: readonly ArrowField[];
  readonly #childKinds: readonly (string | undefined)[];
  readonly #builder: BatchBuilder;
  #joined = new Float64Array(MOST_SHARED_ROWS);

  constructor(header: Header) {
    this.#fields = fieldsOf(header);
    this.#childKinds = header.children?.map(({ kind }) => kind) ?? [];
    this.schema = encodeSchema(header, this.#fields);
    this.#builder = new BatchBuilder(this.#fields, checksumOf(this.schema));
  }

  /** Each message's bytes are overwritten by the next one's. */
  *messages(entries: readonly Entry[]): Generator<Uint8Array> {
    let first = 0;
    let rows = 0;
    for (const [index, entry] of entries.entries()) {
      if (rows > 0 && rows + rowsIn(entry) > MOST_SHARED_ROWS) {
        yield this.#batch(entries.slice(first, index));
        [first, rows] = [index, 0];
      }
      rows += rowsIn(entry);
    }
    if (rows > 0) yield this.#batch(entries.slice(first));
  }

  #cellsOf({ timeSeconds, targetIds, ticks, childKind, columns, coverage }: Readings): Cells {
    const family = childKind === undefined ? undefined : this.#childKinds.indexOf(childKind);
    const cells: Cells = { ...columns, timeSeconds, target: targetIds, tick: ticks, family };
    for (const [name, shares] of Object.entries(coverage)) cells[coverageNameOf(name)] = shares;
    return cells;
  }

  #batch(given: readonly Entry[]): Buffer {
    const entries = storedFormOf(given);
    const rows = entries.reduce((sum, entry) => sum + rowsIn(entry), 0);
    const builder = this.#builder;
    const texts: string[] = [];
    const parts = entries.map((entry): [number, Cells] => {
      if (entry.type === 'readings') return [entry.length, this.#cellsOf(entry)];
      const { timeSeconds, ...note } = entry;
      texts.push(JSON.stringify(note));
      return [1, { timeSeconds, note: Buffer.byteLength(texts.at(-1) as string) }];
    });
    const text = Buffer.from(texts.join(''));
    builder.begin(rows, Math.max(8 * rows, text.length) >= LEAST_COMPRESSED_BYTES);
    for (const { name, type } of this.#fields) {
      const values = this.#join(parts, name, rows);
      if (values) builder.addColumn(type, values, text);
      else builder.addNullColumn(type);
    }
    return builder.finish();
  }

  /** One column through all the entries, with NaN where it is absent. Nothing if it is absent throughout. */
  #join(parts: readonly [number, Cells][], name: string, rows: number): Float64Array | undefined {
    if (parts.every(([, cells]) => cells[name] === undefined)) return undefined;
    if (rows > this.#joined.length) this.#joined = new Float64Array(2 * rows);
    const joined = this.#joined.subarray(0, rows);
    let at = 0;
    for (const [length, cells] of parts) {
      const values = cells[name] ?? Number.NaN;
      if (typeof values === 'number') joined.fill(values, at, at + length);
      else joined.set(values, at);
      at += length;
    }
    return joined.every(Number.isNaN) ? undefined : joined;
  }
}
