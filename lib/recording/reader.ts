import { closeSync, openSync } from 'node:fs';
import { asIsometerError, IsometerError } from '../common/errors.js';
import { FORMAT_VERSION, HEADER_KEY, VERSION_KEY } from './arrow.js';
import { decodeEntries, decodeHeader, decodeMetadata } from './decode.js';
import type { Entry, Header } from './entries.js';
import { readMessage, type Stop } from './messages.js';

function orUndefined<T>(decode: () => T): T | undefined {
  try {
    return decode();
  } catch {
    return undefined;
  }
}

/** Reads a recording once from start to end, a batch at a time. A pipe will do. */
export class RecordingReader {
  readonly header: Header;
  /** Once the entries have been read: why they stopped short, if they did. */
  warning: string | undefined;
  readonly #path: string;
  readonly #fd: number;
  readonly #schema: Buffer;

  /** Throws RECORDING_UNREADABLE, NOT_A_RECORDING, RECORDING_TRUNCATED or RECORDING_TOO_NEW. */
  constructor(path: string) {
    this.#path = path;
    this.#fd = this.#attempt(() => openSync(path, 'r'));
    try {
      this.#schema = this.#readSchema();
      this.header = this.#headerOf(this.#schema);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  *entries(): Generator<Entry> {
    for (let offset = this.#schema.length; ; ) {
      const message = this.#attempt(() => readMessage(this.#fd));
      if (typeof message === 'string') return this.#stop(message, offset);
      const entries = orUndefined(() => decodeEntries(this.#schema, message, this.header));
      if (!entries) return this.#stop('damaged', offset);
      yield* entries;
      offset += message.length;
    }
  }

  close(): void {
    closeSync(this.#fd);
  }

  #stop(stop: Stop, offset: number): void {
    if (stop === 'damaged')
      this.warning = `the recording is damaged at byte ${offset}. This is what came before.`;
    if (stop !== 'cut') return;
    this.warning =
      'the recording is truncated: it is still being written, or its recorder was killed or ran out of disk. ' +
      'This is up to its last whole batch.';
  }

  #readSchema(): Buffer {
    const schema = this.#attempt(() => readMessage(this.#fd));
    if (typeof schema !== 'string') return schema;
    if (schema !== 'cut') throw this.#foreign('it is not an Arrow IPC stream');
    throw new IsometerError(
      'RECORDING_TRUNCATED',
      `${this.#path} is empty, or truncated within its header, so it holds no readings.`,
    );
  }

  #headerOf(schema: Buffer): Header {
    const metadata = orUndefined(() => decodeMetadata(schema));
    const version = Number(metadata?.get(VERSION_KEY));
    if (!version) throw this.#foreign('it begins like an Arrow IPC stream, but another program wrote it');
    if (version > FORMAT_VERSION) {
      throw new IsometerError(
        'RECORDING_TOO_NEW',
        `${this.#path} is from a newer isometer: its format is ${version}, and this one reads up to ${FORMAT_VERSION}. Upgrade isometer.`,
      );
    }
    const header = orUndefined(() => decodeHeader(metadata?.get(HEADER_KEY) ?? ''));
    if (!header) throw new IsometerError('RECORDING_UNREADABLE', `the header of ${this.#path} is damaged.`);
    return header;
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
