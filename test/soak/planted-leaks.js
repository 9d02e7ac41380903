// Proves the soak's rule for memory. It plants a leak in the library's heap and one in the agent's malloc, each
// the smallest that the rule claims to catch. The soak must fail for those two, and no more.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { GAUGES, smallestLeakPerSecond } from './memory.js';

const seconds = Number(process.env.SOAK_SECONDS || GAUGES.heap.shortestSeconds);
const leakIn = (gauge) => `${gauge} ${smallestLeakPerSecond(gauge, seconds)}`;

const { status, stdout } = spawnSync(process.execPath, [`${import.meta.dirname}/main.js`], {
  env: {
    ...process.env,
    SOAK_SECONDS: seconds,
    SOAK_LEAK_library: leakIn('heap'),
    SOAK_LEAK_agent: leakIn('malloc'),
  },
  stdio: ['ignore', 'pipe', 'inherit'],
  encoding: 'utf8',
});
assert.deepEqual(
  [status, ...(stdout.match(/^(FAILED|Passed).*/gm) ?? [])],
  [1, 'FAILED library, live heap, growth: it leaks', 'FAILED agent, malloc in use, growth: it leaks'],
  `The soak did not fail for the planted leaks alone:\n${stdout}`,
);
console.log(`${stdout.match(/^.*, growth {2}.*/gm).join('\n')}\nThe soak caught both planted leaks.`);
