// The caller's own state, and its view of /proc, must not change what a limit means.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { run } from '../../lib/index.js';
import { containerizer, cpuSeconds, firstLine, scratchDirectory, sh } from '../support/containers.js';
import { isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, nodeProgram, startProcess } from '../support/node-process.js';

const BUSY = 'while :; do :; done';
const ALLOWED = 'grep Cpus_allowed_list /proc/self/status | cut -f2';

/** Runs the CLI under `wrapper`, and gives its result and what the command printed. */
async function runUnder(wrapper: string[], flags: string[], command: string[]) {
  const json = `${scratchDirectory()}/result.json`;
  const line = [
    ...wrapper,
    ...CLI,
    'run',
    '-q',
    '--events',
    'none',
    '--json',
    json,
    ...flags,
    '--',
    ...command,
  ];
  const { stdout, stderr } = await startProcess(line).ended;
  expect(stderr).not.toMatch(/^isometer:/);
  return { ...JSON.parse(readFileSync(json, 'utf8')), stdout: stdout.trim() };
}

async function printedBy(wrapper: string[], source: string) {
  const { stdout, stderr } = await startProcess([...wrapper, ...nodeProgram(source)]).ended;
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

test('a timeout reaches every process where /proc is that of an outer pid namespace', async (context) => {
  need(context, 'pid-namespace');
  const script = `sh -c 'trap "echo terminated; exit" TERM; sleep 600 & wait'; true`;
  const flags = ['--no-cgroup', '--timeout', isEmulated ? '3s' : '1s', '--kill-grace', '10m'];
  const result = await runUnder(['unshare', '-pf', '--kill-child'], flags, sh(script));
  expect(result).toMatchObject({ limitation: 'timeout', signal: 'SIGTERM', stdout: 'terminated' });
});

test('a timeout ends every process where there is no /proc', async (context) => {
  need(context, 'mounts', 'no:emulation');
  const withoutProc = ['unshare', '--mount', ...sh('mount -t tmpfs none /proc && exec "$@"', 'sh')];
  const source = `const limits = { timeout: '300ms', killGrace: '100ms' };
    const options = { cgroup: false, limits, events: [], stdio: 'pipe' };
    console.log(JSON.stringify(await isometer.run(['sh', '-c', 'sleep 600; true'], options)));`;
  expect(await printedBy(withoutProc, source)).toMatchObject({ limitation: 'timeout', warnings: [] });
});

test('a cpuset gives all its CPUs, whatever the caller is pinned to', async (context) => {
  need(context, 'cgroup:cpuset', 'two-cpus', 'program:taskset');
  const pinned = ['taskset', '-c', '0'];
  expect((await runUnder(pinned, ['--cpuset', '0-1'], sh(ALLOWED))).stdout).toBe('0-1');
  expect((await runUnder(pinned, [], sh(ALLOWED))).stdout).toBe('0');

  const source = `import { readFileSync } from 'node:fs';
    const allowed = ({ pid }) => /Cpus_allowed_list:\\t(.*)/.exec(readFileSync('/proc/' + pid + '/status', 'utf8'))[1];
    const owner = new isometer.Containerizer();
    const launch = (id) => owner.launch(id, { command: ['sleep', '600'] });
    const early = [await launch('a'), await launch('a.early')];
    await owner.update('a', { limits: { cpuset: '0-1' } });
    console.log(JSON.stringify([...early, await launch('a.late')].map(allowed)));
    await owner.close();`;
  expect(await printedBy(pinned, source)).toEqual(['0-1', '0-1', '0-1']);
});

test('the command of a real-time caller is an ordinary task only under a CPU limit', async (context) => {
  need(context, 'cgroup:cpu', 'realtime');
  const policy = sh('chrt -p $$');
  const limited = await runUnder(['chrt', '-r', '6'], ['--cpus', '1'], policy);
  expect(limited.stdout).toMatch(/SCHED_OTHER/);
  expect(limited.warnings).toEqual([expect.stringMatching(/normal scheduling policy/)]);
  const free = await runUnder(['chrt', '-r', '6'], [], policy);
  expect(free.stdout).toMatch(/SCHED_RR/);
  expect(`${free.warnings}`).not.toMatch(/plain user/);
});

test('a command that makes itself real-time is held to its quota, or the result says that it was not', async (context) => {
  need(context, 'cgroup:cpu', 'realtime');
  const options = { stdio: 'ignore', events: [] };
  // The kernel ends the loop after so much CPU time. A timeout could end it before it had been real-time for long.
  const script = `chrt -f -p 1 $$ || exit 7; ulimit -t ${isEmulated ? 2 : 1}; ${BUSY}`;
  const { exitCode, warnings } = await run(sh(script), { ...options, limits: { cpus: 0.1 } });
  const wasRefused = exitCode === 7;
  expect(warnings).toEqual(wasRefused ? [] : [expect.stringMatching(/0\.1 cpus did not hold.*real-time/)]);
  const limits = { cpus: 0.1, timeout: isEmulated ? '3s' : '1s' };
  expect((await run(sh(BUSY), { ...options, limits })).warnings).toEqual([]);
});

test.for([true, false])(
  'CPU time is limited while the event loop is blocked, with cgroup: %s',
  async (cgroup) => {
    // The caller blocks until the command's first process has been reaped. A busy child does the work.
    const source = `import { existsSync } from 'node:fs';
    const owner = new isometer.Containerizer({ cgroup: ${cgroup} });
    const job = await owner.launch('a', { command: ['sh', '-c', '(${BUSY}); true'], limits: { cpuTime: '500ms', timeout: '30s' } });
    while (existsSync('/proc/' + job.pid)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
    console.log(JSON.stringify(await job.wait()));
    await owner.close();`;
    const { limitation, usage } = await printedBy([], source);
    expect(limitation).toBe('cpu-time');
    expect(cpuSeconds(usage)).toBeGreaterThan(0.49);
    expect(cpuSeconds(usage)).toBeLessThan(1);
  },
);

test('a command of another user can open its pipes again by name', async (context) => {
  need(context, 'root', 'nobody');
  const command = sh('cat /dev/stdin >/dev/stdout; echo one >&2; echo two >/dev/stderr');
  const job = await containerizer().launch('a', { command, user: 'nobody', stdio: 'pipe' });
  job.stdin.write('in\n');
  expect(await firstLine(job.stdout)).toBe('in');
  job.stdin.end();
  expect(Buffer.concat(await job.stderr.toArray()).toString()).toBe('one\ntwo\n');
});
