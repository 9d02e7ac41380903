import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scalars, startAgent } from '../../support/agent.js';
import { isAlive } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { AGENT_ARGS, amountsIn, HOST, launch, TestFramework, volumeOf } from './framework.js';

test('after kill -9, updates are sent again, and tasks and volumes are back', async () => {
  const agent = await startAgent({ args: AGENT_ARGS });
  const volume = volumeOf('db', 'data');
  await agent.call('CREATE_VOLUMES', { volumes: [volume] });
  const [{ path }] = (await agent.call('GET_VOLUMES')).json.get_volumes.volumes;
  const before = await TestFramework.subscribe(agent, { role: 'db' });
  await before.offered();
  const resources = [...scalars({ cpus: 1, mem: 64 }), volume];
  await before.accept([
    launch(
      before.task('lasting', 'echo kept > data/file; exec sleep 600', { resources }),
      before.task('brief', 'exec sleep 600'),
    ),
  ]);
  await before.until('lasting', 'TASK_STARTING');
  const unacknowledged = await before.update('lasting');
  const pid = unacknowledged.container_status.executor_pid;
  const briefPid = (await before.until('brief', 'TASK_RUNNING')).container_status.executor_pid;

  await agent.stop('SIGKILL');
  process.kill(briefPid, 'SIGTERM');
  await eventually(() => !isAlive(briefPid));
  agent.args = [...AGENT_ARGS, '--offer_timeout=500ms'];
  await agent.start();
  expect((await before.post('REVIVE')).status).toBe(403);
  expect((await agent.request('/monitor/statistics')).json).toMatchObject([
    { framework_id: before.id.value, executor_id: 'lasting', statistics: { cpus_soft_limit: 1 } },
  ]);

  const after = await TestFramework.subscribe(agent, { role: 'db', id: before.id });
  expect(await after.until('lasting', 'TASK_RUNNING')).toEqual(unacknowledged);
  expect((await after.until('brief', 'TASK_FAILED')).message).toContain('SIGTERM');
  expect(amountsIn(await after.offered({ cpus: 3 }))).toEqual({ cpus: 3, mem: 960, disk: 90 });
  expect(isAlive(pid)).toBe(true);

  await after.call('KILL', { task_id: { value: 'lasting' } });
  await after.until('lasting', 'TASK_KILLED');
  expect(isAlive(pid)).toBe(false);
  expect(amountsIn(await after.offered())).toEqual(HOST);
  expect(readFileSync(`${path}/file`, 'utf8')).toBe('kept\n');
  expect(existsSync(`${agent.workDir}/terminations`), 'a task was taken for a standalone container').toBe(
    false,
  );
  // Nobody has answered these offers.
  expect(await after.next('RESCIND')).toHaveProperty('offer_id');
});
