import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  closeSync,
  constants,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  realpathSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { hostname } from 'node:os';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { claimOf } from '../../lib/cli/submit/claim.js';
import { Resources } from '../../lib/index.js';
import { AGENT_ARGS, hasCgroups } from '../agent/scheduler/framework.js';
import { startAgent, TestAgent } from '../support/agent.js';
import { isAlive, MiB, scratchDirectory, sh } from '../support/containers.js';
import { eventually, isRoot } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { scratchFifo } from '../support/recordings.js';

const agent = new TestAgent({ args: AGENT_ARGS });
const env = { ...process.env, ISOMETER_WORK_DIR: agent.workDir };
const cli = (args: string[], options = {}) => isometer(args, { env, ...options });
const submit = (flags: string[], command: string[], options = {}) =>
  cli(['submit', ...flags, '--', ...command], options);
const frameworks = async () => (await agent.request('/state')).json.frameworks;
const SLEEPER = sh('echo $$; exec sleep 600');

async function started(submitted) {
  return Number((await submitted.printed(/^(\d+)\n/))[1]);
}

beforeAll(() => agent.start());
afterAll(() => agent.dispose());

test('the command gets our directory and environment, and we get its output, summary and status', async () => {
  const cwd = realpathSync(scratchDirectory());
  const script =
    'echo "$(pwd -P) $GREETING $0"; echo one >/dev/stderr; echo two >/dev/stderr; head -c 3000000 /dev/zero; exit 3';
  const before = Date.now();
  const options = { cwd, env: { ...env, GREETING: 'héllo' } };
  const { code, stdout, stderr } = await submit(
    ['--json', 'result.json', '--memory', '64M'],
    sh(script, 'a b'),
    options,
  ).ended;
  expect(code).toBe(3);
  expect(stdout === `${cwd} héllo a b\n${'\0'.repeat(3e6)}`, stdout.slice(0, 100)).toBe(true);
  expect(stderr).toMatch(/one\ntwo\n\nsh -c .*: exit 3\n\n {2}wall time .*\n {2}cpu time /);
  const result = JSON.parse(readFileSync(`${cwd}/result.json`, 'utf8'));
  expect(result).toMatchObject({
    schemaVersion: 1,
    command: sh(script, 'a b'),
    host: hostname(),
    exitCode: 3,
    limitation: null,
  });
  expect(Date.parse(result.startedAt)).toSatisfy((ms: number) => ms >= before && ms <= Date.now());
  expect(result.limits).toEqual(hasCgroups ? { memoryBytes: 64 * MiB } : {});
  expect(result.warnings).toHaveLength(hasCgroups ? 0 : 1);
  expect(readdirSync(agent.workDir).filter((name) => name.includes('output'))).toEqual([]);
});

test.for([
  [127, 'command not found', [], ['no-such-program']],
  [124, 'Wall time limit exceeded', ['--timeout', '50ms'], ['sleep', '600']],
  [125, 'can have at most 4 of this host', ['--cpus', '5'], ['true']],
  [125, 'must be an unsigned integer', ['--gpus', '0.5'], ['true']],
  [125, 'there is no volume "data"', ['--volume', 'data'], ['true']],
  [125, 'no agent answers', ['--socket', `${agent.workDir}/none.sock`], ['true']],
])('it exits with %i and says "%s"', async ([code, reason, flags, command]) => {
  expect(await submit(flags, command).ended).toMatchObject({ code, stderr: expect.stringContaining(reason) });
});

test('an agent with no cgroups says so at its start, runs a plain command, and refuses a limit', async () => {
  const plain = new TestAgent({ args: ['--no-cgroup'] });
  onTestFinished(() => plain.dispose());
  await plain.start();
  const fix = expect.stringContaining('--isolation) to posix/cpu,posix/mem');
  expect(plain.log).toContainEqual(expect.objectContaining({ level: 'warn', warning: fix }));
  const options = { env: { ...env, ISOMETER_WORK_DIR: plain.workDir } };
  const ended = [[], ['--cpus', '0.5'], ['--memory', '64M']].map(
    (flags) => submit(['-q', ...flags], ['echo', 'ran'], options).ended,
  );
  const refused = { code: 125, stdout: '', stderr: fix };
  expect(await Promise.all(ended)).toMatchObject([{ code: 0, stdout: 'ran\n' }, refused, refused]);
  expect((await plain.request('/metrics/snapshot')).json['master/messages_launch_tasks']).toBe(1);
});

