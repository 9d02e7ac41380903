import { execFileSync } from 'node:child_process';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { hostname } from 'node:os';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { containerId, startAgent, TestAgent } from '../support/agent.js';
import { SLEEP, scratchDirectory } from '../support/containers.js';
import { need } from '../support/needs.js';

const LAUNCH = { container_id: containerId('job'), command: { value: 'true' } };
const basic = (text) => `Basic ${Buffer.from(text).toString('base64')}`;

describe('by default', () => {
  const agent = new TestAgent({ args: ['--allowed-hosts=Node1.example.org,*.fleet.example'] });
  beforeAll(() => {
    const umask = process.umask(0);
    agent.spawn();
    process.umask(umask);
    return agent.ready();
  });
  afterAll(() => agent.dispose());
  const statusWith = async (headers) => (await agent.request('/containers', { tcp: true, headers })).status;

  test("the socket is its owner's alone, whatever the umask", () => {
    expect(statSync(agent.socket).mode & 0o777).toBe(0o600);
  });

  test('TCP is bound to 127.0.0.1 alone', async () => {
    const port = agent.port.toString(16).toUpperCase().padStart(4, '0');
    const listening = readFileSync('/proc/net/tcp', 'utf8').matchAll(
      new RegExp(`: (\\w+):${port} \\S+ 0A`, 'g'),
    );
    expect([...listening].map(([, address]) => address)).toEqual(['0100007F']);
  });

  test('TCP is read-only, whatever credential is offered', async () => {
    await agent.launch('kept', SLEEP);
    const options = { tcp: true, headers: { Authorization: 'Bearer undefined' } };
    const refused = { status: 403, text: expect.stringContaining('read-only') };
    expect(await agent.call('LAUNCH_CONTAINER', LAUNCH, options)).toMatchObject(refused);
    for (const type of ['KILL_CONTAINER', 'REMOVE_CONTAINER']) {
      expect(await agent.call(type, { container_id: containerId('kept') }, options)).toMatchObject(refused);
    }
    expect((await agent.request('/containers', options)).json).toMatchObject([{ container_id: 'kept' }]);
  });

  test.for([{}, { 'Transfer-Encoding': 'chunked' }])(
    'only who may control can send a large body: %j',
    async (headers) => {
      const padded = { padding: ' '.repeat(17 * 1024) };
      expect((await agent.call('GET_CONTAINERS', padded, { headers })).status).toBe(200);
      expect(await agent.call('GET_CONTAINERS', padded, { headers, tcp: true })).toMatchObject({
        status: 403,
        text: expect.stringMatching(/too large.*read-only/),
      });
    },
  );

  test.for([
    ['localhost:5051', 200],
    ['[::1]:5051', 200],
    ['192.0.2.1', 200],
    [hostname(), 200],
    ['node1.example.org.:5051', 200],
    ['a.fleet.example', 200],
    ['notfleet.example', 403],
    ['rebound.example:5051', 403],
    ['localhost.rebound.example', 403],
    ['127.0.0.1.rebound.example', 403],
    [`${hostname()}.rebound.example`, 403],
  ])('Host: %s gets %i', async ([Host, status]) => {
    expect(await statusWith({ Host })).toBe(status);
  });

  test.for([
    [{ Origin: 'http://localhost:1', Host: 'localhost:1', 'Sec-Fetch-Site': 'same-origin' }, 200],
    [{ 'Sec-Fetch-Site': 'cross-site', 'Sec-Fetch-Dest': 'document' }, 200],
    [{ Origin: 'http://localhost:2', Host: 'localhost:1' }, 403],
    [{ Origin: 'null' }, 403],
    [{ 'Sec-Fetch-Site': 'cross-site', 'Sec-Fetch-Dest': 'script' }, 403],
    [{ 'Sec-Fetch-Site': 'same-site', 'Sec-Fetch-Dest': 'iframe' }, 403],
  ])("a browser's %j gets %i", async ([headers, status]) => {
    expect(await statusWith(headers)).toBe(status);
  });

  test('no reply lets another site read or embed it', async () => {
    const preflight = { tcp: true, method: 'OPTIONS', headers: { Origin: 'https://site.example' } };
    for (const { headers } of [await agent.request('/api/v1', preflight), await agent.request('/version')]) {
      expect(headers).toMatchObject({
        'x-content-type-options': 'nosniff',
        'cross-origin-resource-policy': 'same-origin',
        'x-frame-options': 'DENY',
      });
      expect(headers).not.toHaveProperty('access-control-allow-origin');
    }
  });
});

