// Opens the fixtures of this folder.
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Broker } from '../../lib/broker/broker.js';
import { Ledger, restore } from '../../lib/collector/ledger.js';
import { USER } from '../../lib/collector/values.js';
import { Workload } from '../../lib/collector/workload.js';
import { currentBootId } from '../../lib/common/process-identity.js';
import { LockDirectory } from '../../lib/isolators/gpu/lock-directory.js';
import { startAgent } from '../support/agent.js';
import { scratchDirectory } from '../support/containers.js';
import { isometer } from '../support/node-process.js';
import { projectRoot } from '../support/programs.js';
import { readRecording, summaryOf } from '../support/recordings.js';

const fixture = (name: string) =>
  JSON.parse(readFileSync(join(import.meta.dirname, 'fixtures', name), 'utf8'));
const linesOf = (text: string) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
const fixtureLines = (name: string) =>
  linesOf(readFileSync(join(import.meta.dirname, 'fixtures', name), 'utf8'));
const linesPrintedBy = async (...args: string[]) => linesOf((await isometer(args).ended).stdout);
const printedBy = async (...args: string[]) => JSON.parse((await isometer(args).ended).stdout);

/** Each field's path, with its type. */
function fieldsOf(value, path = ''): string[] {
  if (typeof value !== 'object' || value === null)
    return [`${path}: ${value === null ? null : typeof value}`];
  return Object.entries(value).flatMap(([key, each]) =>
    fieldsOf(each, `${path}.${Array.isArray(value) ? '*' : key}`),
  );
}

/** Only other programs read these, so today's output must still have what they would look for. */
function expectFieldsKept(stored, today, dependsOnMachine?: RegExp) {
  const kept = new Set(fieldsOf(today));
  expect(fieldsOf(stored).filter((field) => !kept.has(field) && !dependsOnMachine?.test(field))).toEqual([]);
}

test('the result of a run keeps the fields of version 1', async () => {
  const today = await printedBy('run', '-q', '--json', '-', '--timeout', '1m', '--', 'sleep', '0.05');
  expectFieldsKept(
    fixture('run-result-v1.json'),
    today,
    /^\.(io|perf|rates|method|unavailable|warnings|memory\.(oom|peakRss))/,
  );
});

test('a diagnosis keeps the fields and the checks of version 1', async () => {
  const [stored, today] = [fixture('diagnosis-v1.json'), await printedBy('doctor', '--json')];
  expectFieldsKept(stored, today, /^\.checks\.\*\.(?!id|title|status)/);
  expect(today.checks.map(({ id }) => id)).toEqual(expect.arrayContaining(stored.checks.map(({ id }) => id)));
});

test('the summary of a recording keeps the fields and the values of version 1', async () => {
  const today = await summaryOf(join(projectRoot, 'test/recording/fixtures/v1.arrows'));
  expect(today).toMatchObject(fixture('summary-v1.json'));
});

test('the readings of a recording keep the fields and the values of version 1', async () => {
  const stored = fixtureLines('readings-v1.jsonl');
  const today = await linesPrintedBy(
    'report',
    join(projectRoot, 'test/recording/fixtures/v1.arrows'),
    '-q',
    '--jsonl',
    '-',
  );
  expect(today.slice(0, stored.length)).toMatchObject(stored);
});

// A trigger saved it, of test/workloads/actor.c as it ran `burn 300 call 100`.
test('a recording with stacks and a mark still gives its functions', async () => {
  const file = join(import.meta.dirname, 'fixtures/stacks-v2.arrows');
  const { profile, marks, warnings } = await summaryOf(file);
  expect([profile, marks, warnings]).toMatchObject([
    { event: 'cpu-clock', unit: 'nanoseconds', rateHz: 199 },
    [
      {
        fromSeconds: expect.closeTo(2.41),
        toSeconds: expect.closeTo(2.61),
        text: expect.stringMatching(/^cpu>10%: actor/),
      },
    ],
    [],
  ]);
  const lines = (await isometer(['report', file, '--folded', '-']).ended).stdout.trimEnd().split('\n');
  const secondsIn = (name: string) =>
    lines
      .filter((line) => line.includes(`;main;act;${name}`))
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)) / 1e6, 0);
  expect([secondsIn('burn'), secondsIn('call')]).toEqual([expect.closeTo(0.3), expect.closeTo(0.1)]);
  const files = readRecording(file).entries.flatMap(({ frames = [] }) =>
    frames.flatMap(({ file }) => file ?? []),
  );
  expect(new Set(files)).toEqual(new Set(['/opt/actor', '[vdso]']));
});

