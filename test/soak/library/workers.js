// Worker threads that are terminated in the middle of their work. This file is also what they run.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { Containerizer, monitor, run } from 'isometer';
import { descriptorsMayRunOut } from '../faults.js';

async function work() {
  const job = await new Containerizer().launch('job', { command: ['sleep', '600'], stdio: 'pipe' });
  const watch = monitor([job, { pid: job.pid }], { interval: '10ms', events: ['task-clock'] });
  await watch[Symbol.asyncIterator]().next();
  parentPort.postMessage('sampled and launched');
  for (;;) await run(['true'], { stdio: 'pipe' });
}

async function terminateAtWork() {
  // Node itself leaks a descriptor when it has too few to start a worker.
  while (descriptorsMayRunOut()) await sleep(100);
  const worker = new Worker(import.meta.filename);
  try {
    await once(worker, 'message');
    await Promise.race([once(worker, 'exit'), sleep(40 * Math.random())]);
  } finally {
    await worker.on('error', () => {}).terminate();
  }
}

export const workers = [{ name: 'workers terminated', pauseMs: 2000, round: terminateAtWork }];

if (!isMainThread) await work();