test('a read-only volume is refused before the wait, where the agent cannot enforce it', () => {
  const total = Resources.from('disk(db):1').asVolume({ id: 'v', containerPath: 'v' }).plus('cpus:1');
  const host = { total, limits: { read_only: { enforced: false, obstacle: 'no mounts' } } };
  expect(claimOf({ volume: ['v'] }, Resources.none, host).role).toBe('db');
  expect(() => claimOf({ volume: ['v:ro'] }, Resources.none, host)).toThrow('cannot enforce :ro: no mounts');
});

test('a reader that has had enough ends the command, as in a shell', async () => {
  const pipeline = sh('("$@" submit -q yes; echo $? >&2) | head -n 1', 'sh', ...CLI);
  expect(await startProcess(pipeline, { env }).ended).toMatchObject({
    stdout: 'y\n',
    stderr: expect.stringMatching(/141\n$/),
  });
});

test('output that cannot be written is a failure', async () => {
  const { code, stderr } = await startProcess(sh('"$@" submit -q echo lost > /dev/full', 'sh', ...CLI), {
    env,
  }).ended;
  expect({ code, stderr }).toEqual({ code: 125, stderr: expect.stringContaining('ENOSPC') });
});

test('a signal ends it while its terminal or pipe takes nothing', async () => {
  const fifo = scratchFifo();
  const reader = openSync(fifo, constants.O_RDONLY | constants.O_NONBLOCK);
  onTestFinished(() => closeSync(reader));
  const command = sh('head -c 100000 /dev/zero; echo $$ >&2; exec sleep 600');
  const redirected = ['sh', '-c', 'exec "$@" >"$0"', fifo, ...CLI, 'submit', '--', ...command];
  const { child, ended } = startProcess(redirected, { env });
  await new Promise((resolve) => child.stderr.on('data', (line) => /^\d+$/m.test(line) && resolve(line)));
  child.kill('SIGTERM');
  expect(await ended).toMatchObject({ code: 125, stderr: expect.stringContaining('was not being read') });
});

test('commands wait their turn, in order, and signals end them', async () => {
  const order = `${scratchDirectory()}/order`;
  await eventually(async () => (await frameworks()).length === 0);
  const holder = submit(['--cpus', '3'], SLEEPER);
  const pid = await started(holder);
  const waiting = [];
  for (const name of ['first', 'leaves', 'second', 'third']) {
    waiting.push(submit(['--cpus', '4'], sh(`echo ${name} >> ${order}`)));
    await eventually(async () => (await frameworks()).length === 1 + waiting.length);
    // Each round of offers makes the broker favour later arrivals more.
    if (name === 'first') expect((await submit(['-q'], ['true']).ended).code).toBe(0);
  }
  await eventually(() => waiting[0].output.stderr.includes('isometer: waiting for cpus:4 in role *\n'));
  waiting[1].child.kill('SIGTSTP');
  await eventually(async () => (await frameworks()).length === waiting.length);
  await eventually(async () => {
    const { child, ended } = waiting[1];
    if (child.exitCode !== null || child.signalCode) expect.fail(`it ended: ${JSON.stringify(await ended)}`);
    return /\) T /.test(readFileSync(`/proc/${child.pid}/stat`, 'latin1'));
  });
  waiting[1].child.kill('SIGCONT');
  await eventually(async () => (await frameworks()).length === 1 + waiting.length);
  waiting[1].child.kill('SIGTERM');
  expect((await waiting[1].ended).code).toBe(143);
  expect(existsSync(order)).toBe(false);

  holder.child.kill('SIGINT');
  expect(await holder.ended).toMatchObject({ code: 130, stderr: expect.stringContaining('wall time') });
  expect(isAlive(pid)).toBe(false);
  const [first] = await Promise.all(waiting.map(({ ended }) => ended));
  expect(first).toMatchObject({ code: 0, stderr: expect.stringMatching(/starting after [\d.]+ s/) });
  expect(readFileSync(order, 'utf8')).toBe('first\nsecond\nthird\n');
});

