import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** Left alone, V8 lets garbage double the resident memory of a command that runs for long under load. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=30');
}

/**
 * Collects garbage in one pause, whenever the heap has doubled. That takes less CPU time than V8's marking in steps,
 * which also runs when the process is idle. A pause delays no reading, since native threads make those.
 */
export function collectInOnePause(): void {
  setFlagsFromString('--no-incremental-marking');
  setFlagsFromString('--expose-gc');
  const usedBytes = () => getHeapStatistics().used_heap_size;
  let liveBytes = usedBytes();
  setInterval(() => {
    if (usedBytes() < 2 * liveBytes) return;
    runInNewContext('gc()');
    liveBytes = usedBytes();
  }, 1000).unref();
}

/**
 * Leaves V8's optimizing compiler off until a second costs us a twentieth of a core. Each of V8's threads keeps the
 * memory in which it has compiled, so a light recorder would grow by megabytes for minutes, and gain nothing.
 */
export function optimizeOnceBusy(): void {
  const busyMicros = 50_000;
  setFlagsFromString('--no-opt');
  let lastMicros = Infinity;
  const timer = setInterval(() => {
    const { user, system } = process.cpuUsage();
    const isBusy = user + system - lastMicros > busyMicros;
    lastMicros = user + system;
    if (!isBusy) return;
    setFlagsFromString('--opt');
    clearInterval(timer);
  }, 1000).unref();
}
