import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  closeSync,
  createReadStream,
  mkdirSync,
  openSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from 'node:fs';
import { PassThrough, Readable, Writable } from 'node:stream';
import { Worker } from 'node:worker_threads';
import { describe, expect, test } from 'vitest';
import { run } from '../../lib/index.js';
import {
  cgroupsOwnedBy,
  childrenOf,
  firstLine,
  isAlive,
  needCgroups,
  parentPidOf,
  SLEEP,
  scratchDirectory,
  sh,
} from '../support/containers.js';
import { countDescriptors, eventually, isRoot } from '../support/machine.js';
import { need } from '../support/needs.js';
import { LIBRARY, nodeProgram, startProcess } from '../support/node-process.js';

const capture = (command, options = {}) => run(command, { stdio: 'pipe', ...options });

describe('how a command ends', () => {
  test.for([
    ['exit 3', 3, null],
    ['kill -ABRT $$', null, 'SIGABRT'],
    ['kill -36 $$', null, 'SIGRTMIN+2'],
    ['kill -KILL $$', null, 'SIGKILL'],
  ])('%s', async ([script, exitCode, signal]) => {
    expect(await run(sh(script))).toMatchObject({ exitCode, signal, limitation: null, command: sh(script) });
  });

  test('one that cannot start is an error with its cause', async () => {
    const cwd = scratchDirectory();
    writeFileSync(`${cwd}/plain`, 'text');
    await expect(run(['no-such-program'])).rejects.toMatchObject({ code: 'COMMAND_NOT_FOUND' });
    await expect(run(['./plain'], { cwd })).rejects.toMatchObject({ code: 'COMMAND_NOT_EXECUTABLE' });
    await expect(run(['true'], { cwd: `${cwd}/absent` })).rejects.toThrow(/working directory .*absent/);
  });

  test('a directory of PATH that may not be searched hides nothing', async () => {
    const directory = scratchDirectory();
    chmodSync(directory, 0o755);
    mkdirSync(`${directory}/closed`, 0o600);
    writeFileSync(`${directory}/plain`, 'text');
    const options = {
      env: { PATH: `${directory}/closed:${directory}` },
      user: isRoot ? 'nobody' : undefined,
    };
    await expect(run(['absent'], options)).rejects.toMatchObject({ code: 'COMMAND_NOT_FOUND' });
    await expect(run(['plain'], options)).rejects.toMatchObject({ code: 'COMMAND_NOT_EXECUTABLE' });
  });

  test('an abort ends it with SIGTERM, and the error carries the figures', async () => {
    const stdout = new PassThrough();
    const controller = new AbortController();
    const running = run(sh('echo; exec sleep 600'), { signal: controller.signal, stdio: ['ignore', stdout] });
    await firstLine(stdout);
    controller.abort();
    await expect(running).rejects.toMatchObject({
      name: 'AbortError',
      code: 'ABORT_ERR',
      result: { signal: 'SIGTERM' },
    });
    await expect(run(['true'], { signal: controller.signal })).rejects.toMatchObject({ name: 'AbortError' });
  });
});

