import { expect, test } from 'vitest';
import { startAgent } from '../support/agent.js';

test('a termination stays readable across a restart', async () => {
  const agent = await startAgent();
  await agent.launch('job', 'exit 42');
  expect(await agent.wait('job')).toEqual({ exit_status: 10752 });
  await agent.restart();
  expect(await agent.wait('job')).toEqual({ exit_status: 10752 });
  expect((await agent.request('/health', { tcp: true })).status).toBe(200);
  expect(await agent.stop()).toEqual({ code: 0, signal: null });
});
