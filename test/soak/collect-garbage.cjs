// Preloaded into a process under soak. V8 keeps tens of MiB of garbage for minutes, which would pass for a leak.
const { setFlagsFromString } = require('node:v8');
const { runInNewContext } = require('node:vm');
const { isMainThread } = require('node:worker_threads');

if (isMainThread) {
  setFlagsFromString('--expose-gc');
  setInterval(runInNewContext('gc'), 10_000).unref();
}
