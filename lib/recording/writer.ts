import { constants, realpathSync, statSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { codeOf, IsometerError, invalidArgument, messageOf } from '../common/errors.js';
import { exposedFileAt, PRIVATE_MODE } from '../common/private-file.js';
import { defer, ignore } from '../common/promises.js';
import { formatCount } from '../metrics/format.js';
import { OutputFile } from '../native/output-file.js';
import { HeldNotes, LiveNotes } from './carried-notes.js';
import { ArrowEncoder } from './encode.js';
import type { Entry, Header } from './entries.js';
import { END_OF_STREAM } from './format.js';

/** Readings that come while more than this waits for the output are discarded. */
const MOST_BACKLOG_BYTES = 16 * 2 ** 20;
/** How long `finish` waits for an output that takes nothing. A busy disk gets longer than a pipe. */
const PATIENCE_MS = { regular: 10_000, other: 2000 };
/** The least that `finish` waits, so that a healthy output can write the last entries. */
const LEAST_PATIENCE_MS = 500;
const POLL_MS = 50;

export interface WriterOptions {
  /** Overwrite a file that exists. */
  readonly replace?: boolean;
  /** Hold at least this much of the recent past, and about twice as much at most. */
  readonly keepSeconds?: number;
  /** Only its owner may read it. The header's process table can ask for that too. */
  readonly isPrivate?: boolean;
}

/** The first `bytes` of `source`, followed by `ending`, are a whole recording. Whoever takes it closes `source`. */
export interface KeptFile {
  readonly source: FileHandle;
  /** With symbolic links resolved. */
  readonly path: string;
  readonly mode: number;
  readonly bytes: number;
  readonly ending: Uint8Array;
}

const exists = (path: string) =>
  new IsometerError('RECORDING_EXISTS', `${path} exists. Give another name, or --force to replace it.`);

const successorOf = (path: string) => `${path}.next`;

/** An empty file, as from mktemp, has nothing to lose. */
function refuseToOverwrite(path: string): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isFile() && stats.size > 0) throw exists(path);
}

/** Throws if the path cannot take a recording. Call it before any work is done and any file is made. */
export function checkRecordingPath(path: string, { replace, keepSeconds = Infinity }: WriterOptions): void {
  if (path === '-' || path === '' || path.endsWith('/'))
    throw invalidArgument(`"${path}" cannot hold a recording. Give the name of a file.`);
  if (!replace) refuseToOverwrite(path);
  if (keepSeconds === Infinity) return;
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isFile()) throw invalidArgument(`--keep needs a regular file, and ${path} is not one.`);
  if (!replace) refuseToOverwrite(successorOf(stats ? realpathSync(path) : path));
}

function openPrivate(path: string, replace: boolean): OutputFile {
  if (!replace) refuseToOverwrite(path);
  const exposed = exposedFileAt(path);
  const existing = exposed ? 'unlink' : replace ? 'cut' : 'refuse';
  return new OutputFile(exposed ?? path, { existing, mode: PRIVATE_MODE });
}

const readingsIn = (entries: readonly Entry[]) =>
  entries.reduce((count, entry) => count + (entry.type === 'readings' ? entry.length : 0), 0);

const samplesIn = (entries: readonly Entry[]) =>
  entries.reduce((count, entry) => count + (entry.type === 'stacks' ? entry.weights.length : 0), 0);

/**
 * Writes a recording, and never blocks. To forget the past it also writes a successor, begun later, and renames that
 * over the file once it holds enough. So the file is a whole recording at every moment, and nothing is ever copied.
 */
export class RecordingWriter {
  /** Readings that came while the output was too far behind. */
  discarded = 0;
  /** The same for samples of stacks. */
  discardedSamples = 0;
  readonly #givenPath: string;
  readonly #encoder: ArrowEncoder;
  readonly #keepSeconds: number;
  readonly #live = new LiveNotes();
  readonly #held = new HeldNotes(this.#live);
  #isPrivate: boolean;
  readonly #failure = defer<never>();
  /** Resolves once the file is open, which for a FIFO takes a reader. */
  readonly opened: Promise<void>;
  #file: OutputFile;
  #successor: OutputFile | undefined;
  /** The file's resolved path and its mode. It is set once a trial has shown that a successor can be made. */
  #original: { path: string; mode: number } | undefined;
  #turnoverSeconds: number;
  #keptBeforeSeconds = Infinity;
  #isOpeningSnapshot = false;
  #isFinished = false;
  #writtenSeconds = 0;
  /** Readings that are queued, and not known to be written. */
  #unwritten = 0;
  #progress = { bytes: 0, atMs: performance.now() };
  readonly #hurriedAtMs: number[] = [];
  #hasWritten = false;

