import type { Socket } from 'node:net';
import { PassThrough, type Readable, type Writable } from 'node:stream';

/** After the workload's death, only a process outside the container can still hold a pipe open. */
const END_OF_FILE_WAIT_MS = 1000;

class Output {
  readonly stream = new PassThrough();
  readonly #socket: Socket;
  readonly #closed: Promise<unknown>;

  constructor(socket: Socket) {
    this.#socket = socket;
    // It has ended already if the launcher was killed at once.
    const closing = socket.destroyed
      ? Promise.resolve()
      : new Promise((resolve) => socket.on('close', resolve));
    this.#closed = closing.then(() => this.stream.end());
    this.#socket.pipe(this.stream, { end: false });
    // The workload gets SIGPIPE when its reader goes, as in a shell.
    this.stream.on('close', () => this.#socket.destroy());
  }

  /** Moves what is left in the pipe into memory, so that the descriptor closes whether or not anyone reads. */
  async drain(): Promise<void> {
    this.#socket.unpipe(this.stream);
    this.#socket.on('data', (chunk) => this.stream.write(chunk)).resume();
    const timer = setTimeout(() => setImmediate(() => this.#socket.destroy()), END_OF_FILE_WAIT_MS);
    await this.#closed;
    clearTimeout(timer);
  }
}

/** Our ends of a workload's pipes. */
export class Pipes {
  readonly stdin: Writable | undefined;
  readonly #outputs: readonly (Output | undefined)[];

  constructor([stdin, ...outputs]: readonly (Socket | undefined)[] = []) {
    this.stdin = stdin;
    this.#outputs = outputs.map((socket) => socket && new Output(socket));
  }

  get stdout(): Readable | undefined {
    return this.#outputs[0]?.stream;
  }

  get stderr(): Readable | undefined {
    return this.#outputs[1]?.stream;
  }

  async close(): Promise<void> {
    this.stdin?.destroy();
    await Promise.all(this.#outputs.map((output) => output?.drain()));
  }
}
