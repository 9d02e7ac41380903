import { closeSync, fstatSync, openSync } from 'node:fs';
import { asIsometerError, IsometerError } from '../common/errors.js';
import { ArrowDecoder, decodeHeader } from './decode.js';
import { type Entry, type Header, lastSecondsOf, type Readings, type TargetNote } from './entries.js';
import { checksumOf, FORMAT_VERSION, HEADER_KEY, isHeadIntact, VERSION_KEY } from './format.js';
import { type MessageFault, MessageStream, metadataOf, orUndefined } from './messages.js';

/** A batch's metadata takes about as much for each column as the schema does. This leaves room to spare. */
const LARGEST_HEAD_PER_SCHEMA_BYTE = 4;

/** The end of a recording is first sought in this much of its file. */
const TAIL_BYTES = 2 ** 18;

const TRUNCATED =
  'the recording is truncated: it ends in the middle of a batch. This is up to its last whole one.';

/** Reads a recording once from start to end, a batch at a time. A pipe will do. */
export class RecordingReader {
  readonly header: Header;
  /** The times of the first and the last of the readings that have been read. */
  readonly extent = { fromSeconds: Infinity, toSeconds: -Infinity };
  readonly #path: string;
  readonly #fd: number;
  readonly #stream: MessageStream;
  readonly #decoder: ArrowDecoder;
  readonly #largestHeadBytes: number;
  /** What the checksums of batches start from. Version 1 has none. */
  readonly #seed: number | undefined;
  /** The targets whose note has been read, and that have not ended. */
  readonly #targets = new Set<number>();
  readonly #damage = { places: 0, bytes: 0, firstOffset: 0 };
  #isTruncated = false;

