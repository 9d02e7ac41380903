import { type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { workload } from './programs.js';

/** Starts test/workloads/actor.c on `script`, and ends it with the test. */
export function startActor(script: string, options: SpawnOptions = {}) {
  const child = spawn(workload('actor'), script.trim().split(/\s+/), {
    ...options,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const exited = once(child, 'exit');
  // Every process of the tree holds stdout, so this is when the last has ended.
  const closed = once(child, 'close');
  const stop = async () => {
    child.stdin.destroy();
    await closed;
  };
  onTestFinished(stop);
  return {
    pid: child.pid,
    exited,
    stop,
    cue: () => child.stdin.write('.'),
    /** The pid of the next process to `say` it. */
    async said(): Promise<number> {
      const { value, done } = await lines.next();
      if (done) throw new Error(`the actor ended early: ${script}`);
      return Number(value);
    },
  };
}
