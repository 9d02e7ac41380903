import { IsometerError } from './errors.js';

/** Rejects if `work` is late; its result is then dropped. The timer keeps the process alive unless `background`. */
export function withDeadline<T>(
  work: Promise<T>,
  milliseconds: number,
  what: string,
  { background = false } = {},
): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = () =>
      reject(new IsometerError('DEADLINE_EXCEEDED', `${what} took over ${milliseconds} ms`));
    // After a blocked event loop, timers run before I/O: give a result that came in time its turn.
    const timer = setTimeout(() => setImmediate(giveUp), milliseconds);
    if (background) timer.unref();
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
