import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Containerizer } from '../../lib/index.js';
import { startAgent } from '../support/agent.js';
import { containerizer, isAlive, parentPidOf, SLEEP, scratchDirectory, sh } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';

const THREE_LINES = 'echo one >&2; echo two >&2; echo three >/dev/stderr';
const read = (path) => readFileSync(path, 'utf8');
const awaiting = (file) => `until [ -e ${file} ]; do sleep 0.01; done`;

function setUp(options = {}) {
  const workDir = scratchDirectory();
  chmodSync(workDir, 0o755);
  const owner = containerizer({ workDir, ...options });
  const run = async (id, script, config = {}) =>
    (await owner.launch(id, { command: sh(script), ...config })).wait();
  return { workDir, owner, run, top: `${workDir}/sandboxes` };
}

describe('standard error', () => {
  test.for([undefined, 'nobody'])(
    'keeps every line when it is opened again, as user %s',
    async (user, context) => {
      if (user) need(context, 'root', 'nobody');
      const { run, top } = setUp();
      await run('job', `${THREE_LINES}; echo four >&2`, { user });
      expect(read(`${top}/job/stderr`)).toBe('one\ntwo\nthree\nfour\n');
    },
  );

  test('can be opened again by another user when it is a pipe', async (context) => {
    need(context, 'root', 'nobody');
    const job = await setUp().owner.launch('job', {
      command: sh(THREE_LINES),
      user: 'nobody',
      stdio: 'pipe',
    });
    expect((await job.stderr.setEncoding('utf8').toArray()).join('')).toBe('one\ntwo\nthree\n');
  });

  test('is whole when the termination is returned, and counts as written', async (context) => {
    need(context, 'tmp-on-disk');
    const { run, top } = setUp({ cgroup: false });
    const { usage } = await run('job', 'seq 1000000 >&2');
    const expected = execFileSync('seq', ['1000000'], { maxBuffer: 2 ** 24 });
    expect(readFileSync(`${top}/job/stderr`).equals(expected)).toBe(true);
    expect(usage.io.writeBytes).toBeGreaterThanOrEqual(expected.length);
    expect(usage.io.writeBytes).toBeLessThan(expected.length * 1.5);
  });

  test('loses no line, and does not end the job, while there is neither launcher nor owner', async () => {
    const { workDir, owner, top } = setUp();
    const script = `echo 1 >&2; ${awaiting('go')}; echo 2 >/dev/stderr; echo 3 >&2; : >went; ${awaiting('end')}; echo 4 >&2`;
    const first = new Containerizer({ workDir });
    const launcher = parentPidOf((await first.launch('job', { command: sh(script) })).pid);
    await first.close();
    process.kill(launcher, 'SIGKILL');
    await eventually(() => !isAlive(launcher));
    writeFileSync(`${top}/job/go`, '');
    await eventually(() => existsSync(`${top}/job/went`));
    await owner.recover();
    await eventually(() => read(`${top}/job/stderr`).includes('3'));
    writeFileSync(`${top}/job/end`, '');
    await owner.wait('job');
    expect(read(`${top}/job/stderr`)).toBe('1\n2\n3\n4\n');
  });
});

describe('an id that is launched again', () => {
  const earlierOf = (sandbox) =>
    readdirSync(`${sandbox}.earlier`)
      .sort()
      .map((time) => `${sandbox}.earlier/${time}`);

  test.for(['job', 'parent.job'])(
    'gets a fresh sandbox, and the old ones stay until it is removed: %s',
    async (id) => {
      const { owner, run, top } = setUp();
      if (id !== 'job') await owner.launch('parent', { command: SLEEP });
      const sandbox = `${top}/${id.replace('.', '/containers/')}`;
      for (const word of ['first', 'second', 'third']) await run(id, `echo ${word}; : >${word}`);
      expect(
        [...earlierOf(sandbox), sandbox].map((path) => [read(`${path}/stdout`), readdirSync(path).sort()]),
      ).toEqual([
        ['first\n', ['first', 'stderr', 'stdout']],
        ['second\n', ['second', 'stderr', 'stdout']],
        ['third\n', ['stderr', 'stdout', 'third']],
      ]);
      await owner.remove(id);
      expect(readdirSync(dirname(sandbox))).toEqual([]);
    },
  );

  test.for([
    ['named pipes', 'rm stdout stderr; mkfifo stdout stderr'],
    ['no logs', 'rm stdout stderr'],
    ['another mode', 'chmod 500 .'],
  ])('also when the last job left %s', async ([, script]) => {
    const { run, top } = setUp();
    await run('job', `: >old; ${script}`);
    await run('job', 'ls');
    expect(read(`${top}/job/stdout`)).toBe('stderr\nstdout\n');
    for (const path of earlierOf(`${top}/job`)) chmodSync(path, 0o700);
  });

  test('is as it was if that launch fails', async () => {
    const { owner, run, top } = setUp();
    await run('job', 'echo first');
    await expect(owner.launch('job', { command: ['no-such-program'] })).rejects.toThrow(/not found/);
    expect([readdirSync(top), read(`${top}/job/stdout`)]).toEqual([['job'], 'first\n']);
  });

  test('has its old sandboxes collected by the agent, while it runs', async () => {
    const agent = await startAgent({
      args: ['--gc_delay=100weeks', '--gc_disk_headroom=0', '--disk_watch_interval=10ms'],
    });
    const sandbox = `${agent.workDir}/sandboxes/job`;
    for (const command of ['echo old', 'echo recent'])
      await agent.launch('job', command).then(() => agent.wait('job'));
    await agent.launch('job', 'sleep 600');
    const [old, recent] = earlierOf(sandbox);
    utimesSync(old, 0, 0);
    await eventually(() => !existsSync(old));
    expect([read(`${recent}/stdout`), read(`${sandbox}/stdout`)]).toEqual(['recent\n', '']);
  });
});