test('while the agent cannot write its state, a command says so and waits', async (context) => {
  need(context, 'program:prlimit');
  const limitFiles = (size) => execFileSync('prlimit', [`--pid=${agent.child.pid}`, `--fsize=${size}:`]);
  onTestFinished(() => void limitFiles('unlimited'));
  limitFiles(1);
  const submitted = submit([], ['echo', 'ran']);
  await eventually(() => /EFBIG.*; waiting/.test(submitted.output.stderr));
  limitFiles('unlimited');
  expect(await submitted.ended).toMatchObject({ code: 0, stdout: 'ran\n' });
});

test('a launch that the agent could not store at first runs once', async (context) => {
  need(context, 'program:prlimit');
  const own = await startAgent({ args: AGENT_ARGS });
  const limitFiles = (size) => execFileSync('prlimit', [`--pid=${own.child.pid}`, `--fsize=${size}:`]);
  // Room for the framework's record, and not for its task's.
  limitFiles(700);
  const runs = `${scratchDirectory()}/runs`;
  const submitted = submit(['--socket', own.socket], sh(`echo ran >> ${runs}`));
  await eventually(async () => (await own.request('/state')).json.frameworks[0]?.tasks.length);
  await eventually(() => own.log.some(({ status, error }) => status === 503 && /EFBIG/.test(error)));
  limitFiles('unlimited');
  expect((await submitted.ended).code).toBe(0);
  expect(readFileSync(runs, 'utf8')).toBe('ran\n');
});

/** Stands between a command and the agent. `answer` is given each request's text, and is true if it has dealt with it. */
async function proxy(answer): Promise<string> {
  const path = `${scratchDirectory()}/proxy.sock`;
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const { url, method, headers } = request;
    const forward = () => agent.open(url, { method, headers, body: body || undefined });
    if (await answer({ body, response, forward })) return;
    const reply = await forward();
    response.writeHead(reply.statusCode, reply.headers).on('close', () => reply.destroy());
    reply.pipe(response);
  });
  await once(server.listen(path), 'listening');
  onTestFinished(() => void server.close());
  return path;
}

test.for([[['submit', '--', 'true']], [['volume', 'list']]])(
  '%j waits for an agent that is recovering',
  async ([args]) => {
    let refusals = 2;
    const socket = await proxy(
      ({ response }) => refusals-- > 0 && response.writeHead(503).end('Recovering.'),
    );
    const { code, stderr } = await cli(args, { env: { ...env, ISOMETER_SOCKET: socket } }).ended;
    expect([code, stderr.match(/waiting, since .*Recovering/g)?.length]).toEqual([0, 1]);
  },
);

test('a change of a volume whose answer is lost is said to have an unknown outcome', async () => {
  const socket = await proxy(async ({ body, response, forward }) => {
    if (!/(CREATE|DESTROY)_VOLUMES/.test(body)) return false;
    await forward();
    return response.destroy();
  });
  const volumeIds = async () =>
    (await agent.call('GET_VOLUMES')).json.get_volumes.volumes?.map(({ id }) => id);
  expect(await cli(['volume', 'create', 'lost', '--size', '1M', '--socket', socket]).ended).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('not known whether volume "lost" was created'),
  });
  expect(await volumeIds()).toEqual(['lost']);
  expect((await cli(['volume', 'destroy', 'lost', '--socket', socket]).ended).stderr).toContain(
    'not known whether volume "lost" was destroyed',
  );
  expect(await volumeIds()).toBeUndefined();
});

test('a killed submit leaves no task', async () => {
  const stale = `${agent.socket}.output-stale`;
  mkdirSync(stale);
  utimesSync(stale, 0, 0);
  const submitted = submit([], SLEEPER);
  const pid = await started(submitted);
  submitted.child.kill('SIGKILL');
  await eventually(async () => !isAlive(pid) && (await frameworks()).length === 0);
  expect(readdirSync(agent.workDir).filter((name) => name.includes('output'))).toEqual([]);
});

