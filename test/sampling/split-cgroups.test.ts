// On cgroup v1 and hybrid hosts, a workload's cgroups need not have the same path in each hierarchy.
import { mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { registerMetrics } from '../../lib/export/prometheus/index.js';
import { startActor } from '../support/actor.js';
import { MiB } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { ownCgroupFor } from '../support/own-cgroups.js';
import { parsePage } from '../support/scrapes.js';
import { cpuOf, startWatching } from '../support/watching.js';

const TOP = `isometer-test-${process.pid}`;
const JOB = `job-${process.pid}`;

/** Makes `names` beneath our own cgroup, each in the one before. Gives the last. */
function makeCgroup(controller: string, ...names: string[]) {
  const own = ownCgroupFor(controller);
  let directory = own.path;
  for (const name of names) {
    const made = join(directory, name);
    directory = made;
    if (!mkdirSync(made, { recursive: true })) continue;
    onTestFinished(async () => {
      await eventually(() => readFileSync(`${made}/cgroup.procs`, 'utf8') === '');
      rmdirSync(made);
    });
  }
  return { directory, path: join(own.name, ...names) };
}

/** The memory cgroup is one level deeper, so the paths differ whatever our own cgroups are. */
function splitCgroup(context) {
  need(context, 'v1:memory', 'cgroup:cpuacct');
  return { cpu: makeCgroup('cpuacct', TOP, JOB), memory: makeCgroup('memory', TOP, 'other', JOB) };
}

/** Starts a process that uses 50 ms and 16 MiB in these cgroups, and then sleeps. */
async function work(...cgroups) {
  const worker = startActor('say cue hold 16 burn 50 say stay');
  const pid = await worker.said();
  for (const { directory } of cgroups) writeFileSync(`${directory}/cgroup.procs`, `${pid}`);
  worker.cue();
  await worker.said();
}

const jobsIn = (watch) => watch.targets.map(({ name }) => name).filter((name) => basename(name) === JOB);
const isWhole = (row) => row.cpu && cpuOf(row) >= 0.05 && row.memory?.currentBytes >= 16 * MiB;

test('a workload whose memory cgroup has another path is one target, and one set of series', async (context) => {
  const { cpu, memory } = splitCgroup(context);
  const inner = {
    cpu: makeCgroup('cpuacct', TOP, JOB, 'a'),
    memory: makeCgroup('memory', TOP, 'other', JOB, 'a'),
  };
  await work(inner.cpu, inner.memory);
  const { watch, nextRow } = startWatching({ cgroupsUnder: '/' }, { interval: '50ms' });
  expect(jobsIn(watch)).toEqual([cpu.path]);
  expect(watch.targets.filter(({ name }) => name.startsWith(memory.path))).toEqual([]);
  for (const { path } of [cpu, inner.cpu])
    expect(await nextRow(({ target }) => target.name === path)).toSatisfy(isWhole);

  const registry = new Registry();
  onTestFinished(
    registerMetrics(registry, { targets: [{ cgroupsUnder: '/' }, { cgroup: memory.path }] }).close,
  );
  const page = parsePage(await registry.metrics());
  const ids = page.all('container_last_seen').map(({ labels }) => labels.id);
  expect(ids.filter((id) => basename(id) === JOB)).toEqual([cpu.path]);
  expect(page.value('container_cpu_usage_seconds_total', { id: cpu.path })).toBeGreaterThanOrEqual(0.05);
  expect(page.value('container_memory_usage_bytes', { id: cpu.path })).toBeGreaterThanOrEqual(16 * MiB);
});

test('either of its paths names all of it, and the cgroups beneath', async (context) => {
  const { cpu, memory } = splitCgroup(context);
  await work(makeCgroup('cpuacct', TOP, JOB, 'a'), makeCgroup('memory', TOP, 'other', JOB, 'a'));
  const targets = [{ cgroup: cpu.path }, { cgroup: memory.directory }, { cgroupsUnder: cpu.path }];
  const { watch, nextRow } = startWatching(targets, { interval: '50ms' });
  expect(watch.targets.map(({ name }) => name)).toEqual([cpu.path, memory.path, `${cpu.path}/a`]);
  for (const target of watch.targets)
    expect(await nextRow((row) => row.target === target)).toSatisfy(isWhole);
});

test('cgroups that only share a name are taken apart once they hold different processes', async (context) => {
  const { cpu, memory } = splitCgroup(context);
  const { watch } = startWatching({ cgroupsUnder: '/' }, { interval: '50ms' });
  expect(jobsIn(watch)).toEqual([cpu.path]);
  await work(memory);
  await work(cpu, memory);
  await eventually(() => jobsIn(watch).length === 2 && jobsIn(watch).includes(memory.path));
  const named = startWatching({ cgroup: cpu.path }, { interval: '50ms' });
  expect((await named.nextRow()).memory).toBeUndefined();
});
