import { withDeadline } from '../common/deadline.js';
import { codeOf } from '../common/errors.js';
import { GpuError } from './reasons.js';

export interface Patience {
  /** From the start of the call, so that nobody waits long for one that is known to be stuck. */
  readonly deadlineMs: number;
  /** The wait does not keep this process alive. */
  readonly background?: boolean;
}

/** A call that can hang. Those who ask while it is out wait for the same one, so threads stay bounded. */
export class SharedCall<Result> {
  readonly #call: () => Promise<Result>;
  readonly #what: string;
  /** Kept here and not on the promise, so that a call that never ends does not collect those who gave up. */
  readonly #waiters = new Set<(result: Promise<Result>) => void>();
  #outSinceMs: number | undefined;

  constructor(what: string, call: () => Promise<Result>) {
    this.#what = what;
    this.#call = call;
  }

  async wait({ deadlineMs, background }: Patience): Promise<Result> {
    let waiter!: (result: Promise<Result>) => void;
    const answer = new Promise<Result>((resolve) => {
      waiter = resolve;
    });
    this.#waiters.add(waiter);
    try {
      if (this.#outSinceMs === undefined) this.#start();
      const ageMs = performance.now() - (this.#outSinceMs ?? 0);
      return await withDeadline(answer, Math.max(deadlineMs - ageMs, 0), this.#what, { background });
    } catch (error) {
      if (codeOf(error) !== 'DEADLINE_EXCEEDED') throw error;
      throw new GpuError({ kind: 'gpu-slow', what: this.#what, deadlineMs }, error);
    } finally {
      this.#waiters.delete(waiter);
    }
  }

  #start(): void {
    const result = this.#call();
    const finish = () => {
      this.#outSinceMs = undefined;
      for (const waiter of this.#waiters) waiter(result);
    };
    this.#outSinceMs = performance.now();
    result.then(finish, finish);
  }
}