test('a running and a waiting command survive a restart, and partial figures are withheld', async () => {
  const directory = scratchDirectory();
  const until = (name: string) => `until [ -e ${directory}/${name} ]; do sleep 0.02; done`;
  const script = `echo $$; ${until('down')}; echo alone; ${until('up')}; exit 7`;
  const running = submit(['--cpus', '4', '--json', `${directory}/result`], sh(script));
  await started(running);
  const waiting = submit([], ['echo', 'next']);
  await eventually(async () => (await frameworks()).length === 2);

  await agent.stop('SIGKILL');
  writeFileSync(`${directory}/down`, '');
  await running.printed(/alone/);
  await agent.start();
  writeFileSync(`${directory}/up`, '');
  expect(await running.ended).toMatchObject({ code: 7, stderr: expect.stringContaining('lost the agent') });
  expect(await waiting.ended).toMatchObject({ code: 0, stdout: 'next\n' });
  const { perf, memory, unavailable, wallSeconds } = JSON.parse(readFileSync(`${directory}/result`, 'utf8'));
  expect([perf, memory?.peakRssBytes]).toEqual([{}, undefined]);
  expect(Object.values(unavailable)).toContain('the agent restarted while it ran');
  expect(wallSeconds).toBeGreaterThan(0.02);
});

describe('isometer volume', () => {
  const volume = (...args: string[]) => cli(['volume', ...args]).ended;
  const freeDisk = async () => (await agent.request('/state')).json.slaves[0].unreserved_resources.disk;

  test('reserves disk for a volume that tasks share, and gives it back', async () => {
    const created = await volume('create', 'data', '--size', '30M', '--role', 'db', '--shared');
    const path = `${realpathSync(agent.workDir)}/volumes/roles/db/data`;
    expect(created).toMatchObject({ code: 0, stdout: `${path}\n` });
    expect(await freeDisk()).toBe(70);

    const writer = submit(
      ['--volume', 'data'],
      sh('set -u; echo kept > $MESOS_SANDBOX/data/file; echo $$; exec sleep 600'),
    );
    await started(writer);
    const reader = submit(
      ['--volume', `data:in/put${isRoot && hasCgroups ? ':ro' : ''}`, '--in-sandbox'],
      sh('cat in/put/file; touch in/put/new'),
    );
    const [table, json, refused] = await Promise.all([
      volume('list'),
      volume('list', '--json', '-'),
      volume('destroy', 'data'),
    ]);
    expect(await reader.ended).toMatchObject({ code: isRoot && hasCgroups ? 1 : 0, stdout: 'kept\n' });
    expect(table.stdout).toMatch(
      /^ID {4}ROLE {2}SIZE {6}SHARED {2}TASKS {2}DIRECTORY\ndata {2}db {4}30.0 MiB {2}yes {5}[12] {6}\//,
    );
    expect(JSON.parse(json.stdout).volumes).toMatchObject([
      { id: 'data', role: 'db', sizeBytes: 30 * MiB, shared: true, path },
    ]);
    expect(refused).toMatchObject({ code: 125, stderr: expect.stringContaining('is in use') });

    writer.child.kill('SIGTERM');
    await writer.ended;
    expect((await volume('destroy', 'data')).code).toBe(0);
    expect([existsSync(path), await freeDisk()]).toEqual([false, 100]);
  });

  test('ends the wait of a command whose volume it destroys', async () => {
    const holder = submit(['--cpus', '4'], SLEEPER);
    await Promise.all([started(holder), volume('create', 'brief', '--size', '1M')]);
    const waiting = submit(['--volume', 'brief'], ['true']);
    await eventually(async () => (await frameworks()).some(({ roles }) => roles[0] === 'default'));
    await volume('destroy', 'brief');
    expect(await waiting.ended).toMatchObject({
      code: 125,
      stderr: expect.stringContaining('was destroyed'),
    });
    holder.child.kill('SIGTERM');
    await holder.ended;
  });

  test.for([
    ['Ask for less', ['create', 'v', '--size', '1G']],
    ['Give a unit', ['create', 'v', '--size', '10']],
    ['leaves the sandbox', ['create', 'v', '--size', '1M', '--path', '../v']],
  ])('refuses with "%s"', async ([reason, args]) => {
    expect(await volume(...args)).toMatchObject({ code: 125, stderr: expect.stringContaining(reason) });
    expect(await freeDisk()).toBe(100);
  });
});
