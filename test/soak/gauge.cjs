// Preloaded into a process under soak. Twice a second it collects garbage, and appends a line to the file
// SOAK_GAUGE: the time, the bytes of live heap, and the bytes that malloc has handed out.
const { openSync, writeSync } = require('node:fs');
const { getHeapStatistics, setFlagsFromString } = require('node:v8');
const { runInNewContext } = require('node:vm');
const { isMainThread } = require('node:worker_threads');

const PERIOD_MS = 500;
const { SOAK_GAUGE, SOAK_MALLOC_ADDON, SOAK_LEAK } = process.env;

/** SOAK_LEAK is `heap` or `malloc`, then bytes a second. Returns what leaks the share of the time since its last call. */
function plantLeak(malloc) {
  const [kind, bytesPerSecond] = SOAK_LEAK.split(' ');
  const kept = [];
  const leak = { heap: (bytes) => kept.push(Array(bytes >> 3).fill(0.5)), malloc: malloc.leak }[kind];
  let last = performance.now();
  return () => {
    const now = performance.now();
    leak(Math.round(((now - last) / 1000) * bytesPerSecond));
    last = now;
  };
}

if (isMainThread) {
  setFlagsFromString('--expose-gc');
  const collectGarbage = runInNewContext('gc');
  const malloc = require(SOAK_MALLOC_ADDON);
  const leak = SOAK_LEAK && plantLeak(malloc);
  const file = openSync(SOAK_GAUGE, 'a');
  setInterval(() => {
    if (leak) leak();
    collectGarbage();
    writeSync(file, `${Date.now()} ${getHeapStatistics().used_heap_size} ${malloc.bytesInUse()}\n`);
  }, PERIOD_MS).unref();
}
