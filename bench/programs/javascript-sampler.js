// javascript-sampler.js INTERVAL_MS WARM_TICKS TICKS (pidusage PID | files PATH...): samples as a Node program
// would without isometer. Prints the CPU milliseconds for each sample, those of its children included.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pidtree from 'pidtree';
import pidusage from 'pidusage';

const [intervalMs, warmTicks, ticks] = process.argv.slice(2, 5).map(Number);
const [mode, ...rest] = process.argv.slice(5);

const samplers = {
  async pidusage() {
    const stats = Object.values(await pidusage(await pidtree(Number(rest[0]), { root: true })));
    return stats.reduce((sum, { ctime, memory }) => sum + ctime + memory, 0);
  },
  files: () => rest.map((path) => readFileSync(path, 'utf8').match(/\d+/g)?.map(Number)),
};

function cpuMs() {
  const { user, system } = process.cpuUsage();
  const [reapedUser, reapedSystem] = readFileSync('/proc/self/stat', 'utf8')
    .split(') ')[1]
    .split(' ')
    .slice(13, 15);
  return (user + system) / 1000 + 10 * (Number(reapedUser) + Number(reapedSystem));
}

let before;
for (let tick = 0; tick < warmTicks + ticks; tick++) {
  if (tick === warmTicks) before = cpuMs();
  await Promise.all([sleep(intervalMs), samplers[mode]()]);
}
console.log((cpuMs() - before) / ticks);
pidusage.clear();
