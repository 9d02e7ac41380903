import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { containerId, startAgent } from '../support/agent.js';
import { cgroupsOwnedBy, sh } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { isometer } from '../support/node-process.js';
import { projectRoot } from '../support/programs.js';
import { AGENT_ARGS } from './scheduler/framework.js';

// It has only letters and digits, so that no encoding could hide it.
const SECRET = 'hunter2x7f3a';
const COMMAND = sh(`echo started; sleep 600; : ${SECRET}`, SECRET);

/** From the source, so that a new route is tried without a change here. */
function everyPath(): string[] {
  const directory = join(projectRoot, 'lib/agent');
  const files = readdirSync(directory, { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.endsWith('.ts'),
  );
  const source = files.map((name) => readFileSync(join(directory, name), 'utf8')).join('\n');
  return [...new Set(source.match(/(?<=(?:path: |route\()')\/[^']*/g))];
}

test('no route or call gives a command line to a client without the credential', async () => {
  const agent = await startAgent({ args: [...AGENT_ARGS, '--token', 'a-token-of-some-length'] });
  await agent.launch('standalone', COMMAND);
  await agent.launch('standalone.nested', COMMAND);
  await agent.launch('ended', `exit 3 ${SECRET}`);
  await agent.wait('ended');
  await agent.call('LAUNCH_CONTAINER', {
    container_id: containerId('failed'),
    command: { shell: false, value: '/no/such', arguments: ['such', SECRET] },
  });
  const task = isometer(['submit', '--work-dir', agent.workDir, '--', ...COMMAND]);
  const run = isometer(['run', '--', ...COMMAND]);
  await Promise.all([task.printed(/started/), run.printed(/started/)]);
  const expected = ['standalone', ...cgroupsOwnedBy(run.child.pid).map(() => `-${run.child.pid}-`)];
  const namesAll = (text: string) => expected.every((name) => text.includes(name));
  await eventually(async () => namesAll((await agent.request('/metrics', { tcp: true })).text));

  const replies = new Map<string, string>();
  for (const path of everyPath()) {
    let text = '';
    for await (const chunk of (await agent.open(path, { tcp: true })) as AsyncIterable<Buffer>) {
      text += chunk;
      if (path === '/samples' && namesAll(text)) break;
    }
    replies.set(path, text);
  }
  const [, calls] = /The calls are: (.*)\./.exec((await agent.call('GET_STATE')).text);
  for (const type of calls.split(', ')) {
    const asks = ['ended', 'failed'].map((id) =>
      agent.call(
        type,
        { container_id: containerId(id), show_nested: true, show_standalone: true },
        { tcp: true },
      ),
    );
    replies.set(type, (await Promise.all(asks)).map(({ text }) => text).join());
  }

  for (const name of ['/metrics', '/samples', '/containers', '/monitor/statistics', 'GET_CONTAINERS'])
    expect(replies.get(name), name).toContain('standalone');
  expect(replies.get('/state')).toContain('TASK_RUNNING');
  expect(replies.get('/slave(1)/state')).toContain('executors');
  expect(replies.get('/')).toContain('<html');
  expect([...replies].filter(([, text]) => text.includes(SECRET)).map(([name]) => name)).toEqual([]);
});