test('the lines of top keep the fields of version 1', async () => {
  const [ofProcess, ofCgroup] = fixtureLines('top-v1.jsonl');
  const top = (...flags: string[]) => linesPrintedBy('top', '--json', '-n', '1', '-i', '200ms', ...flags);
  const [[first], [root]] = await Promise.all([top('--pid', `${process.pid}`), top()]);
  // A figure that this machine cannot give must still be named.
  const expectKept = (stored, today) =>
    expect([...Object.keys(today), ...Object.keys(today.unavailable)]).toEqual(
      expect.arrayContaining(Object.keys(stored)),
    );
  expect([first.schemaVersion, root.schemaVersion]).toEqual([1, 1]);
  expectKept(ofProcess, first);
  // Without cgroups, top shows processes.
  expectKept('cgroup' in root ? ofCgroup : ofProcess, root);
});

test('the list of volumes keeps the fields of version 1', async () => {
  const agent = await startAgent({ args: ['--no-cgroup', '--resources', 'cpus:1;mem:64;disk:100'] });
  const where = ['--work-dir', agent.workDir];
  await isometer(['volume', 'create', 'cache', '--size', '16M', '--role', 'ci', ...where]).ended;
  expectFieldsKept(fixture('volumes-v1.json'), await printedBy('volume', 'list', '--json', '-', ...where));
});

test("a GPU's claim of version 1 is read, and written the same", async () => {
  const directory = new LockDirectory(scratchDirectory());
  const { version, ...holder } = { ...fixture('gpu-claim-v1.lock'), bootId: currentBootId() };
  writeFileSync(directory.pathOf('GPU-a'), JSON.stringify({ version, ...holder }));
  expect(await directory.read('GPU-a')).toEqual(holder);
  await directory.write('GPU-b', holder);
  expect(JSON.parse(readFileSync(directory.pathOf('GPU-b'), 'utf8'))).toEqual({ version, ...holder });
});

test("the broker's state of version 1 gives back its reservation, volume, framework and last update", async () => {
  const workDir = scratchDirectory();
  mkdirSync(join(workDir, 'volumes/roles/ci/cache'), { recursive: true });
  cpSync(join(import.meta.dirname, 'fixtures/broker-state-v1.jsonl'), join(workDir, 'broker/state.jsonl'));
  const broker = await Broker.open({
    workDir,
    resources: 'cpus:4;mem:1024;disk:1024',
    cgroup: false,
    isolation: 'posix/cpu,posix/mem',
  });
  try {
    const { total, frameworks, tasks } = broker.state();
    expect([...total]).toContainEqual({
      name: 'cpus',
      scalar: 1,
      reservation: { type: 'dynamic', role: 'ci' },
    });
    expect(broker.volumes()).toMatchObject([{ role: 'ci', id: 'cache', sizeBytes: 16 * 2 ** 20 }]);
    expect(tasks).toMatchObject([{ id: 'build', state: 'TASK_FAILED' }]);
    const framework = await broker.subscribe({ id: frameworks[0].id, name: 'builder', role: 'ci' });
    const [{ status }] = await once(framework, 'update');
    expect(status).toMatchObject({ taskId: 'build', termination: { exitCode: 3 } });
  } finally {
    await broker.close();
  }
});

test('the served metrics of version 1 are restored', () => {
  const path = join(scratchDirectory(), 'metrics.json');
  writeFileSync(path, JSON.stringify({ ...fixture('served-metrics-v1.json'), bootId: currentBootId() }));
  const [entry] = new Ledger(path, expect.unreachable).load();
  const workload = new Workload(entry.description, 60);
  restore(workload, entry);
  expect([workload.description.containerId, workload.exitStatus, workload.values[USER]]).toEqual([
    'build',
    3,
    0.00229,
  ]);
});
