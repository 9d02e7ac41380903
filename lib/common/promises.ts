export interface Deferred<T> {
  readonly promise: Promise<T>;
  resolve(value: T): void;
  reject(error: unknown): void;
}

/** Its rejection is never reported as unhandled: there may be no one waiting. */
export function defer<T>(): Deferred<T> {
  let settle!: Omit<Deferred<T>, 'promise'>;
  const promise = new Promise<T>((resolve, reject) => {
    settle = { resolve, reject };
  });
  promise.catch(ignore);
  return { promise, ...settle };
}

export function ignore(): undefined {}

/** Waits for every promise, so that nothing is still under way, and returns the errors. */
export async function errorsOf(promises: readonly unknown[]): Promise<unknown[]> {
  const results = await Promise.allSettled(promises);
  return results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
}

/** Like Promise.all, but fails only once every promise has settled. */
export async function allSettledOrThrow(promises: readonly unknown[]): Promise<void> {
  const errors = await errorsOf(promises);
  if (errors.length > 0) throw errors[0];
}

/** Keeps the process alive until `promise` settles. */
export async function keepingAlive<T>(promise: Promise<T>): Promise<T> {
  const timer = setInterval(ignore, 2 ** 30);
  try {
    return await promise;
  } finally {
    clearInterval(timer);
  }
}
