import { withDeadline } from '../common/deadline.js';
import { IsometerError } from '../common/errors.js';

/**
 * Calls a source never twice at once, and under a deadline if it can hang. Every result is from a call that
 * began after it was asked for: those who ask during one call share the next.
 */
export class SerialSource<T> {
  readonly #call: () => Promise<T>;
  readonly #deadlineMs: number | undefined;
  readonly #what: string;
  #current: { settled: Promise<void>; startedAt: number } | undefined;
  #next: Promise<T> | undefined;

  constructor(call: () => Promise<T>, deadlineMs: number | undefined, what: string) {
    this.#call = call;
    this.#deadlineMs = deadlineMs;
    this.#what = what;
  }

  read({ background = false } = {}): Promise<T> {
    return this.#deadlineMs === undefined ? this.#join() : this.#readWithin(this.#deadlineMs, background);
  }

  async #readWithin(deadlineMs: number, background: boolean): Promise<T> {
    if (this.#current && performance.now() - this.#current.startedAt > deadlineMs) {
      // The call may have ended while the event loop was blocked. If not, do not pile up behind it.
      const stuck = this.#current;
      await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
      if (this.#current === stuck) {
        throw new IsometerError(
          'DEADLINE_EXCEEDED',
          `${this.#what} has been stuck for over ${deadlineMs} ms`,
        );
      }
    }
    return withDeadline(this.#join(), deadlineMs, this.#what, { background });
  }

  #join(): Promise<T> {
    if (this.#current) this.#next ??= this.#current.settled.then(() => this.#start());
    return this.#next ?? this.#start();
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
