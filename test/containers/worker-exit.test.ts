import { expect, test } from 'vitest';
import { LIBRARY, nodeProgram, startProcess } from '../support/node-process.js';

/** It ends at that step of taking over its pipes: just before a socket has its descriptor, or just after. */
const WORKER = `
  import { createHook } from 'node:async_hooks';
  import { Socket } from 'node:net';
  import { workerData } from 'node:worker_threads';
  import { run } from ${JSON.stringify(`file://${LIBRARY}`)};
  let steps = 0;
  const step = () => ++steps === workerData && process.exit(7);
  createHook({ init: (_, type) => type === 'PIPEWRAP' && step() }).enable();
  const { on } = Socket.prototype;
  Socket.prototype.on = function (...args) { step(); return on.apply(this, args); };
  await run(['true'], { stdio: 'pipe', cgroup: false, events: [] });`;

test('a worker that ends in the middle of a launch leaves no descriptor open', async () => {
  const program = nodeProgram(`
    import { once } from 'node:events';
    import { readdirSync } from 'node:fs';
    import { Worker } from 'node:worker_threads';
    const count = () => readdirSync('/proc/self/fd').length;
    const endAt = (workerData) => once(new Worker(${JSON.stringify(WORKER)}, { eval: true, workerData }), 'exit');
    await endAt(0);
    const before = count();
    const codes = await Promise.all([1, 2, 4, 5].map(endAt));
    console.log(JSON.stringify({ codes: codes.flat(), leaked: count() - before }));`);
  const { stdout, stderr } = await startProcess(program).ended;
  expect(stderr).toBe('');
  expect(JSON.parse(stdout)).toEqual({ codes: [7, 7, 7, 7], leaked: 0 });
});
