// What the caller's own cgroups must not change: which limit is named, and whether one is held.
import { mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { run } from '../../lib/index.js';
import { actor, containerizer, SLEEP, scratchDirectory, sh } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { has, need } from '../support/needs.js';
import { CLI, nodeProgram, startProcess } from '../support/node-process.js';
import { ownCgroup, v2Parent } from '../support/own-cgroups.js';
import { workload } from '../support/programs.js';

const read = (path: string) => readFileSync(path, 'utf8').trim();
const childrenOf = (path: string) =>
  readdirSync(path, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? [entry.name] : []));

function makeCgroup(parent: string, name = `enclosing-${process.pid}`): string {
  const path = `${parent}/${name}`;
  mkdirSync(path);
  onTestFinished(async () => {
    await eventually(() => childrenOf(path).length === 0);
    await eventually(() => rmdirSync(path) ?? true);
  });
  return path;
}

const makeRootFor = (controller: string) => makeCgroup(ownCgroup(1, controller)?.path ?? v2Parent());

const startIn = (cgroup: string, command: string[]) =>
  startProcess(sh('echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup, ...command), {
    env: { ...process.env, ISOMETER_CGROUP_ROOT: '' },
  });

/** The shell gives up at the first fork that fails. */
const forks = (count: number) => sh('sleep 60 & '.repeat(count));

