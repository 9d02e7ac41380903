import { withDeadline } from '../common/deadline.js';

export interface Patience {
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
  #isOut = false;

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
      if (!this.#isOut) this.#start();
      return await withDeadline(answer, deadlineMs, this.#what, { background });
    } finally {
      this.#waiters.delete(waiter);
    }
  }

  #start(): void {
    const result = this.#call();
    const finish = () => {
      this.#isOut = false;
      for (const waiter of this.#waiters) waiter(result);
    };
    this.#isOut = true;
    result.then(finish, finish);
  }
}
