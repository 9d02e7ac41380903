import { spawnSync } from 'node:child_process';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Collector } from '../../../lib/collector/collector.js';
import { Ledger } from '../../../lib/collector/ledger.js';
import { parseExportOptions } from '../../../lib/collector/options.js';
import { Workload } from '../../../lib/collector/workload.js';
import { currentBootId } from '../../../lib/common/process-identity.js';
import { prometheusFamilies } from '../../../lib/export/prometheus/families.js';
import { PageWriter } from '../../../lib/export/prometheus/text.js';
import { Containerizer } from '../../../lib/index.js';
import { startAgent } from '../../support/agent.js';
import { containerizer, isAlive, scratchDirectory } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { need } from '../../support/needs.js';
import { workload } from '../../support/programs.js';
import { parsePage } from '../../support/scrapes.js';

const CPU = 'container_cpu_usage_seconds_total';
const BUSY = 'while :; do dd if=/dev/zero of=/dev/null bs=1 count=2000 2>/dev/null; sleep 0.02; done';

const scrape = async (agent) => parsePage((await agent.request('/metrics')).text);
const countersOf = (page) =>
  page.series.filter(({ type, labels }) => type === 'counter' && (labels.name || labels.nested));

function expectNoneFell(before, after): void {
  const now = new Map(after.series.map(({ key, value }) => [key, value]));
  expect(countersOf(before).length).toBeGreaterThan(8);
  for (const { key, value } of countersOf(before)) expect(now.get(key), key).toBeGreaterThanOrEqual(value);
}

test.for([
  ['cgroups', []],
  ['no cgroups', ['--no-cgroup']],
])('after kill -9 no counter is lower, and an exit meanwhile has its final values: %s', async ([, flags]) => {
  const agent = await startAgent({ args: ['--watch-cgroups', 'none', ...flags] });
  const pidFile = join(agent.workDir, 'sandboxes/late/pid');
  await agent.launch('busy', BUSY);
  await agent.launch('idle', 'sleep 600');
  await agent.launch('idle.done', [workload('burn'), '100']);
  await agent.launch('late', `trap '${workload('burn')} 100; exit 7' TERM; echo $$ > pid; sleep 600 & wait`);
  await agent.wait('idle.done');
  const pid = await eventually(() => Number(readFileSync(pidFile, { encoding: 'utf8', flag: 'a+' })));
  const before = await eventually(async () => {
    const page = await scrape(agent);
    return (
      page.value(CPU, { nested: 'idle.done' }) >= 0.09 && page.value(CPU, { name: 'idle' }) >= 0.09 && page
    );
  });

  await agent.stop('SIGKILL');
  process.kill(pid, 'SIGTERM');
  await eventually(() => !isAlive(pid));
  await agent.start();
  const after = await scrape(agent);
  expectNoneFell(before, after);
  const startsOf = (page) =>
    Object.fromEntries(page.all('container_start_time_seconds').map(({ key, value }) => [key, value]));
  expect(startsOf(after)).toEqual(startsOf(before));
  await eventually(
    async () => (await scrape(agent)).value('isometer_container_exit_status', { name: 'late' }) === 7,
  );
  expect((await scrape(agent)).value(CPU, { name: 'late' })).toBeGreaterThanOrEqual(0.09);
  await eventually(
    async () => (await scrape(agent)).value(CPU, { name: 'busy' }) > after.value(CPU, { name: 'busy' }),
  );
});

function collectorOf(owner, path: string, warn = (message) => expect.fail(message)) {
  const ledger = new Ledger(path, warn);
  const collector = new Collector(parseExportOptions({ containerizer: owner }), { ledger });
  onTestFinished(async () => {
    collector.close();
    await ledger.settled();
  });
  const read = async () =>
    parsePage(new PageWriter().write(prometheusFamilies(), await collector.collect()).toString());
  return { collector, ledger, read };
}

