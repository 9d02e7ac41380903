// Finds the messages of an Arrow IPC stream in a file that may be damaged. Arrow's libraries believe the lengths in
// a message, so one wrong byte can make them allocate until the process dies. Nothing here is allocated on trust.
import { readSync } from 'node:fs';
import {
  END_OF_STREAM,
  isBodyIntact,
  isHeadIntact,
  MESSAGE_MARKER,
  PAIR_BYTES,
  PREFIX_BYTES,
  RECORD_BATCH_TYPE,
} from './format.js';

// The places of fields in their tables' vtables, from Arrow's Message.fbs and Schema.fbs.
const MESSAGE = { type: 6, header: 8, bodyLength: 10 };
const SCHEMA = { metadata: 8 };
const KEY_VALUE = { key: 4, value: 6 };
const RECORD_BATCH = { length: 4, nodes: 6, buffers: 8, compression: 10 };

const SCHEMA_TYPE = 1;
const LARGEST_METADATA_BYTES = 2 ** 24;
const LARGEST_BODY_BYTES = 2 ** 30;
const CHUNK_BYTES = 2 ** 16;

export const readInt64 = (bytes: Buffer, at: number) =>
  bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;

/** A table in a flatbuffer. Each method throws a RangeError if it is led outside the bytes. */
class FlatTable {
  readonly #bytes: Buffer;
  readonly #at: number;

  /** `reference` is where the table's offset is kept. */
  constructor(bytes: Buffer, reference: number) {
    this.#bytes = bytes;
    this.#at = reference + bytes.readUInt32LE(reference);
  }

  has(slot: number): boolean {
    return this.#find(slot) >= 0;
  }

  byte(slot: number): number {
    return this.#bytes.readUInt8(this.#find(slot));
  }

