import { LONGEST_TIMER_MS } from '../../common/time.js';
import type { Clock } from '../machine/context.js';

/** Its timers do not keep the process alive. */
export const systemClock: Clock = {
  now: () => performance.now(),
  date: () => Date.now(),
  after(delay, action) {
    let timer: NodeJS.Timeout;
    const arm = (left: number) => {
      const next = left > LONGEST_TIMER_MS ? () => arm(left - LONGEST_TIMER_MS) : action;
      timer = setTimeout(next, Math.min(left, LONGEST_TIMER_MS)).unref();
    };
    arm(delay);
    return () => clearTimeout(timer);
  },
};

/** Runs `action`, which must not reject, with a pause before each run, until `signal` aborts. */
export function repeat(
  clock: Clock,
  pauseMs: number,
  signal: AbortSignal,
  action: () => Promise<void>,
): void {
  if (signal.aborted) return;
  const cancel = clock.after(pauseMs, () => {
    signal.removeEventListener('abort', cancel);
    void action().then(() => repeat(clock, pauseMs, signal, action));
  });
  signal.addEventListener('abort', cancel);
}