  constructor(path: string, header: Header, options: WriterOptions = {}) {
    const { replace = false, keepSeconds = Infinity, isPrivate = false } = options;
    this.#givenPath = path;
    this.#encoder = new ArrowEncoder(header);
    this.#keepSeconds = keepSeconds;
    this.#turnoverSeconds = keepSeconds;
    this.#isPrivate = isPrivate || header.processTable?.isPrivate === true;
    this.#file = this.#isPrivate
      ? openPrivate(path, replace)
      : new OutputFile(path, { existing: replace ? 'cut' : 'refuse' });
    this.opened = this.#flush(this.#file).then(() => this.#checkSuccessor(replace));
    this.opened.catch(ignore);
    this.#file.append(this.#encoder.schema);
  }

  /** Processes that both began and ended while the output was too far behind. */
  get discardedProcesses(): number {
    return this.#held.discarded;
  }

  get bytes(): number {
    return this.#file.state.writtenBytes;
  }

  /** Rejects as soon as the recording cannot be written. Later entries are then ignored. */
  get failed(): Promise<never> {
    return this.#failure.promise;
  }

  /** `nowSeconds` is no earlier than any of the entries. */
  write(entries: readonly Entry[], nowSeconds: number): void {
    if (this.#noteProgress() <= MOST_BACKLOG_BYTES) {
      this.#append([...this.#takeHeld(), ...entries], nowSeconds);
      return;
    }
    const lost = { type: 'lost', timeSeconds: nowSeconds, missed: 0, dropped: 0 } as const;
    for (const entry of entries)
      this.#held.add(entry.type === 'readings' ? { ...lost, discarded: entry.length } : entry);
    this.discarded += readingsIn(entries);
    this.discardedSamples += samplesIn(entries);
  }

