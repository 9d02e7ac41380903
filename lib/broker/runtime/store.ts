// The broker's records, as lines of JSON: a header with the version, then one line for each batch of changes.

import { readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { makeDirectories, syncDirectories } from '../../common/directories.js';
import { absentIfMissing, asIsometerError, IsometerError } from '../../common/errors.js';
import { isRecord } from '../../common/objects.js';
import { type Deferred, defer, ignore, keepingAlive } from '../../common/promises.js';
import { OutputFile } from '../../native/output-file.js';
import { Unwritable } from './unwritable.js';

const FORMAT = 'isometer-broker';
const VERSION = 2;
const RETRY_MS = 500;
const SMALLEST_COMPACTION_BYTES = 2 ** 20;
/** Behind a disk that has stalled, no more lines are queued than this. The file is then written anew. */
const MOST_BACKLOG_BYTES = 16 * 2 ** 20;

function parseLine(line: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(line);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function replay(path: string, text: string): { records: Map<string, unknown>; isOutdated: boolean } {
  const refuse = (fault: string) =>
    new IsometerError('RECOVERY_FAILED', `cannot read the broker's state in ${path}: ${fault}`);
  const [header = {}, ...batches] = text.split('\n').slice(0, -1).map(parseLine);
  if (header.format !== FORMAT) throw refuse('its first line is damaged. Restore it from a backup.');
  if (header.version !== 1 && header.version !== VERSION)
    throw refuse(
      `it has version ${header.version}, and this release reads up to ${VERSION}. Use a newer isometer.`,
    );
  const records = new Map<string, unknown>();
  for (const [index, batch] of batches.entries()) {
    if (!batch) throw refuse(`line ${index + 2} is damaged. Repair it, or restore the file from a backup.`);
    for (const [key, record] of Object.entries(batch)) {
      if (record === null) records.delete(key);
      else records.set(key, record);
    }
  }
  return { records, isOutdated: header.version !== VERSION };
}

/** A crash can leave the last line unfinished. Nobody was told of that one. */
const wholeLinesOf = (content: Buffer) => content.subarray(0, content.lastIndexOf('\n') + 1);

const lineOf = (fields: readonly string[]) => `{${fields.join(',')}}\n`;
const fieldOf = (key: string, record: unknown) => `${JSON.stringify(key)}:${JSON.stringify(record)}`;

const flushed = (file: OutputFile) => keepingAlive(file.flushed());

/** Gives the file back, unless the line could not be queued. A write that fails shows at the next sync. */
function appendTo(file: OutputFile | undefined, line: string): OutputFile | undefined {
  try {
    if (file && file.state.backlogBytes <= MOST_BACKLOG_BYTES) {
      file.append(line);
      return file;
    }
    file?.close();
  } catch {
    // No thread could be started. Writing it anew may work, and gives the error if it does not.
  }
  return undefined;
}

export class Store {
  /** Why it cannot be written at present. It keeps trying. */
  failure: IsometerError | undefined;
  onFailure: (failure: IsometerError) => void = ignore;
  readonly #path: string;
  readonly #fields = new Map<string, string>();
  readonly #closing = new AbortController();
  /** Absent while it lacks something, or its state is unknown, so that it has to be written anew. */
  #file: OutputFile | undefined;
  /** The file that is being written anew. It gets every line too, and takes the other's place if all goes well. */
  #successor: OutputFile | undefined;
  #bytes = 0;
  #compactAt = SMALLEST_COMPACTION_BYTES;
  /** For the changes that no sync has been started for. */
  #unsynced: Deferred<void> | undefined;
  #synced = Promise.resolve();
  #flushing: Promise<void> | undefined;
  #isClosed = false;

  static async open(path: string): Promise<{ store: Store; records: Map<string, unknown> }> {
    const store = new Store(path);
    try {
      return { store, records: await store.#load() };
    } catch (error) {
      store.#dropFile();
      throw asIsometerError(error, 'WORK_DIR_FAILED', `cannot open ${path}`);
    }
  }

  private constructor(path: string) {
    this.#path = path;
  }

  /** Resolves when all that was written so far is on disk. Rejects if the store is closed before that. */
  get synced(): Promise<void> {
    return this.#synced;
  }

  /** It never blocks: nobody may be told of the changes until `synced`. `null` deletes a record. */
  write(changes: ReadonlyMap<string, unknown>): void {
    const changed: string[] = [];
    for (const [key, record] of changes) {
      const field = fieldOf(key, record);
      if (record === null ? this.#fields.delete(key) : this.#fields.get(key) !== field) changed.push(field);
      if (record !== null) this.#fields.set(key, field);
    }
    if (changed.length === 0 || this.#isClosed) return;
    const line = lineOf(changed);
    this.#file = appendTo(this.#file, line);
    this.#successor = appendTo(this.#successor, line);
    this.#bytes += line.length;
    this.#unsynced ??= defer();
    this.#synced = this.#unsynced.promise;
    this.#flushing ??= this.#flush();
  }

  /** Gives up on a write that keeps failing. */
  stopRetrying(): void {
    this.#closing.abort();
  }

  async close(): Promise<void> {
    this.stopRetrying();
    while (this.#flushing) await this.#flushing;
    this.#isClosed = true;
    const file = this.#file;
    this.#dropFile();
    if (file) await flushed(file).catch(ignore);
  }

  #dropFile(): void {
    const file = this.#file;
    this.#file = undefined;
    file?.close();
  }

  async #load(): Promise<Map<string, unknown>> {
    const content = await readFile(this.#path).catch(absentIfMissing);
    if (!content) {
      await makeDirectories(dirname(this.#path), 0o700);
      await syncDirectories(dirname(dirname(this.#path)));
      await this.#rewrite();
      return new Map();
    }
    const whole = wholeLinesOf(content);
    const { records, isOutdated } = replay(this.#path, whole.toString());
    for (const [key, record] of records) this.#fields.set(key, fieldOf(key, record));
    this.#bytes = whole.length;
    this.#file = new OutputFile(this.#path, { existing: 'cut', keptBytes: whole.length });
    // A killed process may have written what it had not synced, and that is about to be acted on.
    await this.#sync(this.#file);
    await syncDirectories(dirname(this.#path));
    // The first change then writes it anew, under this version's header.
    if (isOutdated) this.#dropFile();
    return records;
  }

  async #flush(): Promise<void> {
    // Lets the calls of one turn share a sync.
    await Promise.resolve();
    for (let waiting = this.#unsynced; waiting; waiting = this.#unsynced) {
      this.#unsynced = undefined;
      await this.#syncUntilDone().then(waiting.resolve, waiting.reject);
      if (this.#bytes < this.#compactAt || this.failure) continue;
      this.#compactAt = 2 * this.#bytes;
      await this.#rewrite().catch(ignore);
    }
    this.#flushing = undefined;
  }

  async #syncUntilDone(): Promise<void> {
    const { signal } = this.#closing;
    for (;;) {
      try {
        // An append that failed is no news unless writing the file anew fails too.
        await (this.#file ? this.#sync(this.#file).catch(() => this.#rewrite()) : this.#rewrite());
        this.failure = undefined;
        return;
      } catch (error) {
        const isNews = !this.failure;
        this.failure = new Unwritable(this.#path, error);
        if (isNews) this.onFailure(this.failure);
        if (signal.aborted) throw this.failure;
        await sleep(RETRY_MS, undefined, { ref: false, signal }).catch(ignore);
      }
    }
  }

  async #sync(file: OutputFile): Promise<void> {
    try {
      file.sync();
      await flushed(file);
    } catch (error) {
      this.#dropFile();
      throw error;
    }
  }

  async #rewrite(): Promise<void> {
    const lines = [...this.#fields.values()].map((field) => lineOf([field]));
    const text = `${JSON.stringify({ format: FORMAT, version: VERSION })}\n${lines.join('')}`;
    const file = new OutputFile(`${this.#path}.partial`, {
      existing: 'unlink',
      mode: 0o600,
      isTemporary: true,
    });
    try {
      file.append(text);
      file.sync();
      file.rename(this.#path);
      file.sync();
      this.#successor = file;
      await flushed(file);
      this.#dropFile();
      this.#file = this.#successor;
      this.#bytes = text.length;
      this.#compactAt = Math.max(SMALLEST_COMPACTION_BYTES, 4 * text.length);
    } catch (error) {
      this.#successor = undefined;
      file.close();
      await flushed(file).catch(ignore);
      // The old file serves on only if it still has the name.
      if (file.state.path === this.#path) this.#dropFile();
      throw error;
    } finally {
      this.#successor = undefined;
    }
  }
}
