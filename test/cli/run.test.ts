import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { describe, expect, test } from 'vitest';
import {
  actor,
  cgroupsOwnedBy,
  MiB,
  needCgroups,
  SLEEP,
  scratchDirectory,
  sh,
} from '../support/containers.js';
import { need } from '../support/needs.js';
import { CLI, isometer, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';

const runCli = (flags: string[], command: string[], options = {}) =>
  isometer(['run', ...flags, '--', ...command], options);
/** A shell script in which `isometer` is the CLI. */
const inShell = (script: string, options = {}) =>
  startProcess(
    ['bash', '-c', `node=$0 cli=$1; isometer() { "$node" "$cli" "$@"; }; ${script}`, ...CLI],
    options,
  ).ended;

test.for([
  [[], sh('exit 42'), 42, /exit 42/],
  [[], sh('kill -ABRT $$'), 134, /killed by SIGABRT/],
  [[], sh('kill -34 $$'), 162, /killed by SIGRTMIN/],
  [['--timeout', '100 ms'], SLEEP, 124, /Wall time limit exceeded/],
  [['--cpu-time', '0.1s'], sh('while :; do :; done'), 124, /CPU time limit exceeded/],
  [[], ['no-such-program'], 127, /no-such-program: command not found/],
  [[], ['/dev/null'], 126, /cannot execute/],
  [[], [], 125, /missing required argument/],
  [['--memroy', '1G'], ['true'], 125, /Did you mean --memory/],
  [['--memory', '100'], ['true'], 125, /Give a unit/],
  [['--timeout', '5'], ['true'], 125, /not a duration/],
  [['-e', 'instrucions'], ['true'], 125, /Did you mean "instructions"/],
  [['--no-cgroup', '--pids', '5'], ['true'], 125, /cannot enforce the pids limit/],
])('%j -- %j exits with %i', async ([flags, command, code, message]) => {
  const { child, ended } = runCli(flags, command);
  expect(await ended).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(message) });
  expect(cgroupsOwnedBy(child.pid)).toEqual([]);
});

test('a limit that is refused once the cgroups exist is still reported', async (context) => {
  needCgroups(context, 'cpuset');
  // The process once ended, on most tries, while it waited for the launcher to tidy up.
  const tries = await Promise.all([1, 2, 3].map(() => runCli(['--cpuset', '4095'], ['true']).ended));
  for (const ended of tries)
    expect(ended).toMatchObject({ code: 125, stderr: expect.stringContaining('CPU 4095') });
});

test('limits are flags, and an OOM is named', async (context) => {
  needCgroups(context, 'memory', 'cpu', 'cpuset', 'pids');
  const flags = '--json - --memory 64mb --swap 0 --cpus 1 --cpu-weight 50 --cpuset 0 --pids 9'.split(' ');
  const { code, stdout, stderr } = await runCli(flags, actor('hold 200')).ended;
  expect([code, stderr]).toEqual([137, expect.stringContaining('Memory limit exceeded')]);
  expect(JSON.parse(stdout)).toMatchObject({
    limitation: 'memory',
    limits: { memoryBytes: 64 * MiB, swapBytes: 0, cpus: 1, cpuWeight: 50, cpuset: '0', pids: 9 },
  });
});

test('the JSON has the documented shape', async () => {
  const file = `${scratchDirectory()}/result.json`;
  const { stdout, stderr } = await runCli(
    ['--json', file, '-q', '-e', 'cycles,task-clock'],
    ['echo', '--json'],
  ).ended;
  expect([stdout, stderr]).toEqual(['--json\n', '']);
  const number = expect.any(Number);
  const result = JSON.parse(readFileSync(file, 'utf8'));
  expect(result).toMatchObject({
    schemaVersion: 1,
    command: ['echo', '--json'],
    startedAt: expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z$/),
    host: expect.any(String),
    exitCode: 0,
    signal: null,
    limitation: null,
    wallSeconds: number,
    cpu: { userSeconds: number, systemSeconds: number },
    memory: { peakBytes: number, peakRssBytes: number },
    io: { readBytes: number, writeBytes: number },
    method: { cpu: expect.any(String), memory: expect.any(String), io: expect.any(String) },
  });
  for (const name of ['cycles', 'task_clock'])
    expect(name in result.perf).toBe(!(`perf.${name}` in result.unavailable));
});

