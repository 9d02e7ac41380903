// CRASH_ROUNDS=100 npm test -- test/broker/crash runs it for longer, and CRASH_SEED picks other moments.
import { existsSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { processesWith } from '../support/containers.js';
import { eventually, isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { startProcess } from '../support/node-process.js';
import { seededRandom } from '../support/random.js';
import { ISOLATION, join, openBroker, workDirectory } from './harness.js';

const ROUNDS = Number(process.env.CRASH_ROUNDS ?? 4);
const FIRST_SEED = Number(process.env.CRASH_SEED ?? 1);
const resources = 'cpus:100;mem:100000;disk(web):100000';

/** What had been asked for, and answered, when the broker was killed. */
async function crash(workDir: string, seed: number) {
  const options = JSON.stringify({ workDir, resources, seed, isolation: ISOLATION, allocationInterval: 10 });
  const broker = startProcess([process.execPath, `${import.meta.dirname}/crashing-broker.js`, options]);
  await broker.printed(/"ready"/);
  await sleep(seededRandom(seed)(isEmulated ? 4000 : 400));
  broker.child.kill('SIGKILL');
  const { stdout, stderr } = await broker.ended;
  expect(stderr).toBe('');
  const histories = new Map();
  for (const entry of stdout
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => JSON.parse(line)))
    histories.set(entry.id, [...(histories.get(entry.id) ?? []), entry]);
  return histories;
}

function checkVolume(broker, workDir, id, { call, size, done }) {
  const found = broker.volumes().find((volume) => volume.id === id);
  const isUndecided = !done && call !== 'fill';
  if (!isUndecided) expect(found !== undefined, `volume ${id} after ${call}`).toBe(call !== 'destroy');
  expect(existsSync(`${workDir}/volumes/roles/web/${id}`)).toBe(found !== undefined);
  if (!found) return;
  const files = readdirSync(found.path);
  expect([found.sizeBytes / 2 ** 20, files.filter((name) => !name.startsWith(`${size}-`))]).toEqual([
    size,
    [],
  ]);
  if (call !== 'fill' || done) expect(files).toHaveLength(call === 'create' ? 0 : 10);
}

async function checkTask(broker, client, id, history) {
  const [{ exitCode, isBrief }] = history;
  const told = history.flatMap(({ state }) => state ?? []);
  const found = broker.tasks.find((task) => task.id === id);
  const hadEnded = told.some((state) => !['TASK_STARTING', 'TASK_RUNNING'].includes(state));
  if (!found)
    return expect(
      hadEnded || history.length === 1 || history.some(({ refused }) => refused),
      `${id} was lost`,
    ).toBe(true);
  if (found.state === 'TASK_LOST')
    return expect(existsSync(`${found.sandbox}/started`), `${id} ran`).toBe(false);
  if (!isBrief) expect(found.state).toBe('TASK_RUNNING');
  else expect((await client.ended(id)).termination.exitCode).toBe(exitCode);
}

const interrupted = new Set();

test.for(Array.from({ length: ROUNDS }, (_, round) => FIRST_SEED + round))(
  'kill -9 with seed %i',
  async (seed) => {
    const workDir = workDirectory();
    const histories = await crash(workDir, seed);
    for (const history of histories.values()) if (!history.at(-1).done) interrupted.add(history.at(-1).call);
    const { broker, warnings } = await openBroker({ workDir, resources });
    const recovered = broker.state();
    const client = await join(broker, { id: 'churn' });

    for (const [id, history] of histories) {
      if (id.startsWith('task')) await checkTask(recovered, client, id, history);
      else if (id !== 'cpus') checkVolume(broker, workDir, id, history.at(-1));
    }
    const { count, done } = histories.get('cpus')?.at(-1) ?? { count: 0, done: true };
    const reserved = recovered.total.filter(({ reservation }) => reservation).amount('cpus');
    expect(Math.round(reserved * 1000)).toBeOneOf(done ? [count] : [count - 1, count]);

    await client.framework.teardown();
    expect(broker.state().used.isEmpty).toBe(true);
    await eventually(() => readdirSync(`${workDir}/volumes/trash`).length === 0);
    await broker.close();
    expect([readdirSync(`${workDir}/containers`), warnings]).toEqual([[], []]);
    await eventually(() => processesWith(workDir).length === 0, 2000);
  },
);

test('the kills fell in every kind of call that waits for the disk', (context) => {
  need(context, 'long-run');
  expect([...interrupted]).toEqual(expect.arrayContaining(['create', 'destroy', 'launch', 'reserve']));
});
