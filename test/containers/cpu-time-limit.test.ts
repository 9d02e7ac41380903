import { expect, onTestFinished, test, vi } from 'vitest';
import { watchCpuTime } from '../../lib/containers/cpu-time-limit.js';

vi.mock('node:os', () => ({ availableParallelism: () => 1, cpus: () => Array(64) }));

test('an owner that is confined to one CPU still stops a workload on 64 in time', async () => {
  vi.useFakeTimers({ now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const usedSeconds = () => (64 * Date.now()) / 1000;
  const stoppedAt = [];
  watchCpuTime(
    10,
    async () => ({ cpu: { userSeconds: usedSeconds(), systemSeconds: 0 } }),
    () => stoppedAt.push(usedSeconds()),
  );
  await vi.advanceTimersByTimeAsync(5000);
  // It is overrun by up to 10 ms on each CPU.
  expect(stoppedAt).toEqual([expect.toSatisfy((seconds) => seconds >= 10 && seconds <= 10.64)]);
});
