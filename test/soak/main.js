// Keeps the library and the agent busy, under faults, and checks that they end as they began.
// It runs for 20 minutes, or for SOAK_SECONDS.
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildSync } from 'esbuild';
import { Containerizer } from 'isometer';
import { startAgent } from './agent/subject.js';
import { census, cpuSeconds, residentBytes, subdirectories } from './census.js';
import { Faults } from './faults.js';
import { startLibrary } from './library/subject.js';
import { FULL_SECONDS, Gauges, judgeMemory } from './memory.js';
import { judgeFaults, judgeHoldings, Tally } from './verdict.js';

const SECONDS = Number(process.env.SOAK_SECONDS || FULL_SECONDS);
/** For a busy machine: how long the last activity may take to happen, and the last round to finish. */
const PATIENCE_MS = 60_000;
/** Idle threads and ended containers are kept for 2 s. */
const SETTLING_MS = 15_000;

if (!(SECONDS > 0)) throw new Error(`SOAK_SECONDS is "${process.env.SOAK_SECONDS}". Give a number above 0.`);

const scratch = mkdtempSync(join(tmpdir(), 'isometer-soak-'));
const faults = new Faults(scratch);
const gauges = new Gauges(scratch);
const subjects = [];
const stop = new AbortController();
/** Aborted when the soak cannot go on. */
const broken = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM'])
  process.on(signal, () => broken.abort(new Error(`got ${signal}`)));

async function pollFor(milliseconds, isDone, pauseMs = 200) {
  const deadline = performance.now() + milliseconds;
  while (!isDone() && performance.now() < deadline) {
    await sleep(pauseMs);
    broken.signal.throwIfAborted();
  }
}

async function addSubject(name, start, canLimit) {
  const directory = join(scratch, name);
  mkdirSync(directory);
  const leak = process.env[`SOAK_LEAK_${name}`];
  const env = { ...faults.environmentFor({ directory }), ...gauges.environmentFor({ directory }, leak) };
  const { child, begin } = await start({ directory, env, canLimit });
  const exited = once(child, 'exit').then((how) => broken.abort(new Error(`the ${name} died: ${how}`)));
  const tally = new Tally(faults);
  subjects.push({ name, directory, pid: child.pid, child, exited, begin, tally, resident: [], most: {} });
}

/** The least of each kind over a while, so that nothing that was only passing makes room for a leak. */
async function takeFirstCensus(subject) {
  subject.first = census(subject);
  await pollFor(
    3000,
    () => {
      for (const [kind, items] of Object.entries(census(subject)))
        if (items.length < subject.first[kind].length) subject.first[kind] = items;
    },
    50,
  );
}

const happenings = (subject) => [...subject.tally.judge(), ...judgeFaults(faults.bitesOf(subject))];

function observe() {
  for (const subject of subjects) {
    subject.resident.push([Date.now(), residentBytes(subject)]);
    for (const [kind, items] of Object.entries(census(subject)))
      subject.most[kind] = Math.max(subject.most[kind] ?? 0, items.length);
  }
}

/** Resolves with the time at which all was under way. */
async function soak() {
  let unfinished = subjects.length;
  for (const subject of subjects) {
    const { names, finished } = await subject.begin(stop.signal, (round) => subject.tally.add(round));
    for (const name of names) subject.tally.expect(name);
    void finished.then(() => unfinished--);
  }
  const began = Date.now();
  const injecting = faults.injectUntil(stop.signal, subjects).catch((error) => broken.abort(error));
  await pollFor(SECONDS * 1000, observe, 500);
  await pollFor(PATIENCE_MS, () => !subjects.flatMap(happenings).some(({ isMissing }) => isMissing));
  stop.abort();
  await injecting;
  await pollFor(PATIENCE_MS, () => unfinished === 0);
  if (unfinished > 0) throw new Error('a round never finished');
  return began;
}

const takeLastCensus = (subject) =>
  pollFor(
    SETTLING_MS,
    () => {
      subject.last = census(subject);
      return !judgeHoldings(subject).some(({ problem }) => problem);
    },
    70,
  );

/** Returns whether all is well. */
function report(began, elapsedSeconds, lacking) {
  const columns = subjects.map((subject) => [
    ...happenings(subject),
    ...judgeHoldings(subject),
    ...judgeMemory(gauges.samplesOf(subject), began, SECONDS),
    { label: 'cores, with children', figure: (cpuSeconds(subject) / elapsedSeconds).toFixed(2) },
  ]);
  const print = (label, cells) =>
    console.log(
      [label, ...cells]
        .map((cell) => cell.padEnd(32))
        .join('')
        .trimEnd(),
    );
  print(
    `${elapsedSeconds.toFixed(0)} s`,
    subjects.map(({ name }) => name),
  );
  const labels = new Set(
    [...subjects.flatMap(({ tally }) => tally.judge()), ...columns.flat()].map(({ label }) => label),
  );
  for (const label of labels)
    print(
      label,
      columns.map((rows) => rows.find((row) => row.label === label)?.figure ?? '-'),
    );
  const problems = columns.flatMap((rows, index) =>
    rows.flatMap(({ label, problem }) =>
      problem ? `FAILED ${subjects[index].name}, ${label}: ${problem}` : [],
    ),
  );
  const distinct = (field) => [...new Set(columns.flat().flatMap((row) => row[field] ?? []))];
  const unjudged = [...distinct('unjudged'), ...lacking].map((what) => `Not judged: ${what}.`);
  const success = unjudged.length > 0 ? 'Nothing that was judged failed.' : 'Passed.';
  console.log(
    ['', ...distinct('reach'), ...unjudged, ...(problems.length > 0 ? problems : [success])].join('\n'),
  );
  return problems.length === 0;
}

/** Containers with a work directory outlive their owner. */
async function cleanUp({ child, exited, directory }) {
  child.kill('SIGKILL');
  await exited;
  for (const workDir of subdirectories(directory)) {
    const heir = new Containerizer({ workDir });
    await Promise.allSettled((await heir.list()).map((id) => heir.destroy(id)));
    await heir.close();
  }
}

/** Asks the tests' own probes, which are TypeScript, and which find the checkout two levels above them. */
async function machineHas(...names) {
  const outfile = join(import.meta.dirname, '../../build-test/soak/needs.js');
  const entryPoints = [join(import.meta.dirname, '../support/needs.ts')];
  buildSync({ entryPoints, outfile, bundle: true, format: 'esm', platform: 'node' });
  const { has } = await import(outfile);
  return names.every((name) => has(name));
}

try {
  const canLimit = await machineHas('cgroup:memory', 'cgroup:pids', 'cgroup:cpu');
  await addSubject('library', startLibrary, canLimit);
  await addSubject('agent', startAgent, canLimit);
  await Promise.all(subjects.map(takeFirstCensus));
  const began = await soak();
  const elapsedSeconds = (Date.now() - began) / 1000;
  await Promise.all(subjects.map(takeLastCensus));
  const lacking = canLimit ? [] : ['limits and OOMs, which need the right to make cgroups'];
  process.exitCode = report(began, elapsedSeconds, lacking) ? 0 : 1;
} catch (error) {
  console.error(`FAILED: ${error.stack}`);
  process.exitCode = 1;
}
stop.abort();
await Promise.all(subjects.map(cleanUp));
rmSync(scratch, { recursive: true, force: true });
process.exit();