  /** Throws RECORDING_UNREADABLE, NOT_A_RECORDING, RECORDING_TRUNCATED or RECORDING_TOO_NEW. */
  constructor(path: string) {
    this.#path = path;
    this.#fd = this.#attempt(() => openSync(path, 'r'));
    this.#stream = new MessageStream(this.#fd);
    try {
      const schema = this.#readSchema();
      const hasChecksums = this.#versionOf(schema) > 1;
      const header = orUndefined(() => decodeHeader(metadataOf(schema, HEADER_KEY) ?? ''));
      if (!header || (hasChecksums && !isHeadIntact(schema, 0)))
        throw new IsometerError('RECORDING_UNREADABLE', `the header of ${path} is damaged.`);
      this.header = header;
      this.#decoder = new ArrowDecoder(header, hasChecksums);
      this.#seed = hasChecksums ? checksumOf(schema) : undefined;
      this.#largestHeadBytes = schema.length * LARGEST_HEAD_PER_SCHEMA_BYTE;
      this.#stream.skip(schema.length);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /**
   * Once the entries have been read: what could not be. A file that stops after a whole batch has no warning, since
   * that is how a recording looks while it is being written. It only lacks a `stopped` note.
   */
  get warning(): string | undefined {
    const { places, bytes, firstOffset } = this.#damage;
    if (places === 0) return this.#isTruncated ? TRUNCATED : undefined;
    const where = places === 1 ? 'at byte' : `in ${places} places, from byte`;
    const damaged = `the recording is damaged ${where} ${firstOffset}. ${bytes} bytes were left out, and the rest was read.`;
    return this.#isTruncated ? `${damaged} It is also truncated.` : damaged;
  }

  *entries(): Generator<Entry> {
    for (let entries = this.#next(); entries; entries = this.#next()) {
      for (const entry of entries) {
        if (entry.type === 'target') this.#targets.add(entry.id);
        if (entry.type === 'ended') this.#targets.delete(entry.id);
        if (entry.type === 'readings') {
          this.extent.fromSeconds = Math.min(this.extent.fromSeconds, entry.timeSeconds[0] as number);
          this.extent.toSeconds = Math.max(this.extent.toSeconds, entry.timeSeconds.at(-1) as number);
          if (this.#damage.places > 0) yield* this.#lostNotesOf(entry);
        }
        yield entry;
      }
    }
  }

  /** The time of the last entry so far, or 0 if there is none. Nothing if it comes through a pipe. */
  findEndSeconds(): number | undefined {
    const stats = fstatSync(this.#fd);
    if (!stats.isFile()) return undefined;
    let end = -Infinity;
    for (let tail = TAIL_BYTES, start = stats.size; end < 0 && start > 0; tail *= 4) {
      start = Math.max(stats.size - tail, 0);
      const stream = new MessageStream(this.#fd, start);
      while (!this.#attempt(() => stream.isAtEnd)) {
        const entries = this.#attempt(() => this.#batchAt(stream));
        if (typeof entries !== 'string')
          for (const entry of entries) end = Math.max(end, lastSecondsOf(entry));
      }
    }
    return Math.max(end, 0);
  }

  close(): void {
    closeSync(this.#fd);
  }

  /** The entries of the next batch that is intact, or nothing at the end of the file. */
  #next(): Entry[] | undefined {
    const stream = this.#stream;
    const start = stream.offset;
    let fault: MessageFault | undefined;
    return this.#attempt(() => {
      while (!stream.isAtEnd) {
        const { offset } = stream;
        const found = this.#batchAt(stream);
        if (typeof found !== 'string') {
          if (fault) this.#noteDamage(start, offset);
          return found;
        }
        fault ??= found;
      }
      // A length that leads past the end of the file is damage, and no cut, if anything whole comes after it.
      this.#isTruncated = fault === 'cut';
      if (fault === 'damaged') this.#noteDamage(start, stream.offset);
      return undefined;
    });
  }

  /** Reads the batch that begins here. If there is none, it moves on to where one could begin. */
  #batchAt(stream: MessageStream): Entry[] | MessageFault {
    const found = stream.batch(this.#largestHeadBytes, this.#seed);
    const entries = typeof found === 'string' ? undefined : orUndefined(() => this.#decoder.entriesOf(found));
    if (typeof found !== 'string' && entries) {
      stream.skip(found.bytes);
      return entries;
    }
    stream.skipToMarker();
    return found === 'cut' ? 'cut' : 'damaged';
  }

  #noteDamage(start: number, end: number): void {
    if (this.#damage.places++ === 0) this.#damage.firstOffset = start;
    this.#damage.bytes += end - start;
  }

  /** Stands in for the notes that were in a damaged batch, so that their targets' readings are not lost too. */
  *#lostNotesOf({ targetIds, timeSeconds, childKind: kind = 'unknown' }: Readings): Generator<TargetNote> {
    for (const id of new Set(targetIds)) {
      if (this.#targets.has(id)) continue;
      this.#targets.add(id);
      const target = { id, kind, name: `target ${id}`, method: {}, unavailable: {} };
      yield { type: 'target', timeSeconds: timeSeconds[0] as number, ...target };
    }
  }

  #readSchema(): Buffer {
    const schema = this.#attempt(() => this.#stream.head());
    if (typeof schema !== 'string') return schema;
    if (schema !== 'cut') throw this.#foreign('it is not an Arrow IPC stream');
    throw new IsometerError(
      'RECORDING_TRUNCATED',
      `${this.#path} is empty, or truncated within its header, so it holds no readings.`,
    );
  }

  #versionOf(schema: Buffer): number {
    const version = Number(orUndefined(() => metadataOf(schema, VERSION_KEY)));
    if (!version) throw this.#foreign('it begins like an Arrow IPC stream, but another program wrote it');
    if (version <= FORMAT_VERSION) return version;
    throw new IsometerError(
      'RECORDING_TOO_NEW',
      `${this.#path} is from a newer isometer: its format is ${version}, and this one reads up to ${FORMAT_VERSION}. Upgrade isometer.`,
    );
  }

  #foreign(why: string): IsometerError {
    return new IsometerError(
      'NOT_A_RECORDING',
      `${this.#path} is not an isometer recording: ${why}. Make one with isometer record, or isometer run --record.`,
    );
  }

  #attempt<T>(step: () => T): T {
    try {
      return step();
    } catch (error) {
      throw asIsometerError(error, 'RECORDING_UNREADABLE', `cannot read ${this.#path}`);
    }
  }
}
