// LZ4 frames, which Arrow allows for each buffer of a batch. Node has no LZ4, and has Arrow's other codec only from 22.
// No package serves. lz4js takes four times as long, and WebAssembly cannot start under `ulimit -v`.
// https://github.com/lz4/lz4/blob/dev/doc/lz4_Frame_format.md and lz4_Block_format.md

/** The magic number, "independent blocks of up to 64 KiB, with no checksums", and the checksum of that. */
const FRAME_HEADER = Buffer.from('04224d18604082', 'hex');
const BLOCK_BYTES = 2 ** 16;
const SIZE_BYTES = 4;
const SHORTEST_MATCH = 4;
/** A block's last bytes are literals, and its last match begins some way before its end. */
const LAST_LITERALS = 5;
const LAST_MATCH_MARGIN = 12;
/** A length that is at least this goes on in further bytes. */
const LONG = 15;
/** No frame holds more than this many times its own size. */
const BEST_RATIO = 255;
const HASH_BITS = 12;

/** By a hash of eight bytes: where in the block they were last seen. */
const lastSeen = new Uint16Array(2 ** HASH_BITS);

const viewOf = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** The most room that a frame of so many bytes takes. */
export const frameBound = (bytes: number) => bytes + Math.ceil(bytes / 128) + 32;

function writeLength(output: Buffer, start: number, length: number): number {
  let at = start;
  for (let left = length - LONG; left >= 0; left -= 255) output[at++] = Math.min(left, 255);
  return at;
}

/** Writes the token of a sequence, and its literals. */
function writeLiterals(block: Uint8Array, from: number, to: number, output: Buffer, start: number): number {
  output[start] = Math.min(to - from, LONG) << 4;
  let at = writeLength(output, start + 1, to - from);
  for (let index = from; index < to; index++) output[at++] = block[index] as number;
  return at;
}

function compressBlock(block: Uint8Array, step: number, output: Buffer, start: number): number {
  const view = viewOf(block);
  const matchLimit = block.length - LAST_LITERALS;
  let out = start;
  let written = 0;
  lastSeen.fill(0);
  for (let at = step; at <= block.length - LAST_MATCH_MARGIN; ) {
    const word = view.getInt32(at, true);
    const mixed = Math.imul(word, 0x85ebca6b) ^ view.getInt32(at + 4, true);
    const hash = Math.imul(mixed ^ (mixed >>> 15), 0x9e3779b1) >>> (32 - HASH_BITS);
    let earlier = lastSeen[hash] as number;
    lastSeen[hash] = at;
    // A number that is new often shares half its bytes with the one before.
    if (view.getInt32(earlier, true) !== word) earlier = Math.max(at - 8, 0);
    if (view.getInt32(earlier, true) !== word) {
      at += step;
      continue;
    }
    const distance = at - earlier;
    let end = at + SHORTEST_MATCH;
    while (end + 4 <= matchLimit && view.getInt32(end, true) === view.getInt32(end - distance, true))
      end += 4;
    while (end < matchLimit && block[end] === block[end - distance]) end++;
    while (at > written && at > distance && block[at - 1] === block[at - 1 - distance]) at--;

    const token = out;
    const length = end - at - SHORTEST_MATCH;
    out = writeLiterals(block, written, at, output, token);
    output[token] = (output[token] as number) | Math.min(length, LONG);
    output[out++] = distance;
    output[out++] = distance >> 8;
    out = writeLength(output, out, length);
    written = end;
    at = (end + step - 1) & -step;
  }
  return writeLiterals(block, written, block.length, output, out);
}

/**
 * Writes a frame at `start`, and returns where it ends. Matches are sought at each `step` bytes, a power of two:
 * 1 suits text, and 4 suits numbers.
 */
export function compress(input: Uint8Array, step: number, output: Buffer, start: number): number {
  let at = start + FRAME_HEADER.copy(output, start);
  for (let from = 0; from < input.length; from += BLOCK_BYTES) {
    const block = input.subarray(from, from + BLOCK_BYTES);
    const size = compressBlock(block, step, output, at + SIZE_BYTES) - at - SIZE_BYTES;
    // The highest bit of the size marks a block that is stored as it is.
    const isStored = size >= block.length;
    at = output.writeUInt32LE(isStored ? 2 ** 31 + block.length : size, at);
    if (isStored) output.set(block, at);
    at += Math.min(size, block.length);
  }
  return output.writeUInt32LE(0, at);
}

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
