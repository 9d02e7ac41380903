import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scalars, startAgent } from '../../support/agent.js';
import { isAlive } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { need } from '../../support/needs.js';
import { AGENT_ARGS, launch, PATH, subscribeCall, TestFramework, volumeOf } from './framework.js';

const limitFiles = (agent, size) => execFileSync('prlimit', [`--pid=${agent.child.pid}`, `--fsize=${size}:`]);
const TRY_AGAIN = { status: 503, headers: { 'retry-after': '1' }, text: expect.stringContaining('EFBIG') };

test('a SUBSCRIBE that cannot be stored gets 503 and is logged, and its tasks run on', async (context) => {
  need(context, 'program:prlimit');
  const agent = await startAgent({ args: AGENT_ARGS });
  const first = await TestFramework.subscribe(agent);
  await first.offered();
  await first.accept([launch(first.task('job', 'exec sleep 600'))]);
  const pid = (await first.until('job', 'TASK_RUNNING')).container_status.executor_pid;

  limitFiles(agent, 1);
  const body = subscribeCall({ id: first.id, name: 'renamed' });
  expect(await agent.request(PATH, { body })).toMatchObject(TRY_AGAIN);
  await eventually(() => agent.log.some(({ path, error }) => path === PATH && /EFBIG/.test(error)));
  limitFiles(agent, 'unlimited');
  const resources = [{ ...scalars({ cpus: 1 })[0], role: 'db', reservation: {} }];
  await eventually(async () => (await agent.call('RESERVE_RESOURCES', { resources })).status === 202);

  const second = await TestFramework.subscribe(agent, { id: first.id });
  expect(isAlive(pid)).toBe(true);
  // A kill does not wait for the disk.
  limitFiles(agent, 1);
  expect(await second.post('KILL', { task_id: { value: 'job' } })).toMatchObject(TRY_AGAIN);
  await eventually(() => !isAlive(pid));
});

test('a change of volumes gets 503 if it cannot be stored, and 500 if trying again would not help', async (context) => {
  need(context, 'program:prlimit');
  const agent = await startAgent({ args: AGENT_ARGS });
  const create = (id: string) => agent.call('CREATE_VOLUMES', { volumes: [volumeOf('db', id)] });
  mkdirSync(`${agent.workDir}/volumes/roles/db/taken/data`, { recursive: true });
  expect(await create('taken')).toMatchObject({ status: 500, text: expect.stringContaining('in the way') });
  limitFiles(agent, 1);
  expect([await create('first'), await create('second')]).toMatchObject([TRY_AGAIN, TRY_AGAIN]);
});

test('a sandbox that is a link is not a fault that may pass', async () => {
  const agent = await startAgent();
  mkdirSync(`${agent.workDir}/sandboxes`, { recursive: true });
  symlinkSync(agent.workDir, `${agent.workDir}/sandboxes/job`);
  const container_id = { value: 'job' };
  const text = expect.stringContaining('is a link');
  expect([
    await agent.call('LAUNCH_CONTAINER', { container_id, command: { value: 'true' } }),
    await agent.call('REMOVE_CONTAINER', { container_id }),
  ]).toMatchObject([
    { status: 400, text },
    { status: 500, text },
  ]);
});
