// Every way to read a workload must tell the same. Each row of the table is checked, so a new row is too.
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { registerMetrics } from '../../lib/export/prometheus/index.js';
import { monitor, usage } from '../../lib/index.js';
import { FAMILIES, METRICS } from '../../lib/metrics/table.js';
import { RecordingReader } from '../../lib/recording/reader.js';
import { Recorder } from '../../lib/recording/recorder.js';
import { RecordingWriter } from '../../lib/recording/writer.js';
import { startActor } from '../support/actor.js';
import { actor, containerizer, firstLine, MiB, needCgroups } from '../support/containers.js';
import { isEmulated } from '../support/machine.js';
import { has } from '../support/needs.js';
import { scratchFile } from '../support/recordings.js';
import { parsePage } from '../support/scrapes.js';

/** GPUs are read from the driver, and have tests of their own. */
const ROWS = METRICS.filter(({ part }) => !part.startsWith('gpu'));
const OWN_ROWS = ROWS.filter(({ sources }) => sources.length > 0);
/** A container's usage does not list what only the host has, such as its load average. */
const WORKLOAD_ROWS = OWN_ROWS.filter(({ sources }) => sources.some((source) => source !== 'host'));
const OPTIONS = {
  metrics: [...OWN_ROWS.map(({ name }) => name), ...Object.keys(FAMILIES)],
  interval: '1h',
  batchInterval: '5ms',
};
/** The actor writes past the page cache, which needs a disk. */
const write = () => (has('tmp-on-disk') ? `write ${scratchFile('written')} 1` : '');
const work = () => `hold 8 burn 40 ${write()} fork [ burn 20 ] reap fork [ hold 4 say stay ] stay`;

/**
 * What one way says: a value, or why there is none. The key is a row's name, with a child's kind and name before it.
 * A row that the way cannot be asked for is left out.
 */
type Answers = Map<string, number | string | undefined>;

const rowOf = (key: string) => ROWS.find(({ name }) => name === key.split(' ').at(-1));

/** A reason may be given for a row, or for the whole of its part. */
const reasonIn = (unavailable, { name, part }) => unavailable?.[name] ?? unavailable?.[part];

function answersOfUsage(result, rows): Answers {
  const valueAt = (name) => name.split('.').reduce((node, key) => node?.[key], result);
  return new Map(rows.map((row) => [row.name, valueAt(row.name) ?? reasonIn(result.unavailable, row)]));
}

/** From a monitor's batches, or a recording's readings. */
function answersOfBatches(targets, batches): Answers {
  const { unavailable } = targets.findLast(({ parent }) => parent === undefined);
  const answers: Answers = new Map(OWN_ROWS.map((row) => [row.name, reasonIn(unavailable, row)]));
  for (const { targetIds, columns } of batches) {
    targetIds.forEach((id, at) => {
      const { parent, kind, name, pid } = targets.findLast((target) => target.id === id);
      const prefix = parent === undefined ? '' : `${kind} ${kind === 'thread' ? pid : name} `;
      for (const [column, values] of Object.entries(columns))
        if (!Number.isNaN(values[at])) answers.set(prefix + column, values[at]);
    });
  }
  return answers;
}

async function monitored(spec): Promise<Answers> {
  const watch = monitor(spec, OPTIONS);
  const batches = [];
  for await (const batch of watch) {
    batches.push(batch);
    watch.remove(spec);
    if (watch.targets.length === 0) break;
  }
  return answersOfBatches(
    batches.flatMap(({ began }) => began),
    batches,
  );
}