  /** Takes the file from other users before anything more is written. It is not for a recording with `keepSeconds`. */
  makePrivate(): void {
    if (!this.#isPrivate) this.#file.chmod(PRIVATE_MODE);
    this.#isPrivate = true;
  }

  /** Until it is given Infinity, the file holds `keepSeconds` before this moment, and all that comes after. */
  keepBefore(seconds: number): void {
    this.#keptBeforeSeconds = seconds;
  }

  /** The file as it is now. It is for a recording with `keepSeconds`, and for one caller at a time. */
  async snapshot(): Promise<KeptFile> {
    const timeSeconds = this.#writtenSeconds;
    this.#isOpeningSnapshot = true;
    try {
      if (!this.#isFinished) this.#append(this.#takeHeld(), timeSeconds);
      const { writtenBytes, backlogBytes } = this.#file.state;
      const ending = Buffer.concat(
        this.#isFinished
          ? []
          : [...this.#encoder.messages([{ type: 'stopped', timeSeconds }]), END_OF_STREAM],
      );
      await Promise.race([this.failed, this.flushed()]);
      const { path, mode } = this.#file.state;
      const source = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      return { source, path, mode: mode & 0o777, bytes: writtenBytes + backlogBytes, ending };
    } finally {
      this.#isOpeningSnapshot = false;
    }
  }

  /** Resolves when what was written so far is with the kernel. It does not keep the process alive. */
  async flushed(): Promise<void> {
    await this.opened;
    await Promise.all([this.#flush(this.#file), this.#successor && this.#flush(this.#successor)]);
  }

  /** Makes `finish` give up on an output that is only slow, too: after its patience, or at once if told again. */
  hurry(): void {
    this.#hurriedAtMs.push(performance.now());
  }

  /** Marks the stream as whole, and closes it. Rejects with RECORDING_FAILED if it has failed, or stays stalled. */
  async finish(): Promise<void> {
    this.#noteProgress();
    this.#append(this.#takeHeld(), -Infinity);
    this.#file.append(END_OF_STREAM);
    this.#isFinished = true;
    this.close();
    const beganMs = performance.now();
    const watch = setInterval(() => this.#giveUpIfStalled(beganMs), POLL_MS);
    await Promise.race([this.failed, this.flushed()]).finally(() => clearInterval(watch));
  }

  /** Closes the files without the end-of-stream mark. It can be repeated. */
  close(): void {
    this.#file.close();
    this.#successor?.close();
  }

  #takeHeld(): Entry[] {
    const notes = this.#held.take();
    // The stacks of a brief stall are whole, since there were no others to merge them with.
    this.discardedSamples -= samplesIn(notes);
    return notes;
  }

  #append(entries: readonly Entry[], nowSeconds: number): void {
    const readings = readingsIn(entries);
    const isDue = Math.min(nowSeconds, this.#keptBeforeSeconds) >= this.#turnoverSeconds;
    const original = isDue && !this.#isOpeningSnapshot && readings > 0 && this.#original;
    // A successor begins with these readings, so that its first is as old as it is.
    const opening = original ? [...this.#live.replay(this.#startOf(entries)), ...entries] : [];
    for (const message of this.#encoder.messages(entries)) {
      this.#file.append(message);
      this.#successor?.append(message);
    }
    for (const entry of entries) if (entry.type !== 'readings') this.#live.add(entry);
    this.#writtenSeconds = nowSeconds;
    this.#unwritten += readings;
    this.#flush(this.#file).then(() => {
      this.#unwritten -= readings;
    }, ignore);
    if (original) this.#turnOver(original, opening, nowSeconds);
    if (this.#successor) this.#flush(this.#successor).catch(ignore);
  }

  /** From when a file that began with these entries would lack nothing. */
  #startOf(entries: readonly Entry[]): number {
    const first = entries.find((entry) => entry.type === 'readings');
    return Math.max(this.#writtenSeconds, first?.timeSeconds[0] ?? 0);
  }

  #turnOver({ path, mode }: { path: string; mode: number }, opening: readonly Entry[], nowSeconds: number) {
    if (this.#successor) {
      // Without the sync, a power cut after the rename could leave an empty file.
      this.#successor.sync();
      this.#successor.rename(path);
      this.#file.close();
      this.#file = this.#successor;
      this.#flush(this.#file).catch(ignore);
    }
    this.#successor = new OutputFile(successorOf(path), {
      mode,
      existing: this.#isPrivate ? 'unlink' : 'refuse',
      isTemporary: true,
      inOrderWith: this.#file,
    });
    this.#successor.append(this.#encoder.schema);
    for (const message of this.#encoder.messages(opening)) this.#successor.append(message);
    this.#turnoverSeconds = nowSeconds + this.#keepSeconds;
  }

  /** Tries to make a successor at the start, so that the user sees a failure at once and not minutes later. */
  async #checkSuccessor(replace: boolean): Promise<void> {
    if (this.#keepSeconds === Infinity) return;
    const { path, mode } = this.#file.state;
    const trial = new OutputFile(successorOf(path), {
      existing: replace ? 'unlink' : 'refuse',
      mode: mode & 0o777,
      isTemporary: true,
    });
    trial.close();
    await this.#flush(trial, successorOf(path));
    this.#original = { path, mode: mode & 0o777 };
  }

  /** Waits for the file's queued steps. If one has failed, the whole recording fails. */
  #flush(file: OutputFile, path = this.#givenPath): Promise<void> {
    return file.flushed().catch((cause) => {
      this.#noteProgress();
      const kept = this.#hasWritten ? ' What was recorded until then can be read.' : '';
      const message = `cannot write ${path} (${messageOf(cause)}).${kept}`;
      this.#failure.reject(
        codeOf(cause) === 'EEXIST'
          ? exists(cause.path)
          : new IsometerError('RECORDING_FAILED', message, { cause }),
      );
      return this.failed;
    });
  }

  /** Notes when the output last took something, or had nothing to take. Gives its backlog in bytes. */
  #noteProgress(): number {
    const { backlogBytes, writtenBytes } = this.#file.state;
    if (backlogBytes === 0 || writtenBytes !== this.#progress.bytes)
      this.#progress = { bytes: writtenBytes, atMs: performance.now() };
    this.#hasWritten ||= writtenBytes > this.#encoder.schema.length;
    return backlogBytes;
  }

  #giveUpIfStalled(sinceMs: number): void {
    const { mode, path, writtenBytes } = this.#file.state;
    if (writtenBytes !== this.#progress.bytes) this.#noteProgress();
    const type = mode & constants.S_IFMT;
    const patienceMs = PATIENCE_MS[type === 0 || type === constants.S_IFREG ? 'regular' : 'other'];
    const [hurried = Infinity, hurriedAgain = Infinity] = this.#hurriedAtMs;
    const deadlineMs = Math.min(this.#progress.atMs + patienceMs, hurried + patienceMs, hurriedAgain);
    if (performance.now() < Math.max(deadlineMs, sinceMs + LEAST_PATIENCE_MS)) return;
    const fault =
      type === constants.S_IFIFO && path === '' ? 'this FIFO has no reader' : 'it is not keeping up';
    const count = this.#unwritten + this.discarded;
    const kept = this.#hasWritten ? ' What came before can be read.' : '';
    this.#failure.reject(
      new IsometerError(
        'RECORDING_FAILED',
        `gave up writing ${this.#givenPath}: ${fault}. Readings not written: ${formatCount(count)}.${kept}`,
      ),
    );
  }
}
