import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../lib/agent/config/load.js';
import { containerizerOptions } from '../../lib/agent/host.js';
import { createLogger } from '../../lib/agent/log.js';
import { scratchDirectory } from '../support/containers.js';
import { isRoot } from '../support/machine.js';
import { isometer } from '../support/node-process.js';

const fixture = (name) => readFileSync(join(import.meta.dirname, 'fixtures', name), 'utf8');
const load = async (flags = {}, env = {}) => (await loadConfiguration([], { flags, env })).config;

function saved(content, name = 'agent.yaml') {
  const path = join(scratchDirectory(), name);
  writeFileSync(path, content);
  return path;
}

const SAVED_AS = {
  typed: (text) => text,
  'with a BOM and CRLF': (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`,
  'pasted from a page': (text) => `// Our settings\n${text.replace('port: ', 'port:\u00a0')}`,
  'as UTF-16': (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  'as big-endian UTF-16': (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  'with hyphens and tabs': (text) => text.replaceAll('_', '-').replaceAll('  ', '\t'),
};

for (const name of ['agent-v1.yaml', 'agent-v1.json']) {
  test.for(Object.keys(SAVED_AS))(`reads ${name}, %s`, async (form) => {
    expect(await load({ config: saved(SAVED_AS[form](fixture(name)), name) })).toMatchObject({
      workDir: '/var/lib/jobs',
      socket: '/var/lib/jobs/agent.sock',
      port: 5052,
      resources: 'cpus:4;mem:2048',
      isolation: ['cgroups/cpu', 'cgroups/mem'],
      perfInterval: 30_000,
      cgroupsEnableCfs: true,
    });
  });
}

test('a flag beats a variable, which beats the file, which beats the default', async () => {
  const env = {
    ISOMETER_CONFIG: saved('port: 1\nmax_streams: 1\ngc_delay: 1s\nip:\n'),
    ISOMETER_PORT: '2',
    ISOMETER_MAX_STREAMS: '2',
    ISOMETER_GC_DELAY: '',
    ISOMETER_CGROUPS_ROOT: 'mesos',
  };
  expect(await load({ port: '3' }, env)).toMatchObject({
    port: 3,
    maxStreams: 2,
    gcDelay: 1000,
    ip: '127.0.0.1',
    cgroupRoot: 'mesos',
  });
});

test("a file's paths are relative to it, and its scalars stay as they were typed", async () => {
  const config = saved('work_dir: state\ntoken: 007\n');
  const loaded = await loadConfiguration([], { flags: { config }, env: {} });
  expect(loaded.config.workDir).toBe(join(config, '../state'));
  expect(() => loaded.credentials.verify('Bearer 7')).toThrow('wrong');
  loaded.credentials.verify('Bearer 007');
  expect(JSON.stringify(loaded.config)).not.toContain('007"');
});

test("a file can give resources in Mesos's JSON form", async () => {
  const config = saved(
    '{"resources": [{"name": "gpus", "type": "SCALAR", "scalar": {"value": 2}}], "nvidia_gpu_devices": [0, 3]}',
  );
  expect(containerizerOptions(await load({ config })).gpu).toEqual({ count: 2, devices: [0, 3] });
});

test.for([
  ['perf_event: cycles', 'there is no option "perf_event". Did you mean "perf_events"?'],
  ['work_dir: /a\nworkDir: /b', 'work_dir is given twice'],
  ['port: 70000', 'port: "70000" is not a whole number from 0 to 65535'],
  ['perf_interval: 5', 'perf_interval: "5" is not a duration'],
  ['cgroup: maybe', 'neither true nor false'],
  ['ip: example.org', 'is not an IP address'],
  ['- port', 'must map options to values'],
  ['version: 2', 'reads version 1'],
  ['port: 1\ntoken: "hunter2', 'agent.yaml:2: this is not valid YAML or JSON'],
  ['token: *hunter2', 'agent.yaml: this is not valid YAML or JSON'],
  ['token: hunter2 x', 'one word'],
  ['basic_auth: hunter2', 'user:password'],
  ['token: hunter2\ntoken_file: t', 'both set'],
  ['token_file: missing', 'token_file: cannot read'],
  ['authenticate_http_readonly: true', 'needs a credential'],
  [`socket: /${'x'.repeat(107)}`, 'longer than the 107 bytes'],
])('refuses %j', async ([content, fault]) => {
  const { message } = await load({ config: saved(content) }).catch((error) => error);
  expect(message).toContain(fault);
  expect(message).not.toContain('hunter2');
});

test('with nothing set, it is on loopback with a work directory for its user', async () => {
  const HOME = scratchDirectory();
  const workDir = isRoot ? '/var/lib/isometer' : `${HOME}/.local/state/isometer`;
  expect(await load({}, { HOME })).toMatchObject({
    ip: '127.0.0.1',
    port: 5051,
    workDir,
    socket: `${workDir}/agent.sock`,
  });
});

test('a work directory that is too long for a socket gets a short one of its own', async () => {
  const [first, second] = await Promise.all(
    ['a', 'b'].map((name) => load({ workDir: `/${name.repeat(100)}` })),
  );
  expect(first.socket.length).toBeLessThan(108);
  expect(first.socket).not.toBe(second.socket);
});

test("takes Mesos's usual list of isolators", async () => {
  const config = await load({ isolation: 'filesystem/linux,cgroups/devices,cgroups/cpu,gpu/nvidia' });
  expect(containerizerOptions(config).isolation).toEqual(['cgroups/cpu', 'gpu/nvidia']);
});

test.for([
  [['--work_dirr', 'x'], 'Did you mean --work-dir?'],
  [['--isolation=cgroups/memm'], 'Did you mean "cgroups/mem"?'],
  [['--perf_events=task-clock', '--perf_duration=2mins'], 'is longer than perf interval'],
  [['--resources=gpus:1'], 'must agree'],
])('does not start with %j', async ([args, fault]) => {
  const { code, stderr } = await isometer(['agent', '--port=0', '--work_dir', scratchDirectory(), ...args])
    .ended;
  expect(stderr).toContain(fault);
  expect(code).toBe(125);
});

test('the log is one line of JSON an entry, with nothing that a terminal acts on', () => {
  const lines = [];
  const log = createLogger('warn', (line) => lines.push(line));
  const id = 'é\n\x1b[2J\x9b\u202e';
  log.info('hidden');
  log.warn('shown', { id });
  expect(lines).toHaveLength(1);
  expect(lines[0]).toMatch(/^[ -~é]+\n$/);
  expect(JSON.parse(lines[0])).toEqual({
    time: expect.stringMatching(/^\d{4}-.*Z$/),
    level: 'warn',
    message: 'shown',
    id,
  });
});
