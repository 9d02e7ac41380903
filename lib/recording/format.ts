// What the writer and the reader of a recording agree on. "File format" in docs/recording.md describes it.
import { crc32 } from 'node:zlib';
import { allColumnsOf, coverageNameOf, type Header } from './entries.js';

export const FORMAT_VERSION = 2;
export const VERSION_KEY = 'isometer.version';
export const HEADER_KEY = 'isometer.header';

/** Each Arrow message is this marker, the length of its metadata, the metadata, and a body. */
export const MESSAGE_MARKER = Buffer.from('ffffffff', 'hex');
export const PREFIX_BYTES = 8;
export const END_OF_STREAM = Buffer.from('ffffffff00000000', 'hex');
/** Two CRC-32s end the metadata, where other Arrow readers see only padding. */
export const CHECKSUM_BYTES = 8;

/** A record batch's metadata has a pair of 64-bit numbers for each column, and another for each buffer. */
export const PAIR_BYTES = 16;
export const RECORD_BATCH_TYPE = 3;
/** In a compressed batch each buffer begins with its true length, or with a mark if it would not have shrunk. */
export const LENGTH_BYTES = 8;
export const NOT_COMPRESSED = -1n;

export interface ArrowField {
  readonly name: string;
  readonly type: 'float64' | 'uint32' | 'uint8' | 'utf8';
}

/** The columns of the stream, in order. A later release can add its own after these, and this one ignores them. */
export function fieldsOf(header: Header): ArrowField[] {
  const values = allColumnsOf(header).flatMap(({ name, hasCoverage }) =>
    hasCoverage ? [name, coverageNameOf(name)] : [name],
  );
  return [
    { name: 'timeSeconds', type: 'float64' },
    { name: 'target', type: 'uint32' },
    ...['tick', ...values].map((name) => ({ name, type: 'float64' }) as const),
    { name: 'note', type: 'utf8' },
    ...(header.children ? [{ name: 'family', type: 'uint8' } as const] : []),
  ];
}

/**
 * `head` is a message's prefix and metadata. Its last eight bytes become the body's checksum and then its own, so
 * that a reader can trust the body's length before it reads the body. A batch's `seed` is the last checksum of the
 * schema, so a stray batch of another recording fails too.
 */
export function seal(head: Buffer, body: Uint8Array, seed: number): void {
  head.writeUInt32LE(crc32(body), head.length - 8);
  head.writeUInt32LE(crc32(head.subarray(0, -4), seed), head.length - 4);
}

export const checksumOf = (head: Buffer) => head.readUInt32LE(head.length - 4);

export const isHeadIntact = (head: Buffer, seed: number) =>
  checksumOf(head) === crc32(head.subarray(0, -4), seed);

export const isBodyIntact = (head: Buffer, body: Uint8Array) =>
  head.readUInt32LE(head.length - 8) === crc32(body);