test.for([
  [1000, /an enclosing cgroup's limit of 12 processes/i],
  [8, /^The limit of 8 processes/],
])('a pids limit of %i inside one of 12: the one that was hit is named', async ([pids, named], context) => {
  need(context, 'cgroup:pids');
  const cgroupRoot = makeRootFor('pids');
  writeFileSync(`${cgroupRoot}/pids.max`, '12');
  const { message, warnings } = await run(forks(20), { cgroupRoot, limits: { pids }, stdio: 'ignore' });
  expect([message, ...warnings].filter(Boolean)).toEqual([expect.stringMatching(named)]);
});

test('a root that has been made anew since the last run still gives its limits', async (context) => {
  need(context, 'cgroup:pids');
  const cgroupRoot = makeRootFor('pids');
  for (const _ of ['first', 'second']) {
    expect((await run(forks(9), { cgroupRoot, limits: { pids: 3 }, stdio: 'ignore' })).limitation).toBe(
      'pids',
    );
    rmdirSync(cgroupRoot);
    mkdirSync(cgroupRoot);
  }
});

test('a nested container that reaches its own pids limit is blamed alone', async (context) => {
  need(context, 'cgroup:pids');
  const owner = containerizer();
  const parent = await owner.launch('a', { command: SLEEP, limits: { pids: 100 } });
  const child = await owner.launch('a.b', { command: forks(20), shareCgroups: false, limits: { pids: 5 } });
  expect((await child.wait()).message).toMatch(/^The limit of 5 /);
  expect((await parent.destroy()).limitation).toBeNull();
});

test("a nested container that reaches its parent's pids limit is not told that it reached its own", async (context) => {
  need(context, 'cgroup:pids');
  const owner = containerizer();
  const said = [];
  owner.on('warning', (warning) => said.push(warning));
  await owner.launch('a', { command: SLEEP, limits: { pids: 6 } });
  const child = await owner.launch('a.b', { command: forks(20), shareCgroups: false, limits: { pids: 50 } });
  const { message } = await child.wait();
  await eventually(() => message ?? said[0]);
  expect(message ?? said[0]).toMatch(/enclosing cgroup's limit of 6 /);
});

test('a container whose page cache once filled its limit outlives an OOM of an enclosing cgroup', async (context) => {
  need(context, 'cgroup:memory', 'tmp-on-disk', 'no:swap');
  const cgroupRoot = makeRootFor('memory');
  writeFileSync(`${cgroupRoot}/${has('v1:memory') ? 'memory.limit_in_bytes' : 'memory.max'}`, '64M');
  const [owner, cwd] = [containerizer({ cgroupRoot }), scratchDirectory()];
  const fill = 'dd if=/dev/zero of=file bs=1M count=24 oflag=sync status=none; touch full; exec sleep 600';
  const idle = await owner.launch('idle', { command: sh(fill), cwd, limits: { memory: '16M' } });
  await eventually(() => readdirSync(cwd).includes('full'));
  const hog = await owner.launch('hog', { command: actor('hold 200'), limits: { memory: '1G' } });
  expect((await hog.wait()).message).toContain('enclosing');
  expect((await idle.destroy()).limitation).toBeNull();
});

test('a cpuset that an enclosing one does not allow in full is refused', async (context) => {
  need(context, 'cgroup:cpuset', 'two-cpus');
  const cgroupRoot = makeRootFor('cpuset');
  writeFileSync(`${cgroupRoot}/cpuset.mems`, '0');
  writeFileSync(`${cgroupRoot}/cpuset.cpus`, '0');
  await expect(run(['true'], { cgroupRoot, limits: { cpuset: '0-1' } })).rejects.toMatchObject({
    code: 'LIMIT_UNENFORCEABLE',
    message: expect.stringContaining('CPU 1 '),
  });
});

test('a cpuset that an enclosing one takes from later is not reported as held', async (context) => {
  need(context, 'v2:cpuset', 'two-cpus');
  const cgroupRoot = makeRootFor('cpuset');
  const command = sh('echo 0 >"$0/cpuset.cpus"; grep Cpus_allowed_list /proc/self/status', cgroupRoot);
  expect(await run(command, { cgroupRoot, limits: { cpuset: '0-1' }, stdio: 'pipe' })).toMatchObject({
    stdout: 'Cpus_allowed_list:\t0\n',
    warnings: [expect.stringMatching(/cpuset limit of 0-1 .* gives it 0\b/)],
  });
});

test('in a threaded subtree a command runs, and what it lacks has the true cause', async (context) => {
  need(context, 'v2:unified');
  const caller = makeCgroup(ownCgroup(2).path);
  writeFileSync(`${makeCgroup(caller, 'threads')}/cgroup.type`, 'threaded');
  const { stdout } = await startIn(caller, [...CLI, 'run', '--json', '-', '--', 'true']).ended;
  expect(JSON.parse(stdout)).toMatchObject({ exitCode: 0, warnings: [] });
  const { checks } = JSON.parse((await startIn(caller, [...CLI, 'doctor', '--json']).ended).stdout);
  expect(checks.find(({ id }) => id === 'measure.pressure').reason).toContain('is "domain threaded"');
  const { stderr } = await startIn(caller, [...CLI, 'run', '--memory', '64M', '--', 'true']).ended;
  expect(stderr).toMatch(has('v1:memory') ? /exit 0/ : /memory limit: .* is "domain threaded"/);
});

test("in a unit's cgroup, the controllers cannot be taken away until the caller ends", async (context) => {
  need(context, 'v2:memory');
  const unit = makeCgroup(ownCgroup(2).path, `test-${process.pid}.service`);
  // The workload does what systemd does at a reload.
  const command = sh(
    'echo -memory >"$0/cgroup.subtree_control"; exec "$1" hold 200',
    unit,
    workload('actor'),
  );
  const program = `const { limitation } = await isometer.run(${JSON.stringify(command)}, { limits: { memory: '32M' } });
    console.log(limitation);`;
  expect((await startIn(unit, nodeProgram(program)).ended).stdout).toBe('memory\n');
  await eventually(() => childrenOf(unit).length === 0 && read(`${unit}/cgroup.subtree_control`) === '');
});

test('under the /proc of an outer pid namespace, no oom_score_adj is written, and a warning says so', async (context) => {
  need(context, 'root', 'pid-namespace', 'cgroup:memory');
  const program = `const owner = new isometer.Containerizer().on('warning', (warning) => console.log(warning));
    const resources = { requests: { memory: '32M' }, limits: { memory: '64M' } };
    const container = await owner.launch('a', { command: ['true'], ...resources });
    await container.wait();
    await owner.close();`;
  // The outer namespace is the test's own too, so a write to the wrong pid could harm nothing.
  const twoDeep = ['unshare', '-pf', '--kill-child', '--mount-proc', 'unshare', '-pf', '--kill-child'];
  expect(await startProcess([...twoDeep, ...nodeProgram(program)]).ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('its oom_score_adj was not set'),
  });
});
