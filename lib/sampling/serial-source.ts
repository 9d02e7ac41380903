import { withDeadline } from '../common/deadline.js';
import { IsometerError } from '../common/errors.js';

/**
 * Calls a source that can hang, under a deadline and never twice at once. Every result is from a call that
 * began after it was asked for: those who ask during one call share the next.
 */
export class SerialSource<T> {
  readonly #call: () => Promise<T>;
  readonly #deadlineMs: number;
  readonly #what: string;
  #current: { settled: Promise<void>; startedAt: number } | undefined;
  #next: Promise<T> | undefined;

  constructor(call: () => Promise<T>, deadlineMs: number, what: string) {
    this.#call = call;
    this.#deadlineMs = deadlineMs;
    this.#what = what;
  }

  async read({ background = false } = {}): Promise<T> {
    if (this.#current && performance.now() - this.#current.startedAt > this.#deadlineMs) {
      // The call may have ended while the event loop was blocked. If not, do not pile up behind it.
      const stuck = this.#current;
      await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
      if (this.#current === stuck) {
        throw new IsometerError(
          'DEADLINE_EXCEEDED',
          `${this.#what} has been stuck for over ${this.#deadlineMs} ms`,
        );
      }
    }
    if (this.#current) this.#next ??= this.#current.settled.then(() => this.#start());
    return withDeadline(this.#next ?? this.#start(), this.#deadlineMs, this.#what, { background });
  }

  #start(): Promise<T> {
    this.#next = undefined;
    const result = this.#call();
    const finish = () => {
      this.#current = undefined;
    };
    this.#current = { settled: result.then(finish, finish), startedAt: performance.now() };
    return result;
  }
}