test.for(['755', '1777'])(
  'a sandbox that was made ready with mode %s is used as it is, even after a launch that failed',
  async (mode) => {
    const { owner, run, top } = setUp();
    mkdirSync(`${top}/job`, { recursive: true });
    chmodSync(`${top}/job`, mode);
    writeFileSync(`${top}/job/input`, 'abc');
    await expect(owner.launch('job', { command: ['no-such-program'] })).rejects.toThrow(/not found/);
    expect([readdirSync(`${top}/job`), statSync(`${top}/job`).mode.toString(8)]).toEqual([
      ['input'],
      `4${mode.padStart(4, '0')}`,
    ]);
    await run('job', 'cat input');
    expect(read(`${top}/job/stdout`)).toBe('abc');
    await run('job', 'ls');
    expect(read(`${top}/job/stdout`)).toBe('stderr\nstdout\n');
  },
);

test("a named pipe that a parent puts in its child's sandbox holds up no launch", async () => {
  const { owner, run, top } = setUp();
  await owner.launch('a', {
    command: sh('mkdir -p containers/b; mkfifo containers/b/stdout; exec sleep 600'),
  });
  await eventually(() => existsSync(`${top}/a/containers/b/stdout`));
  await run('a.b', 'echo hello');
  expect(read(`${top}/a/containers/b/stdout`)).toBe('hello\n');
});

test('a sandbox is removed however long its paths are', async () => {
  const { owner, run, top } = setUp();
  const deepen = `mkdir next; mv $0 next; mv next $0`.replaceAll('$0', 'n'.repeat(200));
  const { exitCode } = await run(
    'job',
    `set -e; mkdir ${'n'.repeat(200)}; for i in $(seq 24); do ${deepen}; done`,
  );
  await owner.remove('job');
  expect([exitCode, readdirSync(top)]).toEqual([0, []]);
});

test("removing many files takes no memory for each, and none of libuv's threads", async () => {
  const workDir = scratchDirectory();
  // A child, so that the peak is of this alone. Hard links are the quickest files to make.
  const program = nodeProgram(`
    import { createHook } from 'node:async_hooks';
    import { linkSync } from 'node:fs';
    const owner = new isometer.Containerizer({ workDir: ${JSON.stringify(workDir)} });
    await (await owner.launch('job', { command: ['true'] })).wait();
    const sandbox = ${JSON.stringify(`${workDir}/sandboxes/job`)};
    for (let index = 0; index < 30_000; index++) linkSync(sandbox + '/stdout', sandbox + '/' + index);
    let requests = 0;
    createHook({ init: (_, type) => void (requests += type.startsWith('FSREQ')) }).enable();
    const before = process.resourceUsage().maxRSS;
    await owner.remove('job');
    console.log(JSON.stringify({ requests, grownKiB: process.resourceUsage().maxRSS - before }));
    await owner.close();`);
  const { stdout, stderr } = await startProcess(program).ended;
  expect([stderr, readdirSync(`${workDir}/sandboxes`)]).toEqual(['', []]);
  expect(JSON.parse(stdout).requests).toBeLessThan(20);
  expect(JSON.parse(stdout).grownKiB).toBeLessThan(4096);
});
