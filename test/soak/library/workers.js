import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { descriptorsMayRunOut } from '../faults.js';

async function terminateAtWork() {
  // A start that fails tests only Node.
  while (descriptorsMayRunOut()) await sleep(100);
  const worker = new Worker(`${import.meta.dirname}/worker.cjs`);
  try {
    await once(worker, 'message');
    await Promise.race([once(worker, 'exit'), sleep(40 * Math.random())]);
  } finally {
    await worker.on('error', () => {}).terminate();
  }
}

export const workers = [{ name: 'workers terminated', pauseMs: 2000, round: terminateAtWork }];
