import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Containerizer, monitor, usage } from 'isometer';
import { registerMetrics } from 'isometer/prometheus';
import { Registry } from 'prom-client';

const HUNDRED_HERTZ = { interval: '10ms', metrics: ['cpu', 'memory', 'io', 'pids'], events: ['task-clock'] };
const SELF = { pid: process.pid, descendants: false };

/** `exported` is a containerizer whose containers come and go. */
export async function openMonitoring(exported) {
  const owner = new Containerizer();
  const probe = await owner.launch('probe', { command: ['sleep', '600'] });
  const parents = (await owner.status('probe')).cgroups
    .slice(0, 1)
    .map((path) => ({ cgroupsUnder: dirname(path) }));
  await probe.destroy();
  const registry = new Registry();
  const registration = registerMetrics(registry, {
    containerizer: exported,
    targets: [SELF, ...parents],
    gracePeriod: '2s',
  });
  const watch = monitor([SELF, { host: true }, ...parents], HUNDRED_HERTZ);
  const gpu = monitor({ gpu: 0 }, { interval: '200ms', metrics: ['gpuDevice'] });
  const news = new EventEmitter();
  const relay = async (batches, tell) => {
    for await (const batch of batches) tell(batch);
  };
  const relays = [
    relay(watch, ({ ended }) => {
      for (const { id } of ended) news.emit(`ended ${id}`);
      news.emit('batch');
    }),
    relay(gpu, (batch) => {
      for (const row of batch.rows())
        if (/took over/.test(row.unavailable?.['gpuDevice.powerWatts'])) news.emit('hung');
    }),
  ];

  async function visitingTargets(number) {
    const job = await owner.launch(`watched${number}`, { command: ['sh', '-c', 'sleep 600 & sleep 600'] });
    const endings = [];
    try {
      for (const spec of [job, { pid: job.pid }]) endings.push(once(news, `ended ${watch.add(spec)[0].id}`));
      await sleep(300);
      await usage(job.pid);
      // The other target ends by itself.
      if (number % 2 === 0) watch.remove(job);
    } finally {
      await job.destroy();
      await Promise.all(endings);
    }
  }

  async function briefMonitor() {
    for await (const batch of monitor({ pid: process.pid }, HUNDRED_HERTZ)) if (batch.length > 0) break;
  }

  async function scrape() {
    // Under a fault, it says why a figure is absent.
    assert.match(
      await registry.metrics(),
      /^(container_cpu_usage_seconds_total\{|container_scrape_error 1)/m,
    );
  }

  return {
    activities: [
      { name: 'batches at 100 Hz', pauseMs: 0, round: () => once(news, 'batch') },
      { name: 'hung NVML calls', pauseMs: 2000, round: (_, signal) => once(news, 'hung', { signal }) },
      { name: 'targets that come and go', pauseMs: 300, round: visitingTargets },
      { name: 'brief monitors', pauseMs: 1000, round: briefMonitor },
      { name: 'scrapes', pauseMs: 700, round: scrape },
    ],
    async close() {
      for (const each of [watch, gpu, registration]) each.close();
      await Promise.all([...relays, owner.close()]);
    },
  };
}
