import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { startAgent } from '../../support/agent.js';
import { scratchDirectory } from '../../support/containers.js';
import { startProcess } from '../../support/node-process.js';
import { AGENT_ARGS } from './framework.js';

test('mesos-framework subscribes, runs a task and sees it finish', async () => {
  const agent = await startAgent({ args: AGENT_ARGS });
  // It speaks only TCP, and cannot authenticate.
  const relay = createServer((client) => pipeline(client, connect(agent.socket), client, () => {}));
  onTestFinished(() => void relay.close());
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const directory = scratchDirectory();
  const program = join(import.meta.dirname, 'mesos-framework.cjs');
  const args = [`${relay.address().port}`, directory, `${process.getuid()}`];
  const { code, stdout, stderr } = await startProcess([process.execPath, program, ...args], {
    cwd: directory,
  }).ended;

  expect({ code, stdout }, stderr).toEqual({
    code: 0,
    stdout: 'TASK_STARTING\nTASK_RUNNING\nTASK_FINISHED\n',
  });
  expect(readFileSync(`${directory}/proof`, 'utf8')).toBe('ran\n');
  expect((await agent.request('/metrics/snapshot')).json).toMatchObject({
    'master/tasks_finished': 1,
    'master/frameworks_active': 0,
    'master/frameworks_inactive': 0,
    'master/invalid_status_update_acknowledgements': 0,
  });
});
