import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { Agent } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { startAgent } from '../support/agent.js';
import { need } from '../support/needs.js';

test('an agent with no free descriptor leaves out what it cannot read, and serves the rest', async (context) => {
  need(context, 'program:prlimit');
  const agent = await startAgent({ args: ['--watch-cgroups', 'none'] });
  const connection = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => connection.destroy());
  const get = (path) => agent.request(path, { agent: connection });
  await get('/health');
  execFileSync('prlimit', ['--pid', `${agent.child.pid}`, '--nofile=3:']);

  const { json } = await get('/metrics/snapshot');
  expect(json).toMatchObject({ 'slave/registered': 1 });
  expect(json).not.toHaveProperty(['system/mem_free_bytes']);
  expect(
    Object.entries(json).filter(([key, value]) => /^system\/(mem|cpus)/.test(key) && value === 0),
  ).toEqual([]);
  const { text } = await get('/metrics');
  expect(text).toMatch(/^process_cpu_seconds_total \d/m);
  expect(text).not.toMatch(/^process_resident_memory_bytes/m);

  const body = { type: 'SUBSCRIBE', subscribe: { framework_info: { user: '', name: 'late' } } };
  const events = await agent.open('/api/v1/scheduler', { agent: connection, body });
  expect(`${(await once(events, 'data'))[0]}`).toContain('SUBSCRIBED');
});
