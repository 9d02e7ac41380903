import { readSync } from 'node:fs';
import { MESSAGE_MARKER, PREFIX_BYTES } from './arrow.js';
import { bodyLengthOf } from './message-metadata.js';

/** `end`: the end-of-stream mark. `cut`: the file stops without one. `damaged`: this is no Arrow message. */
export type Stop = 'end' | 'cut' | 'damaged';

const LARGEST_METADATA_BYTES = 2 ** 24;
const LARGEST_BODY_BYTES = 2 ** 30;

/** `start`, and then up to `length` bytes of the file. Never pooled, because Arrow's arrays must be aligned. */
function readOn(fd: number, start: Buffer, length: number): Buffer {
  const bytes = Buffer.allocUnsafeSlow(start.length + length);
  let filled = start.copy(bytes);
  for (let count = 1; count > 0 && filled < bytes.length; filled += count) {
    count = readSync(fd, bytes, filled, bytes.length - filled, null);
  }
  return bytes.subarray(0, filled);
}

/** The next message of an Arrow IPC stream. The Arrow library takes only bytes that are in memory. */
export function readMessage(fd: number): Buffer | Stop {
  const prefix = readOn(fd, Buffer.alloc(0), PREFIX_BYTES);
  if (prefix.length < PREFIX_BYTES)
    return prefix.subarray(0, 4).every((byte) => byte === 0xff) ? 'cut' : 'damaged';
  const metadataBytes = prefix.readUInt32LE(4);
  if (prefix.readUInt32LE(0) !== MESSAGE_MARKER || metadataBytes > LARGEST_METADATA_BYTES) return 'damaged';
  if (metadataBytes === 0) return 'end';
  const head = readOn(fd, prefix, metadataBytes);
  if (head.length < PREFIX_BYTES + metadataBytes) return 'cut';
  const bodyBytes = bodyLengthOf(head.subarray(PREFIX_BYTES));
  if (bodyBytes === undefined || bodyBytes > LARGEST_BODY_BYTES) return 'damaged';
  const message = readOn(fd, head, bodyBytes);
  return message.length < head.length + bodyBytes ? 'cut' : message;
}