test('the summary does not say that pages which were only dirtied reached a disk', async (context) => {
  need(context, 'tmp-on-disk');
  const script = 'dd if=/dev/zero of=file bs=1M count=8 2>/dev/null; rm file';
  const { stderr } = await runCli([], sh(script), { cwd: scratchDirectory() }).ended;
  expect(stderr).toMatch(/^ {2}dirtied( or written to disk)? +8\.\d MiB/m);
});

test('a result that could not be saved stops the run before it starts, and a failed run spoils no file', async () => {
  const cwd = scratchDirectory();
  const { code, stderr } = await runCli(['--json', 'absent/result.json'], ['touch', 'ran'], { cwd }).ended;
  expect([code, stderr, existsSync(`${cwd}/ran`)]).toEqual([
    125,
    expect.stringContaining('absent/result.json'),
    false,
  ]);
  writeFileSync(`${cwd}/old.json`, 'precious');
  await runCli(['--json', 'old.json'], ['no-such-program'], { cwd }).ended;
  expect(readFileSync(`${cwd}/old.json`, 'utf8')).toBe('precious');
});

test('the summary tells of leftovers, and shows a command as text', async () => {
  const { stderr } = await runCli([], sh('sleep 600 & sleep 600 &', '\x1b[2J\n')).ended;
  expect(stderr).toContain('2 processes were left running: counted, then killed');
  expect(stderr).toContain(String.raw`sh -c 'sleep 600 & sleep 600 &' $'\x1b[2J\n': exit 0`);
});

describe('the workload is where it would be without us', () => {
  test('in a pipeline', async () => {
    const script =
      'echo in | isometer run -q -- cat | cat; isometer run -q -- yes | head -n 1; echo $PIPESTATUS';
    expect((await inShell(script)).stdout).toBe('in\ny\n141\n');
  });

  test('with other descriptors, and bytes that are not UTF-8', async () => {
    const script = String.raw`
      isometer run -q -- sh -c 'echo three >&3; cat <&7; cat "$0"' <(echo substituted) 3>&1 7< <(echo seven)
      BYTES=$'\xfe' isometer run -q -- sh -c 'printf "$0$BYTES" | od -An -tx1' $'\xff'`;
    expect((await inShell(script)).stdout).toBe('three\nseven\nsubstituted\n ff fe\n');
  });

  test('on its terminal', async () => {
    const command = sh('echo ready; read line </dev/tty; test -t 1 && echo "got $line"');
    const { child, printed } = startProcess([workload('in-terminal'), ...CLI, 'run', '--', ...command]);
    await printed(/ready/);
    child.stdin.write('typed\n');
    expect(await printed(/got typed.*exit 0/s)).toBeTruthy();
  });
});

describe('signals', () => {
  const counter = (signal) => [workload('count-signals'), `${constants.signals[signal]}`];

  test.for([
    ['in our group', []],
    ['that left the group', ['setsid']],
  ])('Ctrl-C reaches a workload %s once', async ([, wrapper]) => {
    const { child, printed, ended } = startProcess([
      workload('in-terminal'),
      ...CLI,
      'run',
      '--',
      ...wrapper,
      ...counter('SIGINT'),
    ]);
    await printed(/ready/);
    child.stdin.write('\x03');
    expect(await ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/signals=1\b.*wall time/s) });
  });

  test.for([
    ['SIGTERM', 'us'],
    ['SIGINT', 'us'],
    ['SIGHUP', 'us'],
    ['SIGUSR1', 'us'],
    ['SIGTERM', 'our group'],
  ])('%s to %s reaches the workload once', async ([signal, target]) => {
    const { child, printed, ended } = runCli([], counter(signal), { detached: true });
    await printed(/ready/);
    process.kill(target === 'us' ? child.pid : -child.pid, signal);
    expect(await ended).toMatchObject({ code: 0, stdout: 'ready\nsignals=1\n' });
  });

  test('an interrupted run still reports, and exits with 130', async () => {
    const { child, printed, ended } = runCli([], sh('echo ready; exec sleep 600'), { detached: true });
    await printed(/ready/);
    process.kill(-child.pid, 'SIGINT');
    expect(await ended).toMatchObject({
      code: 130,
      stderr: expect.stringMatching(/killed by SIGINT.*cpu time/s),
    });
  });
});

test('help has examples', async () => {
  expect(await isometer(['run', '--help']).ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Examples:'),
  });
});

test('help whose reader has gone ends quietly', async () => {
  const { child, ended } = isometer(['run', '--help']);
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
});
