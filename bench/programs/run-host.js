// run-host.js EVENTS BALLAST_BYTES: a Node process of a given size that times run(['true']) when asked.
import { setTimeout as sleep } from 'node:timers/promises';
import { run } from 'isometer';

const [events, ballastBytes] = process.argv.slice(2);
globalThis.ballast = Buffer.alloc(Number(ballastBytes), 1);

process.on('message', async ({ count, pauseMs }) => {
  const times = [];
  while (times.length < count) {
    if (pauseMs > 0) await sleep(pauseMs);
    const start = performance.now();
    const { exitCode, perf } = await run(['true'], { events: [events] });
    times.push(performance.now() - start);
    if (exitCode !== 0 || Object.keys(perf).length !== 4) throw new Error('a run failed, or lost a counter');
  }
  process.send(times);
});
