import { open } from 'node:fs/promises';
import { connect, Socket } from 'node:net';
import { codeOf, IsometerError } from '../common/errors.js';
import { type Deferred, defer, ignore } from '../common/promises.js';
import { type Descriptor, type LauncherProcess, spawnLauncher } from '../native/launcher.js';
import { explain } from './failure.js';
import {
  type Command,
  type Event,
  type ExitReport,
  encode,
  type Notice,
  PROTOCOL_VERSION,
  type Progress,
} from './protocol.js';

export interface SpawnOptions {
  readonly stdio?: readonly Descriptor[];
  readonly inheritEnv?: boolean;
  readonly name?: string;
}

const launcherPids = new Set<number>();
const spawning = new Set<Promise<unknown>>();

/** Launchers that this thread started and that still run. They are ours to move between cgroups. */
export async function ownLauncherPids(): Promise<number[]> {
  await Promise.allSettled(spawning);
  return [...launcherPids];
}

const NOBODY_LISTENS = ['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE'];

/** The client of one launcher process. It keeps this process alive only while a request is outstanding. */
export class Launcher {
  /** Called when the launcher begins to end the workload for a limit. */
  onLimited: (limitation: string) => void = ignore;
  onNotice: (notice: Notice) => void = ignore;
  /** Its version of the protocol, which is known once it has answered a request. */
  protocol = 1;
  /** Our end of each pipe, at the launcher's descriptor number. */
  readonly pipes: readonly (Socket | undefined)[];
  readonly #socket: Socket;
  readonly #process: LauncherProcess | undefined;
  readonly #requests: Deferred<Progress>[] = [];
  readonly #exit = defer<ExitReport | undefined>();
  #input = '';
  #greeted = false;
  #closed = false;

  static async spawn({
    stdio = ['ignore', 'ignore', 'ignore'],
    inheritEnv = false,
    name = 'isometer-launcher',
  }: SpawnOptions = {}): Promise<Launcher> {
    const spawned = spawnLauncher(name, stdio, inheritEnv).then((started) => {
      launcherPids.add(started.pid);
      return started;
    });
    spawning.add(spawned);
    const child = await spawned.finally(() => spawning.delete(spawned));
    const pipes: Socket[] = [];
    let socket!: Socket;
    child.handOver((fd, number) => {
      if (number === stdio.length) socket = new Socket({ fd });
      else
        pipes[number] = new Socket({ fd, readable: number > 0, writable: number === 0 }).on('error', ignore);
    });
    return new Launcher(socket, child, pipes);
  }

  /** Takes over the launcher that serves `directory`, if it still runs. `signal` gives up on one that is silent. */
  static async reconnect(directory: string, signal?: AbortSignal): Promise<Launcher | undefined> {
    // Through a descriptor, because a socket's path may have only 107 bytes.
    const handle = await open(directory);
    const socket = connect(`/proc/self/fd/${handle.fd}/launcher.sock`);
    let failure: unknown;
    socket.on('error', (error) => {
      failure = error;
    });
    const launcher = new Launcher(socket);
    const giveUp = () => launcher.detach();
    if (signal?.aborted) giveUp();
    signal?.addEventListener('abort', giveUp);
    const answered = await launcher.request().catch(ignore);
    signal?.removeEventListener('abort', giveUp);
    await handle.close();
    if (!answered) signal?.throwIfAborted();
    if (failure && !NOBODY_LISTENS.includes(codeOf(failure) ?? '')) throw failure;
    return answered && launcher;
  }

  /** Carries out `commands` in a launcher of their own, which then removes the cgroups that it was given. */
  static async once(commands: readonly Command[]): Promise<void> {
    const launcher = await Launcher.spawn();
    await launcher.request(commands).finally(() => launcher.remove());
  }

  private constructor(socket: Socket, child?: LauncherProcess, pipes: readonly Socket[] = []) {
    this.pipes = pipes;
    this.#socket = socket;
    this.#process = child;
    socket.unref();
    socket.on('data', (chunk: Buffer) => this.#receive(chunk));
    socket.on('error', ignore);
    socket.on('close', () => this.#onClose());
  }

  /** Unknown for a launcher that another process started. */
  get pid(): number | undefined {
    return this.#process?.pid;
  }

  /** Resolves when every process is dead, or with nothing if the launcher went away first. */
  get exited(): Promise<ExitReport | undefined> {
    return this.#exit.promise;
  }

  get gone(): boolean {
    return this.#closed;
  }

  request(commands: readonly Command[] = []): Promise<Progress> {
    if (this.#closed) return Promise.reject(lost());
    const reply = defer<Progress>();
    this.#requests.push(reply);
    this.#socket.ref();
    this.#socket.write(encode([...commands, this.#greeted ? ['sync'] : ['sync', PROTOCOL_VERSION]]));
    this.#greeted = true;
    return reply.promise;
  }

  /** Kills what is left, removes the cgroups, and waits for the launcher to exit. */
  async remove(): Promise<void> {
    const removed = this.request([['remove']]);
    // Waiting for its exit takes a thread, so only a lone launcher gets that head start.
    let reaped = launcherPids.size <= 2 ? this.#process?.reap() : undefined;
    try {
      await removed;
    } finally {
      reaped ??= this.#process?.reap();
      this.#socket.destroy();
      await reaped;
    }
  }

  /** Hangs up. The launcher then cleans up, unless it was told to persist. */
  detach(): void {
    this.#socket.destroy();
  }

  #receive(chunk: Buffer): void {
    // Bytes are kept as they are until a line is whole, so that no character is split.
    const lines = (this.#input + chunk.toString('latin1')).split('\n');
    this.#input = lines.pop() ?? '';
    for (const line of lines) this.#handle(JSON.parse(Buffer.from(line, 'latin1').toString()));
  }

  #handle(event: Event): void {
    if (event.event === 'exited') this.#exit.resolve(event);
    else if (event.event === 'limited') this.onLimited(event.limitation);
    else if (event.event === 'hello') this.protocol = event.protocol;
    else if (event.event === 'notice') this.onNotice(event.notice);
    else if (event.event === 'done' || event.event === 'failed') {
      const reply = this.#requests.shift();
      if (this.#requests.length === 0) this.#socket.unref();
      if (event.event === 'done') reply?.resolve(event);
      else reply?.reject(explain(event));
    }
  }

  #onClose(): void {
    this.#closed = true;
    launcherPids.delete(this.pid ?? 0);
    this.#process?.reapLater();
    for (const reply of this.#requests.splice(0)) reply.reject(lost());
    this.#exit.resolve(undefined);
  }
}

function lost(): IsometerError {
  return new IsometerError('LAUNCH_FAILED', 'the launcher process was killed');
}