test.for([
  ['make -j8', {}, /program and its arguments/],
  [[], {}, /program and its arguments/],
  [['echo', 'a\0b'], {}, /argument 1 .* NUL/],
  [['echo', 5], {}, /argument 1 .* string/],
  [['true'], { limit: {} }, /Did you mean "limits"/],
  [['true'], { limits: { memroy: '1G' } }, /Did you mean "memory"/],
  [['true'], { events: ['cylces'] }, /Did you mean "cycles"/],
  [['true'], { env: { 'A=B': 'c' } }, /variable's name/],
  [['true'], { env: ['A=B'] }, /env must be an object/],
  [['true'], { signal: new AbortController() }, /must be an AbortSignal/],
  [['true'], { stdio: ['ipc'] }, /stdio\[0\]/],
  [['true'], { interval: '0ms' }, /interval/],
  [['true'], { user: 'no-such-user' }, /no user "no-such-user"/],
  [['true'], { cgroupRoot: '/no/such/cgroup' }, /no such cgroup/],
])('refuses %j with %j', async ([command, options, message]) => {
  await expect(run(command, options)).rejects.toThrow(message);
});

describe('what the command inherits', () => {
  test('cwd and env, as for spawn', async () => {
    const cwd = realpathSync(scratchDirectory());
    const given = await capture(sh('pwd; echo "$A,$HOME"'), { cwd, env: { A: 'é =\n', B: undefined } });
    expect(given.stdout).toBe(`${cwd}\né =\n,\n`);
    expect((await capture(sh('pwd; echo "$PATH"'))).stdout).toBe(`${process.cwd()}\n${process.env.PATH}\n`);
  });

  test('no descriptor, blocked signal or ignored signal of ours', async () => {
    expect((await capture(['ls', '/proc/self/fd'])).stdout).toBe(`${execFileSync('ls', ['/proc/self/fd'])}`);
    const { stdout } = await capture(['grep', '-E', '^Sig(Blk|Ign)', '/proc/self/status']);
    expect(stdout).toMatch(/^SigBlk:\s+0+\nSigIgn:\s+0+\n$/);
  });

  test('the user and groups that it is given', async (context) => {
    if (!isRoot) await expect(run(['true'], { user: 'root' })).rejects.toThrow(/only root/);
    need(context, 'root');
    const ids = sh('id -u; id -G; echo "$USER"');
    expect((await capture(ids, { user: 'nobody', cwd: '/' })).stdout).toMatch(/^65534\n65534\nnobody\n$/);
    expect((await capture(ids, { user: '4321:8765', cwd: '/', env: {} })).stdout).toBe('4321\n8765\n\n');
  });
});

describe('streams', () => {
  test('input and both outputs, beyond the size of a pipe', async () => {
    const input = 'é'.repeat(500_000);
    expect(await capture(sh('cat; echo oops >&2'), { input })).toMatchObject({
      stdout: input,
      stderr: 'oops\n',
    });
    expect(await capture(['true'], { input })).toMatchObject({ exitCode: 0, stdout: '' });
  });

  test('a slow stream gets everything and stays open', async () => {
    let length = 0;
    const slow = new Writable({
      write(chunk, _, done) {
        length += chunk.length;
        setTimeout(done, 2);
      },
    });
    const result = await run(sh('cat; head -c 1000000 /dev/zero'), { stdio: [Readable.from(['abc']), slow] });
    expect(result.stdout).toBeUndefined();
    await new Promise((resolve) => slow.end(resolve));
    expect(length).toBe(1_000_003);
  });

  test('a reader that goes away gives the workload SIGPIPE', async () => {
    const broken = new Writable({ write: (_, __, done) => done(new Error('gone')) });
    expect((await run(['yes'], { stdio: ['ignore', broken] })).signal).toBe('SIGPIPE');
  });

  test('an output that fails without closing is a warning', async () => {
    const full = new Writable({ autoDestroy: false, write: (_, __, done) => done(new Error('full')) });
    expect(await run(['yes'], { stdio: ['ignore', full] })).toMatchObject({
      signal: 'SIGPIPE',
      warnings: expect.arrayContaining(['the stream for stdout failed: full']),
    });
  });

  test('an input that fails during the launch is end of file, and a warning', async () => {
    const missing = createReadStream(`${scratchDirectory()}/absent`);
    expect(await run(['cat'], { stdio: [missing, 'pipe'] })).toMatchObject({
      exitCode: 0,
      warnings: expect.arrayContaining([expect.stringMatching(/stdin failed: ENOENT/)]),
    });
    expect(missing.listenerCount('error')).toBe(0);
  });

  test('an input that is destroyed is end of file', async () => {
    const [stdin, stdout] = [new PassThrough(), new PassThrough()];
    const running = run(['cat'], { stdio: [stdin, stdout] });
    stdin.write('\n');
    await firstLine(stdout);
    stdin.destroy();
    expect((await running).exitCode).toBe(0);
  });

  test('an output that is read only afterwards does not hold the result back', async () => {
    const unread = new PassThrough({ highWaterMark: 1 });
    await run(sh('echo; sleep 0.1; head -c 50000 /dev/zero'), { stdio: ['ignore', unread] });
    expect(Buffer.concat(await unread.end().toArray()).length).toBe(50_001);
  });

  test('capture stops at maxBuffer, and says so', async () => {
    const { stdout, warnings, exitCode } = await capture(['head', '-c', '1000000', '/dev/zero'], {
      maxBuffer: '1K',
    });
    expect([stdout.length, exitCode]).toEqual([1024, 0]);
    expect(warnings).toEqual([expect.stringContaining('maxBuffer')]);
  });

  test('descriptors by number', async () => {
    const path = `${scratchDirectory()}/out`;
    const fd = openSync(path, 'a');
    await run(sh('echo one; echo four >&4'), { stdio: ['ignore', fd, 'ignore', 'ignore', fd] });
    closeSync(fd);
    expect(readFileSync(path, 'utf8')).toBe('one\nfour\n');
  });
});

describe.for([true, false])('nothing is left, with cgroup: %s', (cgroup) => {
  const escapers = sh('setsid sleep 600 & echo $$ $!; exec sleep 600');

  test('after any ending', async () => {
    const endEveryWay = () =>
      Promise.allSettled([
        capture(sh('setsid sleep 600 & sleep 0.05'), { cgroup }),
        capture(['no-such-program'], { cgroup }),
        capture(['true'], { cgroup, cwd: '/absent' }),
        capture(SLEEP, { cgroup, limits: { timeout: '50ms' } }),
        capture(SLEEP, { cgroup, signal: AbortSignal.timeout(50) }),
        capture(['true'], { cgroup, limits: { cpuset: '9999' } }),
      ]);
    await endEveryWay();
    const before = [countDescriptors(), childrenOf(process.pid)];
    const endings = await endEveryWay();
    expect(endings.filter(({ status }) => status === 'rejected')).toHaveLength(4);
    expect([countDescriptors(), childrenOf(process.pid)]).toEqual(before);
    expect(cgroupsOwnedBy(process.pid)).toEqual([]);
  });

  test.for(['alone', 'with its process group'])('after the owner is killed %s', async (how) => {
    const program = nodeProgram(`await isometer.run(${JSON.stringify(escapers)}, { cgroup: ${cgroup} })`);
    const { child, printed } = startProcess(program, { detached: true });
    const pids = (await printed(/(\d+) (\d+)\n/)).slice(1).map(Number);
    pids.push(parentPidOf(pids[0]));
    process.kill(how === 'alone' ? child.pid : -child.pid, 'SIGKILL');
    await eventually(() => !pids.some(isAlive));
    expect(cgroupsOwnedBy(child.pid)).toEqual([]);
  });

  test('after its worker thread is terminated', async () => {
    const file = `${scratchDirectory()}/pid`;
    const command = JSON.stringify(sh('echo $$ > "$0"; exec sleep 600', file));
    writeFileSync(file, '');
    const worker = new Worker(`require(${JSON.stringify(LIBRARY)}).run(${command}, { cgroup: ${cgroup} })`, {
      eval: true,
    });
    const pid = await eventually(() => Number(readFileSync(file, 'utf8')));
    const launcher = parentPidOf(pid);
    await worker.terminate();
    await eventually(() => !childrenOf(process.pid).includes(launcher));
    expect([isAlive(pid), cgroupsOwnedBy(process.pid)]).toEqual([false, []]);
  });
});

test("a stopped process in a daemon's own group is not hung up when the command ends", async () => {
  const program = nodeProgram(`
    import { spawn } from 'node:child_process';
    import { readFileSync } from 'node:fs';
    const sibling = spawn('sleep', ['600']);
    const state = () => readFileSync('/proc/' + sibling.pid + '/stat', 'utf8').split(' ')[2];
    sibling.kill('SIGSTOP');
    while (state() !== 'T') await new Promise((resolve) => setTimeout(resolve, 5));
    await isometer.run(['true']);
    console.log(state());
    sibling.kill('SIGKILL');`);
  expect(await startProcess(program, { detached: true }).ended).toMatchObject({ code: 0, stdout: 'T\n' });
});

test('if its launcher is killed, the status is unknown and the rest is cleaned up', async (context) => {
  needCgroups(context, 'cpuacct');
  const result = await capture(sh('sleep 600 & echo $!; sleep 0.5; kill -KILL $PPID; sleep 0.2'));
  expect(result).toMatchObject({
    exitCode: null,
    signal: null,
    message: expect.stringContaining('launcher'),
  });
  expect(result.wallSeconds).toBeUndefined();
  expect([isAlive(Number(result.stdout)), cgroupsOwnedBy(process.pid)]).toEqual([false, []]);
});

test('the next start sweeps up after an owner and a launcher that were both killed, and only that', async (context) => {
  needCgroups(context, 'cpuacct');
  const start = () =>
    startProcess(nodeProgram(`await isometer.run(['sh', '-c', 'echo $$; exec sleep 600'])`));
  const [victim, bystander] = [start(), start()];
  const [pid, spared] = await Promise.all(
    [victim, bystander].map(async (each) => Number(await each.printed(/\d+\n/))),
  );
  const launcher = parentPidOf(pid);
  process.kill(launcher, 'SIGSTOP');
  victim.child.kill('SIGKILL');
  await eventually(() => victim.child.signalCode);
  process.kill(launcher, 'SIGKILL');

  await startProcess(nodeProgram(`await isometer.run(['true'])`)).ended;
  expect([isAlive(pid), cgroupsOwnedBy(victim.child.pid)]).toEqual([false, []]);
  expect(isAlive(spared)).toBe(true);
});

test('the library prints nothing, handles no signal, and loads nothing of the CLI', async () => {
  const { stdout, stderr } = await startProcess(
    nodeProgram(`
      await isometer.run(['true']);
      const loaded = Object.keys(process.getBuiltinModule('module')._cache).filter((path) => path.includes('commander'));
      console.log(process.eventNames().filter((name) => String(name).startsWith('SIG')).length, loaded.length);`),
  ).ended;
  expect([stdout, stderr]).toEqual(['0 0\n', '']);
});