test('a credential allows control over TCP, and shows nowhere', async () => {
  const file = `${scratchDirectory()}/token`;
  writeFileSync(file, '\ufeffhunter2\r\n');
  const agent = await startAgent({
    args: ['--token-file', file, '--log-level=debug'],
    env: { ISOMETER_BASIC_AUTH: 'op:hunter3:é' },
  });
  const launchAs = (Authorization, more = {}, call = LAUNCH) =>
    agent.call('LAUNCH_CONTAINER', call, {
      tcp: true,
      headers: { ...(Authorization && { Authorization }), ...more },
    });

  for (const wrong of [
    undefined,
    'Bearer',
    'Bearer hunter',
    'Bearer hunter22',
    'Bearer op:hunter3:é',
    basic('hunter2'),
    basic('op:hunter3'),
  ]) {
    expect(await launchAs(wrong)).toMatchObject({
      status: 401,
      headers: { 'www-authenticate': 'Bearer realm="isometer", Basic realm="isometer"' },
    });
  }
  // A browser that has been given the password would send it for any page.
  expect((await launchAs(basic('op:hunter3:é'), { Origin: 'https://site.example' })).status).toBe(403);
  expect(await agent.wait('job')).toBeUndefined();

  for (const right of ['Bearer hunter2', 'bearer hunter2', basic('op:hunter3:é')]) {
    expect(
      (await launchAs(right, {}, { ...LAUNCH, command: { value: 'env; cat /proc/$PPID/environ' } })).status,
    ).toBe(200);
    await agent.wait('job');
  }
  expect((await agent.request('/containers', { tcp: true })).status).toBe(200);
  const seen = readFileSync(`${agent.workDir}/sandboxes/job/stdout`, 'utf8');
  expect(seen).toContain('PATH=');
  expect(seen + agent.output + readFileSync(`/proc/${agent.child.pid}/cmdline`)).not.toContain('hunter');
});

test('TLS, with reading closed too', async (context) => {
  need(context, 'program:openssl');
  const [cert, key] = ['cert', 'key'].map((name) => `${scratchDirectory()}/${name}.pem`);
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=agent -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'ignore' });
  const agent = await startAgent({
    args: ['--tls-cert', cert, '--tls-key', key, '--token=hunter2', '--authenticate-reads'],
  });
  const trusting = { tcp: true, ca: readFileSync(cert) };
  const headers = { Authorization: 'Bearer hunter2' };

  expect(agent.url).toMatch(/^https:/);
  expect((await agent.call('LAUNCH_CONTAINER', LAUNCH, { ...trusting, headers })).status).toBe(200);
  expect((await agent.request('/containers', trusting)).status).toBe(401);
  expect((await agent.request('/health', trusting)).status).toBe(200);
  expect((await agent.request('/containers')).status).toBe(200);
  await expect(fetch(`http://127.0.0.1:${agent.port}/health`)).rejects.toThrow();
  expect(agent.log).toContainEqual(expect.objectContaining({ level: 'warn', flag: '--token' }));
  expect(agent.output).not.toContain('hunter2');

  // A client that never shakes hands does not hold up a stop.
  connect(agent.port, '127.0.0.1').on('error', () => {});
  expect(await agent.stop()).toEqual({ code: 0, signal: null });
});
