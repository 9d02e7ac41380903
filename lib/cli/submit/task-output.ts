import { execFileSync } from 'node:child_process';
import {
  chownSync,
  closeSync,
  constants,
  fstatSync,
  mkdtempSync,
  openSync,
  readdirSync,
  rmSync,
  statSync,
} from 'node:fs';
import { Socket } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { asIsometerError, codeOf, messageOf } from '../../common/errors.js';
import { keepingAlive } from '../../common/promises.js';
import { OutputFile } from '../../native/output-file.js';
import { isLostTerminal } from '../output.js';

/** Pipes have names only while their task is being launched. */
const STALE_MS = 3_600_000;
const PATIENCE_MS = 2000;

/** Those of commands that were killed just then. */
function removeStale(prefix: string): void {
  for (const name of readdirSync(dirname(prefix)).filter((each) => each.startsWith(basename(prefix)))) {
    const path = join(dirname(prefix), name);
    try {
      if (Date.now() - statSync(path).mtimeMs > STALE_MS) rmSync(path, { recursive: true });
    } catch {}
  }
}

/** Then one pipe serves both, and keeps what the task writes in order. */
function outputsAreOne(): boolean {
  const [stdout, stderr] = [fstatSync(1), fstatSync(2)];
  return stdout.dev === stderr.dev && stdout.ino === stderr.ino;
}

/**
 * Brings a task's output here through named pipes. Unlike files in the sandbox they fill no disk, are not counted
 * as the task's I/O, and give it SIGPIPE as a shell's pipe would. Unlike the agent's socket they outlive a restart.
 */
export class TaskOutput {
  readonly fifos: { stdout: string; stderr: string };
  /** Why some of the output could not be written. */
  failure: string | undefined;
  readonly #directory: string;
  /** Our own writing ends. With them, the end of a pipe comes even if the task never opened it. */
  readonly #writers: number[] = [];
  readonly #drained: Promise<unknown>[] = [];
  #hasNames = true;
  #closed: Promise<void> | undefined;

  /** They are made beside the agent's socket, where both of us can reach them. */
  constructor(socket: string) {
    const prefix = `${socket}.output-`;
    this.#directory = mkdtempSync(prefix);
    const stdout = `${this.#directory}/stdout`;
    const stderr = outputsAreOne() ? stdout : `${this.#directory}/stderr`;
    this.fifos = { stdout, stderr };
    try {
      removeStale(prefix);
      if (process.geteuid?.() === 0) chownSync(this.#directory, statSync(socket).uid, -1);
      // Node has no call for it. The mode lets a task of another user open /dev/stdout; the directory is private.
      execFileSync('mkfifo', ['-m', '666', ...new Set([stdout, stderr])], {
        stdio: 'ignore',
        env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
      });
      this.#relay(stdout, 1);
      if (stderr !== stdout) this.#relay(stderr, 2);
    } catch (error) {
      this.unlink();
      throw asIsometerError(error, 'LAUNCH_FAILED', "cannot make named pipes for the command's output");
    }
  }

  /** Once the task has them open, they need no names. */
  unlink(): void {
    if (this.#hasNames) rmSync(this.#directory, { recursive: true, force: true });
    this.#hasNames = false;
  }

  /** Resolves when all that the task wrote has been passed on, or soon after `interrupted` if it is not taken. */
  close(interrupted: Promise<void>): Promise<void> {
    this.#closed ??= this.#close(interrupted);
    return this.#closed;
  }

  async #close(interrupted: Promise<void>): Promise<void> {
    this.unlink();
    for (const fd of this.#writers.splice(0)) closeSync(fd);
    const impatience = interrupted.then(() => sleep(PATIENCE_MS, 'stalled', { ref: false }));
    if ((await keepingAlive(Promise.race([Promise.all(this.#drained), impatience]))) === 'stalled')
      this.failure = "gave up writing the command's output, which was not being read";
  }

  #relay(path: string, destinationFd: number): void {
    const source = new Socket({
      fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK),
      writable: false,
    }).unref();
    this.#writers.push(openSync(path, constants.O_WRONLY));
    const copied = this.#copy(source, new OutputFile(destinationFd)).catch((error) => {
      if (codeOf(error) !== 'EPIPE' && !isLostTerminal(destinationFd, error))
        this.failure = `cannot write the command's output: ${messageOf(error)}`;
    });
    this.#drained.push(copied);
  }

  /** Node's own streams would block on a file or a terminal, and so hold up signals. */
  async #copy(source: Socket, destination: OutputFile): Promise<void> {
    try {
      for await (const chunk of source) {
        this.unlink();
        destination.append(chunk);
        await destination.flushed();
      }
    } finally {
      destination.close();
    }
  }
}
