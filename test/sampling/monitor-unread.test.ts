import { expect, test } from 'vitest';
import { monitor } from '../../lib/sampling/monitor.js';

const workload = (name: string) => ({ target: { name, pid: process.pid } });

test('targets that come and go unread are dropped whole beyond the buffer, and counted', async () => {
  const options = { interval: '1h', metrics: ['cpu', 'faults'], intervals: { faults: '2h' }, buffer: '2MiB' };
  using watch = monitor([workload('seen'), workload('stays')], options);
  const batches = watch[Symbol.asyncIterator]();
  const { value: first } = await batches.next();
  watch.remove(first.began[0]);

  const added = 3000;
  for (let count = 0; count < added; count++) {
    watch.remove(watch.add(workload(`brief ${count}`))[0]);
    if (count % 20 === 0) await new Promise((resolve) => setTimeout(resolve, 1));
  }
  // The buffer holds a thousand. Some more may not have been seen to end yet.
  expect(watch.targets.length).toBeLessThan(2000);

  const known = new Set(first.began.map(({ id }) => id));
  const ended = [];
  while (watch.targets.length > 1) {
    const { value: batch } = await batches.next();
    for (const { id } of batch.began) known.add(id);
    expect([...batch.targetIds, ...batch.ended.map(({ id }) => id)].filter((id) => !known.has(id))).toEqual(
      [],
    );
    ended.push(...batch.ended.map(({ name }) => name));
  }
  expect(ended).toEqual(expect.arrayContaining(['seen', `brief ${added - 1}`]));
  expect(ended).not.toContain('brief 0');
  expect(ended.length + watch.stats().droppedTargets).toBe(added + 1);
});
