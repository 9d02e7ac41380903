import { IsometerError, invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import { ignore, keepingAlive } from '../common/promises.js';
import type { PerfCount } from '../metrics/usage.js';
import { snapshotLength } from '../native/perf.js';
import { DEFAULT_EVENTS, machineCatalog } from './catalog.js';
import type { Counters } from './counters.js';
import { openOnAllThreads, openOnCallingThread } from './own-threads.js';
import { describeFailure } from './reasons.js';

export interface CounterOptions {
  /** `calling`, the default, is the thread that calls `counters()`. `all` is every thread of this process. */
  threads?: 'calling' | 'all';
}

export interface CounterReading {
  /** By event name, in lower case with `_` for `-`. */
  perf: Record<string, PerfCount>;
  wallSeconds: number;
  /** As in `{ perf: 'per-task, user mode only' }`. */
  method: Record<string, string>;
  /** Why an event is absent, as in `perf.cycles`. */
  unavailable: Record<string, string>;
}

export interface Measured<Result> extends CounterReading {
  /** What the function returned. */
  result: Result;
}

/** Open counters on this process. */
export interface CounterSet extends Disposable {
  /** What a span with nothing in it counts here: the cost of reading. It is in every reading. */
  readonly overhead: CounterReading;
  /** Begins a span from zero. The first begins when the counters are opened. */
  start(): void;
  /** The span so far, or the whole of it after `stop`. */
  read(): CounterReading;
  stop(): CounterReading;
  /** Counts a span of its own: until `work` returns or, if it returns a promise, until that settles. */
  measure<Result>(work: () => PromiseLike<Result>): Promise<Measured<Result>>;
  measure<Result>(work: () => Result): Measured<Result>;
  /** The descriptors are free once it resolves. It can be repeated, and need not be awaited. */
  close(): Promise<void>;
}

const CALIBRATION_SPANS = 31;

const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';

const difference = (end: Float64Array, start: Float64Array) =>
  end.map((total, index) => total - (start[index] ?? 0));

class OwnCounters implements CounterSet {
  readonly overhead: CounterReading;
  readonly #counters: Counters;
  readonly #start: Float64Array;
  readonly #end: Float64Array;
  #stopped: CounterReading | undefined;
  #closing: Promise<void> | undefined;

  constructor(opened: Counters, eventCount: number) {
    this.#counters = opened;
    this.#start = new Float64Array(snapshotLength(eventCount));
    this.#end = this.#start.slice();
    this.overhead = this.#calibrate();
    this.start();
  }

  start(): void {
    this.#stopped = undefined;
    this.#snapshot(this.#start);
  }

  read(): CounterReading {
    return this.#stopped ?? this.#since(this.#start);
  }

  stop(): CounterReading {
    this.#stopped = this.read();
    return this.#stopped;
  }

  measure<Result>(work: () => PromiseLike<Result>): Promise<Measured<Result>>;
  measure<Result>(work: () => Result): Measured<Result>;
  measure(work: () => unknown): Measured<unknown> | Promise<Measured<unknown>> {
    if (typeof work !== 'function')
      throw invalidArgument('measure() takes a function, as in measure(() => work()).');
    const start = new Float64Array(this.#start.length);
    const finish = (result: unknown) => Object.assign(this.#since(start), { result });
    this.#snapshot(start);
    const result = work();
    return isThenable(result) ? Promise.resolve(result).then(finish) : finish(result);
  }

  close(): Promise<void> {
    this.#closing ??= keepingAlive(this.#counters.close());
    return this.#closing;
  }

  [Symbol.dispose](): void {
    this.close().catch(ignore);
  }

  #snapshot(into: Float64Array): void {
    if (this.#closing)
      throw new IsometerError('CLOSED', 'these counters were closed. Call counters() again.');
    this.#counters.snapshot(into);
  }

  #since(start: Float64Array): CounterReading {
    this.#snapshot(this.#end);
    return this.#describe(difference(this.#end, start));
  }

  #describe(span: Float64Array): CounterReading {
    const { perf, durationSeconds, method, unavailable } = this.#counters.readingOf(span);
    return { perf, wallSeconds: durationSeconds, method: method ? { perf: method } : {}, unavailable };
  }

  /** The empty span of median length. */
  #calibrate(): CounterReading {
    const spans = Array.from({ length: CALIBRATION_SPANS }, () => {
      this.#snapshot(this.#start);
      this.#snapshot(this.#end);
      return difference(this.#end, this.#start);
    });
    spans.sort(([left = 0], [right = 0]) => left - right);
    return this.#describe(spans[CALIBRATION_SPANS >> 1] as Float64Array);
  }
}

/**
 * Opens perf counters on code in this process. An event that cannot be counted here is absent from each
 * reading, with its reason. Rejects with UNKNOWN_EVENT, INVALID_ARGUMENT or MONITOR_FAILED.
 */
export async function counters(
  events: string | readonly string[] = DEFAULT_EVENTS,
  options: CounterOptions = {},
): Promise<CounterSet> {
  checkOptionNames(options, ['threads'], 'the options of counters()');
  const { threads = 'calling' } = options;
  if (threads !== 'calling' && threads !== 'all') {
    throw invalidArgument(`threads: "${threads}" must be "calling" or "all".`);
  }
  const set = machineCatalog.find(events);
  if (set.events.length === 0) throw invalidArgument('there is nothing to count: give at least one event.');
  let opened: Counters | undefined;
  try {
    opened = await keepingAlive(threads === 'all' ? openOnAllThreads(set) : openOnCallingThread(set));
    return new OwnCounters(opened, set.events.length);
  } catch (cause) {
    if (opened) await keepingAlive(opened.close());
    if (cause instanceof IsometerError) throw cause;
    throw new IsometerError('MONITOR_FAILED', `cannot open counters: ${describeFailure(cause)}`, { cause });
  }
}