  int64(slot: number): number {
    return this.has(slot) ? readInt64(this.#bytes, this.#find(slot)) : 0;
  }

  table(slot: number): FlatTable {
    return new FlatTable(this.#bytes, this.#find(slot));
  }

  /** The bytes of a list's items, or of a string. */
  list(slot: number, itemBytes: number): Buffer {
    const reference = this.#find(slot);
    const start = reference + this.#bytes.readUInt32LE(reference) + 4;
    const end = start + this.#bytes.readUInt32LE(start - 4) * itemBytes;
    if (end > this.#bytes.length) throw new RangeError('a list is longer than its message');
    return this.#bytes.subarray(start, end);
  }

  *tables(slot: number): Generator<FlatTable> {
    const list = this.list(slot, 4);
    const start = list.byteOffset - this.#bytes.byteOffset;
    for (let at = 0; at < list.length; at += 4) yield new FlatTable(this.#bytes, start + at);
  }

  /** Where the field is, or -1 if the table lacks it. */
  #find(slot: number): number {
    const vtable = this.#at - this.#bytes.readInt32LE(this.#at);
    const offset = slot < this.#bytes.readUInt16LE(vtable) ? this.#bytes.readUInt16LE(vtable + slot) : 0;
    return offset === 0 ? -1 : this.#at + offset;
  }
}

/** The value of a key in a schema's metadata. Throws a RangeError if the message is no schema, or has no metadata. */
export function metadataOf(schema: Buffer, key: string): string | undefined {
  const message = new FlatTable(schema, PREFIX_BYTES);
  if (message.byte(MESSAGE.type) !== SCHEMA_TYPE) throw new RangeError('this is not a schema');
  for (const pair of message.table(MESSAGE.header).tables(SCHEMA.metadata)) {
    if (pair.list(KEY_VALUE.key, 1).equals(Buffer.from(key))) return pair.list(KEY_VALUE.value, 1).toString();
  }
  return undefined;
}

/** Its buffers are overwritten when the next batch is read. */
export interface RecordBatch {
  /** Its size in the file. */
  readonly bytes: number;
  readonly rows: number;
  readonly isCompressed: boolean;
  /** Two 64-bit numbers for each column: its length, and its count of nulls. */
  readonly nodes: Buffer;
  /** Two for each buffer: its offset in the body, and its length. */
  readonly regions: Buffer;
  readonly body: Buffer;
}

/** `cut`: the file ends within the message. `damaged`: these bytes are not the message that was written. */
export type MessageFault = 'cut' | 'damaged';

export function orUndefined<T>(decode: () => T): T | undefined {
  try {
    return decode();
  } catch {
    return undefined;
  }
}

function bodyLengthOf(head: Buffer): number {
  const message = new FlatTable(head, PREFIX_BYTES);
  return message.byte(MESSAGE.type) === RECORD_BATCH_TYPE ? message.int64(MESSAGE.bodyLength) : Infinity;
}

function batchOf(head: Buffer, body: Buffer): RecordBatch {
  const batch = new FlatTable(head, PREFIX_BYTES).table(MESSAGE.header);
  return {
    bytes: head.length + body.length,
    rows: batch.int64(RECORD_BATCH.length),
    isCompressed: batch.has(RECORD_BATCH.compression),
    nodes: batch.list(RECORD_BATCH.nodes, PAIR_BYTES),
    regions: batch.list(RECORD_BATCH.buffers, PAIR_BYTES),
    body,
  };
}

/** Reads a file or a pipe forwards. It stays at a message until it is told to move on. */
export class MessageStream {
  /** Where it is in the file. */
  offset = 0;
  readonly #fd: number;
  #window = Buffer.alloc(CHUNK_BYTES);
  /** The part of the window that has been read from the file, and not yet passed. */
  #start = 0;
  #end = 0;
  #hasEnded = false;
  #position: number | null;

  /** With a `position` it reads a regular file from there, and leaves the descriptor's own position alone. */
  constructor(fd: number, position: number | null = null) {
    this.#fd = fd;
    this.#position = position;
  }

  /** Whether nothing is left, or only the end-of-stream mark. */
  get isAtEnd(): boolean {
    const rest = this.#peek(END_OF_STREAM.length + 1);
    return rest.length === 0 || rest.equals(END_OF_STREAM);
  }

  /** The prefix and the metadata of the message that begins here. */
  head(largestBytes = LARGEST_METADATA_BYTES): Buffer | MessageFault {
    if (!this.#mayBeginAt(0)) return 'damaged';
    const prefix = this.#peek(PREFIX_BYTES);
    if (prefix.length < PREFIX_BYTES) return 'cut';
    const length = PREFIX_BYTES + prefix.readUInt32LE(MESSAGE_MARKER.length);
    if (length === PREFIX_BYTES || length > largestBytes) return 'damaged';
    const head = this.#peek(length);
    return head.length < length ? 'cut' : head;
  }

  /** The record batch that begins here. Version 1 has no checksums, and so no `seed`. */
  batch(largestHeadBytes: number, seed: number | undefined): RecordBatch | MessageFault {
    const unchecked = this.head(largestHeadBytes);
    if (typeof unchecked === 'string') return unchecked;
    const bodyBytes = orUndefined(() => bodyLengthOf(unchecked)) ?? Infinity;
    if (bodyBytes > LARGEST_BODY_BYTES || (seed !== undefined && !isHeadIntact(unchecked, seed)))
      return 'damaged';
    const length = unchecked.length + bodyBytes;
    // Without a checksum, damage just after a batch may well have begun within it.
    if (seed === undefined && !this.#mayBeginAt(length)) return 'damaged';
    const message = this.#peek(length);
    if (message.length < length) return 'cut';
    const [head, body] = [message.subarray(0, unchecked.length), message.subarray(unchecked.length)];
    if (seed !== undefined && !isBodyIntact(head, body)) return 'damaged';
    return orUndefined(() => batchOf(head, body)) ?? 'damaged';
  }

  skip(bytes: number): void {
    this.#start += bytes;
    this.offset += bytes;
  }

  /** Moves on by at least a byte, to the next place where a message could begin, or to the end of the file. */
  skipToMarker(): void {
    for (this.skip(1); ; ) {
      const bytes = this.#peek(CHUNK_BYTES);
      const found = bytes.indexOf(MESSAGE_MARKER);
      const isLast = bytes.length < CHUNK_BYTES;
      this.skip(found >= 0 ? found : bytes.length - (isLast ? 0 : MESSAGE_MARKER.length));
      if (found >= 0 || isLast) return;
    }
  }

  /** Whether the marker is that far ahead, or as much of it as the file holds. */
  #mayBeginAt(distance: number): boolean {
    const marker = this.#peek(distance + MESSAGE_MARKER.length).subarray(distance);
    return marker.equals(MESSAGE_MARKER.subarray(0, marker.length));
  }

  /** The next bytes, or fewer at the end of the file. The window grows only as the file fills it. */
  #peek(length: number): Buffer {
    while (this.#end - this.#start < length && !this.#hasEnded) {
      if (this.#end === this.#window.length) {
        const old = this.#window;
        if (this.#start < old.length / 2) this.#window = Buffer.alloc(2 * old.length);
        this.#end = old.copy(this.#window, 0, this.#start);
        this.#start = 0;
      }
      const count = readSync(
        this.#fd,
        this.#window,
        this.#end,
        this.#window.length - this.#end,
        this.#position,
      );
      if (this.#position !== null) this.#position += count;
      this.#end += count;
      this.#hasEnded = count === 0;
    }
    return this.#window.subarray(this.#start, Math.min(this.#start + length, this.#end));
  }
}
