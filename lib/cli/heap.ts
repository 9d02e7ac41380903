import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** Left alone, V8 lets garbage double the resident memory of a command that runs for long under load. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=30');
}

/**
 * Has V8 collect in one pause, and only when it must. That takes less CPU time than marking in steps, which also runs
 * when the process is idle. A pause delays no reading, since native threads make those.
 */
export function collectInOnePause(): void {
  setFlagsFromString('--no-incremental-marking');
  // V8 limits the heap by what is alive only once it has made a full collection.
  setFlagsFromString('--expose-gc');
  runInNewContext('gc()');
}
