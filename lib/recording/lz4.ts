// LZ4 frames, which Arrow allows for each buffer of a batch. Node has no LZ4, and has Arrow's other codec only from 22.
// No package serves. lz4js takes four times as long, and WebAssembly cannot start under `ulimit -v`.
// https://github.com/lz4/lz4/blob/dev/doc/lz4_Frame_format.md and lz4_Block_format.md
import { lz4Binding } from '../native/lz4.js';

/** The magic number, "independent blocks of up to 64 KiB, with no checksums", and the checksum of that. */
const FRAME_HEADER = Buffer.from('04224d18604082', 'hex');
const SIZE_BYTES = 4;
const SHORTEST_MATCH = 4;
/** A length that is at least this goes on in further bytes. */
const LONG = 15;
/** No frame holds more than this many times its own size. */
const BEST_RATIO = 255;

/** The most room that a frame of so many bytes takes. */
export const frameBound = (bytes: number) => bytes + Math.ceil(bytes / 128) + 32;

/**
 * Writes a frame at `start`, and returns where it ends. Matches are sought at each `step` bytes, a power of two:
 * 1 suits text, and 4 suits numbers.
 */
export const compress = (input: Uint8Array, step: number, output: Buffer, start: number): number =>
  lz4Binding().compressLz4(input, step, output, start);

const malformed = () => new RangeError('this is not an LZ4 frame of that length');

function decompressBlock(block: Uint8Array, output: Uint8Array, start: number): number {
  let at = 0;
  let out = start;
  const readLength = (first: number) => {
    let length = first;
    for (let more = first === LONG ? 255 : 0; more === 255; length += more) more = block[at++] ?? 0;
    return length;
  };
  for (;;) {
    const token = block[at++] ?? 0;
    const literalsEnd = out + readLength(token >> 4);
    if (at + literalsEnd - out > block.length) throw malformed();
    while (out < literalsEnd) output[out++] = block[at++] as number;
    if (at === block.length) return out;
    const distance = (block[at++] as number) | ((block[at++] ?? 0) << 8);
    const matchEnd = out + readLength(token & LONG) + SHORTEST_MATCH;
    if (distance === 0 || distance > out || matchEnd > output.length) throw malformed();
    for (; out < matchEnd; out++) output[out] = output[out - distance] as number;
  }
}

/** Reads a frame as `compress` writes it. Throws a RangeError unless it holds exactly `length` bytes. */
export function decompress(frame: Buffer, length: number): Uint8Array {
  if (length > frame.length * BEST_RATIO || !FRAME_HEADER.equals(frame.subarray(0, FRAME_HEADER.length)))
    throw malformed();
  const output = new Uint8Array(length);
  let out = 0;
  for (let at = FRAME_HEADER.length; frame.readUInt32LE(at) !== 0; ) {
    const size = frame.readUInt32LE(at);
    const block = frame.subarray(at + SIZE_BYTES, at + SIZE_BYTES + (size % 2 ** 31));
    const isStored = size >= 2 ** 31;
    if (isStored) output.set(block, out);
    out = isStored ? out + block.length : decompressBlock(block, output, out);
    at += SIZE_BYTES + block.length;
  }
  if (out !== length) throw malformed();
  return output;
}
