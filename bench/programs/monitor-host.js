// Consumes the monitor that the JSON on stdin describes.
// Prints the CPU milliseconds of the whole process for each tick
// taken, and the ticks taken. Fails unless every row holds what `expect` gives for its columns.
import { readFileSync } from 'node:fs';
import { monitor } from 'isometer';

const {
  targets,
  options,
  warmTicks,
  ticks,
  rowsPerTick,
  expect,
  blockMs = 0,
} = JSON.parse(readFileSync(0, 'utf8'));
const watch = monitor(targets, options);
const cpuMs = () => {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
};

let first;
let rows = 0;
let hasBlocked = blockMs === 0;
for await (const batch of watch) {
  const tick = batch.ticks[batch.length - 1];
  if (!first) {
    if (tick >= warmTicks - 1) first = { tick, cpuMs: cpuMs(), ...watch.stats() };
    continue;
  }
  rows += batch.length;
  if (!hasBlocked && tick > warmTicks + ticks / 2) {
    hasBlocked = true;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs);
  }
  if (!(tick >= first.tick + ticks)) continue;
  const spentMs = cpuMs() - first.cpuMs;
  const taken = rows / rowsPerTick;
  for (const [name, least] of Object.entries(expect)) {
    if (!batch.columns[name].every((value) => value >= least))
      throw new Error(`${name} is absent, or too low`);
  }
  console.log(spentMs / taken, (taken * ticks) / (tick - first.tick));
  break;
}
