// An agent in this process, with a feature of the test's own: what features can rely on, and the limits on clients.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { startAgent } from '../../lib/agent/agent.js';
import { loadConfiguration } from '../../lib/agent/config/load.js';
import { integer } from '../../lib/agent/config/option.js';
import { send } from '../../lib/agent/http/exchange.js';
import { createLogger } from '../../lib/agent/log.js';
import { containerId, TestAgent } from '../support/agent.js';
import { MiB, SLEEP } from '../support/containers.js';
import { eventually } from '../support/machine.js';

async function serve(start, flags = {}) {
  const client = new TestAgent();
  const features = [{ name: 'trial', options: { trialSize: { ...integer(0, 9), description: '' } }, start }];
  const sources = {
    flags: { workDir: client.workDir, port: '0', ...flags },
    env: { ISOMETER_TRIAL_SIZE: '7' },
  };
  const log = createLogger('info', (line) => {
    client.output += line;
  });
  client.socket = `${client.workDir}/agent.sock`;
  const started = startAgent(await loadConfiguration(features, sources), features, log);
  onTestFinished(async () => {
    await (await started).close();
    await client.dispose();
  });
  const ready = started.then(({ address }) => Object.assign(client, { port: address.port, url: 'http:' }));
  return { client, ready };
}

async function serveStreams(flags) {
  const streams = [];
  const { ready } = await serve((context) => {
    const handle = (exchange) => void streams.push(context.openStream(exchange, {}));
    return {
      routes: [
        { method: 'GET', path: '/watch', access: 'read', stream: true, handle },
        { method: 'GET', path: '/drive', access: 'control', stream: true, handle },
        {
          method: 'GET',
          path: '/large',
          access: 'read',
          handle: ({ response }) => send(response, 200, Buffer.alloc(16 * MiB)),
        },
      ],
    };
  }, flags);
  return { agent: await ready, streams };
}

function rawClient(agent, request) {
  const socket = connect(agent.socket).on('error', () => {});
  onTestFinished(() => void socket.destroy());
  socket.write(request);
  return socket;
}

const getOf = (path) => `GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`;
const drops = (agent) =>
  agent.log.filter(({ message }) => message.startsWith('dropped')).map(({ path }) => path);

test('every request gets 503 until recovery is over and the features have started', async () => {
  let release = null;
  const { client, ready } = await serve(() => new Promise((resolve) => (release = resolve)));
  await eventually(() => release);
  expect((await client.request('/health')).status).toBe(503);
  expect((await client.call('GET_CONTAINERS')).status).toBe(503);
  release({});
  await ready;
  expect((await client.request('/health')).status).toBe(200);
});

test("a feature's options, calls and keys are served, and its containers are labelled and left to it", async () => {
  let containerizer = null;
  const { ready } = await serve(
    (context, { trialSize }) => {
      containerizer = context.containerizer;
      return {
        calls: {
          GET_SIZE: {
            access: 'control',
            handle: async ({ plus }) => ({ result: { size: trialSize + plus } }),
          },
        },
        snapshot: () => ({ 'slave/disk_used': 5, 'trial/unknown': Number.NaN }),
        ownerOf: (id) =>
          id === 'task' ? { frameworkId: 'f1', executorId: 't1', executorName: 'web' } : undefined,
      };
    },
    { gcDelay: '0', diskWatchInterval: '10ms' },
  );
  const agent = await ready;
  expect((await agent.call('GET_SIZE', { plus: 1 })).json).toEqual({
    type: 'GET_SIZE',
    get_size: { size: 8 },
  });
  expect((await agent.call('GET_SIZE', {}, { tcp: true })).status).toBe(403);

  await containerizer.launch('task', { command: SLEEP });
  const get = async (path) => (await agent.request(path)).json;
  expect(await get('/metrics/snapshot')).toMatchObject({
    'slave/disk_used': 5,
    'slave/frameworks_active': 1,
  });
  expect(await get('/metrics/snapshot')).not.toHaveProperty('trial/unknown');
  expect(await get('/monitor/statistics')).toMatchObject([
    { framework_id: 'f1', executor_id: 't1', executor_name: 'web', source: 't1' },
  ]);
  expect((await get('/slave(1)/state')).frameworks).toMatchObject([
    { id: 'f1', executors: [{ id: 't1', container: 'task' }] },
  ]);
  expect((await agent.call('GET_CONTAINERS')).json.get_containers.containers).toMatchObject([
    { framework_id: { value: 'f1' }, executor_id: { value: 't1' } },
  ]);

  await agent.kill('task');
  expect(await agent.wait('task')).toEqual({ exit_status: 9 });
  expect((await agent.call('REMOVE_CONTAINER', { container_id: containerId('task') })).status).toBe(500);
  await agent.launch('standalone', 'true');
  await eventually(() => !existsSync(`${agent.workDir}/sandboxes/standalone`));
  expect(existsSync(`${agent.workDir}/sandboxes/task`)).toBe(true);
  expect((await containerizer.wait('task')).signal).toBe('SIGKILL');
});

