// two-paths.cjs MS: spends three times as much CPU time under `heavy` as under `light`, about MS in all, and then a
// tenth of that in a worker. It prints what each path used, by its own clock.
const { Worker, isMainThread } = require('node:worker_threads');

const cpuMs = () => {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
};

function spin(ms) {
  const start = cpuMs();
  let sum = 1;
  while (cpuMs() - start < ms) for (let step = 0; step < 200_000; step++) sum = (sum * 31 + step) | 0;
  return cpuMs() - start;
}

function heavy(ms) {
  return spin(3 * ms);
}

function light(ms) {
  return spin(ms);
}

function inWorker(ms) {
  return spin(ms);
}

if (isMainThread) {
  const ms = Number(process.argv[2]);
  console.log(JSON.stringify({ pid: process.pid, heavy: heavy(ms / 4), light: light(ms / 4) }));
  new Worker(__filename, { argv: [ms / 10] });
} else {
  inWorker(Number(process.argv[2]));
}