async function recorded(spec): Promise<Answers> {
  const file = scratchFile('parity.arrows');
  const recorder = new Recorder([spec], OPTIONS);
  const writer = new RecordingWriter(file, recorder.header, { replace: false, keepSeconds: Infinity });
  await recorder.run((entries) => {
    writer.write(entries, recorder.nowSeconds);
    recorder.stop();
  });
  await writer.finish();
  writer.close();
  const reader = new RecordingReader(file);
  const entries = Array.from(reader.entries(), (entry) => structuredClone(entry));
  reader.close();
  const ofType = (wanted) => entries.filter(({ type }) => type === wanted);
  return answersOfBatches(ofType('target'), ofType('readings'));
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const seriesKey = ({ name, labels }) => JSON.stringify([name, labels]);
const rowsIn = (exposure) =>
  ROWS.filter(({ prometheus = [] }) => prometheus.some((other) => seriesKey(other) === seriesKey(exposure)));
const byRowsIn = (left, right) => rowsIn(left).length - rowsIn(right).length;
/** Rows with a series of their own come first, so that they can be subtracted from a series that they share. */
const EXPORTED = ROWS.filter(({ prometheus }) => prometheus)
  .map((row) => ({ row, exposure: row.prometheus.toSorted(byRowsIn)[0] }))
  .sort((left, right) => byRowsIn(left.exposure, right.exposure));

/** Turns a page back into rows. A page does not explain what this kind of target never has, so `expected` does. */
async function scraped(options, expected: Answers): Promise<Answers> {
  const registry = new Registry();
  using _ = registerMetrics(registry, options);
  const page = parsePage(await registry.metrics());
  const answers: Answers = new Map();
  const isHost = page.value('machine_cpu_cores') !== undefined;
  // As in cAdvisor, a cgroup's I/O is only by disk, and traffic only by interface, without the local ones.
  const isKeyed = (key: string) =>
    isHost ? /^interface (?!lo |veth|docker)/.test(key) : key.startsWith('disk ');
  for (const key of expected.keys()) if (isKeyed(key) && rowOf(key).prometheus) answers.set(key, undefined);
  for (const { row, exposure } of EXPORTED) {
    const known = expected.get(row.name);
    const series = page.all(exposure.name, exposure.labels);
    for (const { labels, value } of series) {
      if (labels.device) answers.set(`disk ${basename(labels.device)} ${row.name}`, value);
      if (labels.interface) answers.set(`interface ${labels.interface} ${row.name}`, value);
    }
    const own = series.find(({ labels }) => !labels.device && !labels.interface)?.value;
    // A scrape does not walk the processes of a container that has cgroups, and must say so.
    const isExplained = page.all('isometer_unavailable', { metric: row.name }).length > 0;
    const hasCgroup = typeof expected.get('spec.cpuTickSeconds') === 'number';
    const isOnlyOfTree = row.sources.includes('process') && !row.sources.includes('cgroup');
    if (own === undefined && hasCgroup && isOnlyOfTree && isExplained) continue;
    if (own === undefined && (row.part === 'network' || (row.part === 'io' && (hasCgroup || !known))))
      continue;
    const others = rowsIn(exposure).flatMap((other) => (other === row ? [] : answers.get(other.name)));
    if (typeof known === 'string' && (own === undefined || own === exposure.unlimited))
      answers.set(row.name, known);
    else answers.set(row.name, own && own / (exposure.scale ?? 1) - sum(others));
  }
  return answers;
}

/** Where `answers` differ from two readings by `monitor`, of which one was made before and one after. */
function differences(answers: Answers, before: Answers, after: Answers, isHost: boolean): string[] {
  return [...answers].flatMap(([key, answer]) => {
    const [first, last] = [before.get(key), after.get(key)];
    const complaint = `${key} is ${answer ?? 'unexplained'}, and in monitor ${first} and then ${last}`;
    if (typeof first !== 'number' || typeof last !== 'number')
      return typeof answer === 'string' && typeof first === 'string' ? [] : [complaint];
    // The host never sleeps, so its gauges can leave the range for a moment. Its threads include each way's samplers.
    const mayDrift = isHost && rowOf(key).kind === 'gauge' && !/^spec\.|totalBytes/.test(key);
    const drift = mayDrift ? 0.02 * first + (key === 'threads' ? 3 : 0) : 0;
    const slack = 1e-6 + drift;
    const isBetween = answer >= Math.min(first, last) - slack && answer <= Math.max(first, last) + slack;
    return typeof answer === 'number' && isBetween ? [] : [complaint];
  });
}

/**
 * Every way must lie between two readings by `monitor`, which for a sleeping workload are the same. It is tried
 * again, since the workload may not have fallen asleep yet, and the kernel brings memory.stat up to date lazily.
 */
async function expectParity(spec, ways: Record<string, (expected: Answers) => Promise<Answers>>) {
  const whole = (read) => async (expected) =>
    new Map([...[...expected.keys()].map((key) => [key, undefined]), ...(await read(spec))]);
  const all = { monitor: whole(monitored), 'a recording': whole(recorded), ...ways };
  let before: Answers;
  const found: string[] = [];
  for (const [way, read] of Object.entries(all)) {
    for (let triesLeft = 10; ; triesLeft--) {
      before = await monitored(spec);
      const different = differences(await read(before), before, await monitored(spec), 'host' in spec);
      if (different.length === 0 || triesLeft === 0) {
        found.push(...different.map((complaint) => `${way}: ${complaint}`));
        break;
      }
      await sleep(isEmulated ? 500 : 100);
    }
  }
  expect(found).toEqual([]);
  return before;
}

const cpuIn = (answers) => answers.get('cpu.userSeconds') + answers.get('cpu.systemSeconds');

test.for([
  { kind: 'process', descendants: false, processes: 1 },
  { kind: 'tree', descendants: true, processes: 2 },
])('a $kind', async ({ descendants, processes }) => {
  const worker = startActor(work());
  await worker.said();
  const spec = { pid: worker.pid, descendants };
  const rows = ROWS.filter(({ sources }) => sources.includes('process'));
  const metrics = [...new Set(rows.map(({ part }) => part))];
  const answers = await expectParity(spec, {
    usage: async () => answersOfUsage(await usage(worker.pid, { metrics, descendants }), rows),
    'a scrape': (expected) => scraped({ targets: spec }, expected),
  });
  expect(cpuIn(answers)).toBeGreaterThanOrEqual(0.04);
  expect(answers.get('memory.rssBytes')).toBeGreaterThan(8 * MiB);
  expect(answers.get('processes')).toBe(processes);
});

const CONTROLLERS = ['cpuacct', 'cpu', 'memory', 'pids'];
const LIMITS = { cpus: 1, memory: '64MiB', pids: 20 };

async function launch(options, limits?) {
  const owner = containerizer(options);
  const job = await owner.launch('job', {
    command: actor(work()),
    limits,
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  await firstLine(job.stdout);
  return { owner, job };
}

test('a cgroup', async (context) => {
  needCgroups(context, ...CONTROLLERS);
  const { job } = await launch({}, LIMITS);
  const spec = { cgroup: job.target.cgroups.cpuacct.path };
  const answers = await expectParity(spec, {
    'a scrape': (expected) => scraped({ targets: spec }, expected),
  });
  expect(cpuIn(answers)).toBeGreaterThanOrEqual(0.06);
  expect(answers.get('memory.currentBytes')).toBeGreaterThan(12 * MiB);
  expect(answers.get('spec.threadLimit')).toBe(20);
});

test('the host', async () => {
  const spec = { host: true };
  const answers = await expectParity(spec, {
    'a scrape': (expected) => scraped({ targets: spec }, expected),
  });
  expect(answers.get('cpu cpu0 cpu.userSeconds')).toBeLessThanOrEqual(answers.get('cpu.userSeconds'));
});

test.for([
  { kind: 'with cgroups', controllers: CONTROLLERS, limits: LIMITS },
  { kind: 'without cgroups', controllers: [], options: { cgroup: false } },
])('a container $kind', async ({ controllers, options, limits }, context) => {
  needCgroups(context, ...controllers);
  const { owner, job } = await launch(options, limits);
  const answers = await expectParity(job, {
    'Containerizer.usage': async () => {
      const answers = answersOfUsage(await owner.usage('job'), WORKLOAD_ROWS);
      // These cost too much to read at every call, so it may explain them where `monitor` has a value.
      for (const [name, answer] of answers)
        if (['pss', 'network'].includes(rowOf(name).part) && typeof answer === 'string') answers.delete(name);
      return answers;
    },
    'a scrape of its owner': (expected) => scraped({ containerizer: owner }, expected),
    'a scrape of it': (expected) => scraped({ targets: job }, expected),
  });
  expect(cpuIn(answers)).toBeGreaterThanOrEqual(0.04);
  expect(answers.get('processes')).toBe(2);
});