test("perf totals carry on, though the kernel's counters start again", async (context) => {
  need(context, 'perf');
  const workDir = scratchDirectory();
  const path = join(workDir, 'metrics.json');
  const first = new Containerizer({ workDir });
  const earlier = collectorOf(first, path);
  await first.launch('job', {
    command: ['sh', '-c', `${workload('burn')} 150; ${BUSY}`],
    events: ['task-clock'],
  });
  const clockOf = (page) => page.value('container_perf_events_total', { name: 'job', event: 'task_clock' });
  const before = await eventually(async () => {
    const nanoseconds = clockOf(await earlier.read());
    return nanoseconds > 0.15e9 && nanoseconds;
  });
  earlier.collector.close();
  await earlier.ledger.settled();
  await first.close();
  const second = containerizer({ workDir });
  const { read } = collectorOf(second, path);
  expect(clockOf(await read())).toBeGreaterThanOrEqual(before);
  await eventually(async () => clockOf(await read()) > before);
  const { cpu } = await second.usage('job');
  expect(clockOf(await read()) / 1e9).toBeLessThan(2 * (cpu.userSeconds + cpu.systemSeconds));
});

test('perf totals stay in the ledger when a reading fails', async () => {
  const ledger = new Ledger(join(scratchDirectory(), 'metrics.json'), expect.unreachable);
  const job = new Workload({ kind: 'own', containerId: 'job', names: { id: 'job' } }, 60);
  const events = [{ event: 'cycles', total: 900, coverage: 1 }];
  job.events = events;
  job.forgetReading();
  ledger.save([job]);
  await ledger.settled();
  expect([job.events, ledger.load()[0].events]).toEqual([[], events]);
});

test('a ledger of version 1 opens; one from another boot is ignored, and a damaged one is told of', async () => {
  const path = join(scratchDirectory(), 'metrics.json');
  const stored = readFileSync(join(import.meta.dirname, 'metrics-v1.json'), 'utf8');
  const warnings: string[] = [];
  const open = async (text: string) => {
    writeFileSync(path, text);
    const owner = containerizer({ cgroup: false });
    const { collector, ledger, read } = collectorOf(owner, path, (message) => warnings.push(message));
    const page = await read();
    collector.close();
    await ledger.settled();
    return page;
  };
  const page = await open(stored.replace(JSON.parse(stored).bootId, currentBootId()));
  expect(page.value(CPU, { name: 'a' })).toBe(1.75);
  expect(page.value('container_fs_writes_total', { name: 'a' })).toBe(6);
  expect(page.value('container_perf_events_total', { name: 'a' })).toBe(900);
  expect((await open(stored)).all(CPU)).toEqual([]);
  expect(warnings).toEqual([]);
  expect((await open(stored.slice(0, 100))).all(CPU)).toEqual([]);
  expect(warnings).toEqual([expect.stringContaining(`cannot use ${path}`)]);
});

test('a scrape that shows nothing new writes nothing', async () => {
  const agent = await startAgent({ args: ['--watch-cgroups', 'none'] });
  await agent.launch('idle', ['sleep', '600']);
  const writtenAt = () => statSync(join(agent.workDir, 'metrics.json'), { bigint: true }).mtimeNs;
  const lastSeen = async () => (await scrape(agent)).value('container_last_seen', { name: 'idle' });
  await eventually(async () => {
    const [seen, before] = [await lastSeen(), writtenAt()];
    await eventually(async () => (await lastSeen()) > seen);
    return writtenAt() === before;
  });
});

test('while the ledger has stalled the agent answers, shows nothing that is not in it, and can stop', async () => {
  const agent = await startAgent({ args: ['--watch-cgroups', 'none'] });
  await agent.launch('busy', BUSY);
  await eventually(async () => (await scrape(agent)).value(CPU, { name: 'busy' }) > 0);
  // The file is there only for the moment of a write.
  await eventually(() => spawnSync('mkfifo', [join(agent.workDir, 'metrics.json.next')]).status === 0);
  const stalled = await eventually(async () => {
    const [page, health] = await Promise.all([scrape(agent), agent.request('/health')]);
    expect(health.status).toBe(200);
    return page.all(CPU, { name: 'busy' }).length === 0 && page;
  });
  expect(stalled.all(CPU)).toHaveLength(1);
  await eventually(() => agent.output.includes('cannot keep counters'));
  expect(await agent.stop()).toEqual({ code: 0, signal: null });
});
