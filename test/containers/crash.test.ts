// CRASH_ROUNDS=500 npm test -- test/containers/crash runs it for longer, and CRASH_SEED picks other moments.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import {
  cgroupsNamed,
  containerizer,
  control,
  processesWith,
  scratchDirectory,
} from '../support/containers.js';
import { eventually, isEmulated } from '../support/machine.js';
import { has, need } from '../support/needs.js';
import { startProcess } from '../support/node-process.js';
import { seededRandom } from '../support/random.js';

const ROUNDS = Number(process.env.CRASH_ROUNDS ?? (isEmulated ? 3 : 25));
const FIRST_SEED = Number(process.env.CRASH_SEED ?? 1);
const limitsPids = has('cgroup:pids');

/** What the agent had asked for each container, and been told, when it was killed. */
async function crash(workDir: string, seed: number) {
  const agent = startProcess([
    process.execPath,
    `${import.meta.dirname}/crashing-agent.js`,
    workDir,
    `${seed}`,
    `${limitsPids}`,
  ]);
  await agent.printed(/"ready"/);
  await sleep(seededRandom(seed)(isEmulated ? 4000 : 400));
  agent.child.kill('SIGKILL');
  const { stdout, stderr } = await agent.ended;
  expect(stderr).toBe('');
  const histories = new Map<string, object[]>();
  for (const line of stdout.trim().split('\n').slice(1)) {
    const entry = JSON.parse(line);
    histories.set(entry.id, [...(histories.get(entry.id) ?? []), entry]);
  }
  return histories;
}

async function checkLimits(owner, id, history) {
  const sizes = history.filter(({ size }) => size);
  const allowed = [sizes.findLast(({ done }) => done)?.size, sizes.at(-1).size];
  const { limits } = await owner.status(id);
  expect(limitsPids ? limits.pids : limits.timeoutSeconds).toBeOneOf(allowed);
  if (limitsPids) expect(await control(owner, id, 'pids.max')).toBe(`${limits.pids}`);
}

async function checkContainer(owner, workDir, id, history) {
  const { running, ended } = await owner.recover();
  const [{ exitCode, seconds }] = history;
  const destroys = history.filter(({ call }) => call === 'destroy');
  const isKnown = running.includes(id) || ended.includes(id);
  const didStart = history.length > 1 || existsSync(`${workDir}/sandboxes/${id}/started`);
  if (destroys.some(({ done }) => done)) expect(isKnown, `${id} came back`).toBe(false);
  if (didStart && destroys.length === 0) expect(isKnown, `${id} was lost`).toBe(true);
  if (!isKnown) return;

  const isBrief = seconds < 1;
  if (!isBrief && destroys.length === 0) {
    expect(running).toContain(id);
    await checkLimits(owner, id, history);
  }
  const termination = await (isBrief ? owner.wait(id) : owner.destroy(id));
  const possible = [...(isBrief ? [exitCode] : []), ...(!isBrief || destroys.length > 0 ? ['SIGKILL'] : [])];
  expect(termination.signal ?? termination.exitCode, id).toBeOneOf(possible);
}

const interrupted = new Set();

test.for(Array.from({ length: ROUNDS }, (_, round) => FIRST_SEED + round))(
  'kill -9 with seed %i',
  async (seed) => {
    const workDir = scratchDirectory();
    const owner = containerizer({ workDir });
    const histories = await crash(workDir, seed);
    for (const history of histories.values()) if (!history.at(-1).done) interrupted.add(history.at(-1).call);

    expect(await owner.recover()).toMatchObject({ damaged: [], warnings: [] });
    await Promise.all([...histories].map(([id, history]) => checkContainer(owner, workDir, id, history)));
    expect(await owner.list()).toEqual([]);
    await owner.close();
    expect(readdirSync(`${workDir}/containers`)).toEqual([]);
    expect(cgroupsNamed(new RegExp(`^isometer-work-\\d+-${statSync(workDir).ino}$`))).toEqual([]);
    await eventually(() => processesWith(workDir).length === 0, 2000);
  },
);

test('the kills fell in every kind of call', (context) => {
  need(context, process.env.CRASH_ROUNDS ? 'long-run' : 'no:emulation');
  expect([...interrupted].sort()).toEqual(['destroy', 'launch', 'update']);
});