test('streams are limited, those that read apart from those that control', async () => {
  const { agent, streams } = await serveStreams({ maxStreams: '1' });
  const first = await agent.open('/watch');
  expect(await agent.request('/watch')).toMatchObject({
    status: 429,
    text: expect.stringContaining('--max-streams'),
  });
  const driver = await agent.open('/drive');
  streams[1].write('last');
  streams[1].end();
  expect(await text(driver)).toBe('last');
  first.destroy();
  await streams[0].closed;
  expect(streams[0].write('late')).toBe(false);
  expect((await agent.open('/watch')).destroy().statusCode).toBe(200);
});

test('a stream that is not read is dropped after a megabyte, and one that is read carries on', async () => {
  const { agent, streams } = await serveStreams();
  rawClient(agent, getOf('/watch'));
  await eventually(() => streams[0]);
  let received = 0;
  const reader = (await agent.open('/watch')).on('data', ({ length }) => (received += length));
  const chunk = Buffer.alloc(MiB / 8);
  let accepted = 0;
  for (let round = 1; round <= 32; round++) {
    if (streams[0].write(chunk)) accepted += chunk.length;
    streams[1].write(chunk);
    while (received < round * chunk.length) await once(reader, 'data');
  }
  expect(accepted).toBeLessThan(2 * MiB);
  expect(drops(agent)).toEqual(['/watch']);
  reader.destroy();
});

test('a client that stalls, reading or sending, is dropped after the timeout; a quiet stream or wait is not', async () => {
  const { agent, streams } = await serveStreams({ clientTimeout: '300ms' });
  await agent.launch('job', SLEEP);
  const waiting = agent.wait('job');
  rawClient(agent, getOf('/watch'));
  await eventually(() => streams[0]);
  streams[0].write(Buffer.alloc(0.9 * MiB));
  const quiet = await agent.open('/watch');
  rawClient(agent, getOf('/large'));
  const partial = [
    'GET /health HTTP/1.1\r\n',
    'POST /api/v1 HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{',
  ];
  for (const reply of await Promise.all(partial.map((request) => text(rawClient(agent, request)))))
    expect(reply).toMatch(/^HTTP\/1.1 408/);
  await eventually(() => drops(agent).length === 2);
  await sleep(100);
  expect(drops(agent).sort()).toEqual(['/large', '/watch']);
  expect(streams[1].write('still here')).toBe(true);
  quiet.destroy();
  await agent.kill('job');
  expect(await waiting).toEqual({ exit_status: 9 });
});

test('a body that is announced as too large is refused before it is sent', async () => {
  const { agent } = await serveStreams({ maxBodySize: '1K' });
  const announce = async (length) => {
    const head = `POST /api/v1 HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nExpect: 100-continue\r\nContent-Length: ${length}\r\n\r\n`;
    return `${await once(rawClient(agent, head), 'data')}`;
  };
  expect(await announce(1025)).toMatch(/^HTTP\/1.1 413/);
  expect(await announce(1024)).toMatch(/^HTTP\/1.1 100/);
});

test('a client that reads only once it has sent a huge body still gets its refusal', async () => {
  const { agent } = await serveStreams();
  const head = `POST /api/v1 HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: ${8 * MiB}\r\n\r\n`;
  const socket = rawClient(agent, head);
  expect(await new Promise((resolve) => socket.write(Buffer.alloc(8 * MiB), resolve))).toBeFalsy();
  expect(await text(socket)).toMatch(/^HTTP\/1.1 413/);
});

test('TCP that is full leaves the socket free, and requests cannot be piled on one connection', async () => {
  const { agent } = await serveStreams({ maxConnections: '2' });
  const held = [await agent.open('/watch', { tcp: true }), await agent.open('/watch', { tcp: true })];
  expect(await agent.request('/health', { tcp: true })).toMatchObject({
    status: 429,
    text: expect.stringContaining('--max-connections'),
  });
  expect((await agent.request('/health')).status).toBe(200);
  for (const response of held) response.destroy();
  await once(rawClient(agent, getOf('/containers').repeat(100)).resume(), 'close');
});
