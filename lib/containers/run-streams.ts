import { finished, Readable, Writable } from 'node:stream';
import { invalidArgument, messageOf } from '../common/errors.js';
import { ignore } from '../common/promises.js';
import { formatBytes } from '../metrics/format.js';
import { parseSize, type Size } from '../metrics/units.js';
import type { Descriptor } from '../native/launcher.js';
import type { Pipes } from './pipes.js';

type StdioName = 'inherit' | 'ignore' | 'pipe';

export interface StreamOptions {
  /**
   * As for `spawn`, but `'inherit'` by default. `'pipe'` captures output into the result, and any stream will do:
   * one without a descriptor is fed through a pipe.
   */
  stdio?: StdioName | readonly (StdioName | number | Readable | Writable | null | undefined)[];
  /** Written to the workload's standard input. */
  input?: string | Uint8Array;
  /** The most to capture of each output. The rest is dropped, with a warning. 64 MiB by default. */
  maxBuffer?: Size;
}

export const STREAM_OPTIONS = ['stdio', 'input', 'maxBuffer'];

const STREAM_NAMES = ['stdin', 'stdout', 'stderr'];

type Choice = Descriptor | Readable | Writable;

function choose(entry: unknown, index: number): Choice {
  if (index > 2 && (entry == null || entry === 'ignore')) return 'closed';
  if (entry == null || entry === 'inherit') return index;
  const fd = typeof entry === 'object' && 'fd' in entry ? entry.fd : entry;
  if (typeof fd === 'number' && Number.isInteger(fd) && fd >= 0) return fd;
  if (index <= 2 && (entry === 'ignore' || entry === 'pipe')) return entry;
  if (index === 0 && entry instanceof Readable) return entry;
  if (index > 0 && index <= 2 && entry instanceof Writable) return entry;
  const stream = index === 0 ? "'pipe', a readable stream, " : "'pipe', a writable stream, ";
  throw invalidArgument(
    `stdio[${index}] must be ${index > 2 ? '' : stream}'inherit', 'ignore' or a descriptor.`,
  );
}

/** Connects a workload's pipes to what the caller of `run` asked for. */
export class RunStreams {
  readonly descriptors: readonly Descriptor[];
  readonly #choices: readonly Choice[];
  readonly #input: string | Uint8Array | undefined;
  readonly #maxBytes: number;

  constructor({ stdio = 'inherit', input, maxBuffer = '64MiB' }: StreamOptions) {
    const entries = Array.isArray(stdio) ? stdio : [stdio, stdio, stdio];
    const choices = Array.from({ length: Math.max(entries.length, 3) }, (_, index) =>
      choose(entries[index], index),
    );
    if (input !== undefined) {
      if (typeof input !== 'string' && !ArrayBuffer.isView(input))
        throw invalidArgument('input must be text or bytes.');
      choices[0] = 'pipe';
    }
    this.#choices = choices;
    this.#input = input;
    this.#maxBytes = Math.min(parseSize(maxBuffer, 'maxBuffer'), 2 ** 28);
    this.descriptors = choices.map((choice) => (typeof choice === 'object' ? 'pipe' : choice));
  }

  /** Until the returned function is called, a stream that fails is a warning and not an uncaught error. */
  catchErrors(warn: (message: string) => void): () => void {
    const streams = this.#choices.filter((choice) => typeof choice === 'object');
    for (const stream of streams) stream.on('error', ignore);
    return () => {
      for (const stream of streams) stream.off('error', ignore);
      for (const stream of new Set(streams)) {
        const name = STREAM_NAMES[this.#choices.indexOf(stream)];
        if (stream.errored) warn(`the stream for ${name} failed: ${messageOf(stream.errored)}`);
      }
    };
  }

  /** Resolves when the outputs have ended, with those that were captured. */
  async connect(
    pipes: Pipes,
    ended: Promise<unknown>,
    warn: (message: string) => void,
  ): Promise<{ stdout?: string; stderr?: string }> {
    const [source] = this.#choices;
    const { stdin } = pipes;
    if (stdin && source instanceof Readable) feed(source, stdin);
    else stdin?.end(this.#input);

    const captured: { stdout?: string; stderr?: string } = {};
    const collect = async (name: 'stdout' | 'stderr', target: Choice | undefined) => {
      const output = pipes[name];
      if (!output) return;
      if (target instanceof Writable) await forward(output, target, ended);
      else
        captured[name] = await this.#capture(output, (limit) =>
          warn(`${name} was cut at ${limit}: raise maxBuffer`),
        );
    };
    await Promise.all([collect('stdout', this.#choices[1]), collect('stderr', this.#choices[2])]);
    return captured;
  }

  async #capture(output: Readable, overflowed: (limit: string) => void): Promise<string> {
    const chunks: Buffer[] = [];
    let length = 0;
    for await (const chunk of output) {
      if (length < this.#maxBytes) chunks.push(chunk);
      length += chunk.length;
    }
    if (length > this.#maxBytes) overflowed(formatBytes(this.#maxBytes));
    return Buffer.concat(chunks, Math.min(length, this.#maxBytes)).toString();
  }
}

/** However the source ends, the workload sees end of file. */
function feed(source: Readable, stdin: Writable): void {
  const forget = finished(source, { writable: false }, () => {
    source.unpipe(stdin);
    stdin.end();
  });
  source.pipe(stdin, { end: false }).on('close', forget);
}

/** The target is left open: it is the caller's, and may serve both outputs. */
async function forward(output: Readable, target: Writable, ended: Promise<unknown>): Promise<void> {
  const stop = () => output.destroy();
  if (!target.writable) stop();
  target.on('close', stop).on('error', stop);
  // What is left is at most a pipe's worth, and a target that nobody reads must not hold the result back.
  const flush = () => {
    output.unpipe(target);
    output.on('data', (chunk) => target.writable && target.write(chunk)).resume();
  };
  ended.then(flush, flush);
  await new Promise((resolve) => output.on('close', resolve).pipe(target, { end: false }));
  target.off('close', stop).off('error', stop);
}
