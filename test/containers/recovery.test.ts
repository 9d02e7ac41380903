import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readCheckpoint } from '../../lib/containers/checkpoints/read.js';
import { Containerizer } from '../../lib/index.js';
import {
  cgroupsNamed,
  containerizer,
  control,
  cpuSeconds,
  isAlive,
  MiB,
  needCgroups,
  parentPidOf,
  SLEEP,
  scratchDirectory,
  sh,
} from '../support/containers.js';
import { eventually, isEmulated } from '../support/machine.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';

const checkpointOf = (workDir, id) => `${workDir}/containers/${id}/container.json`;
const containerizerCgroupsOf = (workDir) =>
  cgroupsNamed(new RegExp(`^isometer-work-\\d+-${statSync(workDir).ino}$`));
/** Runs `script` once the file `go` appears in its sandbox. */
const onCue = (script, ...args) => sh(`until [ -e go ]; do sleep 0.02; done; ${script}`, ...args);
const cue = (workDir, id) => writeFileSync(`${workDir}/sandboxes/${id}/go`, '');

function editCheckpoint(workDir, id, change) {
  const checkpoint = JSON.parse(readFileSync(checkpointOf(workDir, id), 'utf8'));
  writeFileSync(checkpointOf(workDir, id), JSON.stringify({ ...checkpoint, ...change(checkpoint) }));
}

/** Launches containers in a new work directory, and leaves them running. */
async function leaveRunning(configs, options = {}) {
  const workDir = scratchDirectory();
  // It destroys what a failed test leaves.
  containerizer({ workDir });
  await using first = new Containerizer({ ...options, workDir });
  const [pids, cgroups] = [{}, {}];
  for (const [id, config] of Object.entries(configs)) {
    pids[id] = (await first.launch(id, { command: SLEEP, ...config })).pid;
    cgroups[id] = (await first.status(id)).cgroups;
  }
  return { workDir, pids, cgroups };
}

async function kill(...pids) {
  for (const pid of pids) process.kill(pid, 'SIGKILL');
  await eventually(() => !pids.some(isAlive));
}

test('after kill -9, containers are back with their limits and usage, and an exit is not lost', async (context) => {
  needCgroups(context, 'cpu', 'memory');
  const workDir = scratchDirectory();
  const second = containerizer({ workDir });
  const configs = {
    job: {
      command: sh('"$0" 300; touch burnt; exec sleep 600', workload('burn')),
      requests: { cpus: 0.5 },
      limits: { memory: '128M' },
    },
    'job.step': { command: SLEEP },
    brief: { command: onCue('"$0" 200; exit 9', workload('burn')) },
  };
  const agent = startProcess(
    nodeProgram(`
      const owner = new isometer.Containerizer({ workDir: ${JSON.stringify(workDir)} });
      const pids = [];
      for (const [id, config] of Object.entries(${JSON.stringify(configs)})) pids.push((await owner.launch(id, config)).pid);
      await owner.update('job', { limits: { memory: '256M' } });
      console.log(pids.join(' '));
      await owner.wait('job');`),
    { detached: true },
  );
  const [job, step, brief] = (await agent.printed(/(\d+) (\d+) (\d+)\n/)).slice(1).map(Number);
  await expect(second.recover()).rejects.toMatchObject({
    code: 'WORK_DIR_IN_USE',
    message: expect.stringContaining(`process ${agent.child.pid}`),
  });
  process.kill(-agent.child.pid, 'SIGKILL');
  await agent.ended;
  const launcher = parentPidOf(brief);
  cue(workDir, 'brief');
  await eventually(() => !isAlive(launcher) && existsSync(`${workDir}/sandboxes/job/burnt`));

  expect(await second.recover()).toEqual({
    running: ['job', 'job.step'],
    ended: ['brief'],
    orphans: [],
    damaged: [],
    warnings: [],
  });
  const usage = await second.usage('job');
  expect(usage).toMatchObject({ requests: { cpus: 0.5 }, limits: { memoryBytes: 256 * MiB }, processes: 2 });
  expect(cpuSeconds(usage)).toBeGreaterThan(0.3);
  const ended = await second.wait('brief');
  expect(ended.exitCode).toBe(9);
  expect(cpuSeconds(ended.usage)).toBeGreaterThan(0.2);
  expect([(await second.status('job')).pid, (await second.status('job.step')).pid]).toEqual([job, step]);
  for (const id of ['job.step', 'job']) expect((await second.destroy(id)).signal).toBe('SIGKILL');
  await second.close();
  expect([containerizerCgroupsOf(workDir), readdirSync(`${workDir}/containers`)]).toEqual([[], []]);
});

test('memory protection outlives its owner, and the next owner brings it up to date', async (context) => {
  need(context, 'v2:memory');
  needCgroups(context, 'memory');
  const asking = (memory) => ({ requests: { memory } });
  const { workDir, pids, cgroups } = await leaveRunning({ a: asking('200M'), b: asking('50M') });
  const parent = `${cgroups.a[0]}/../memory.low`;
  const protectedMiB = () => Number(readFileSync(parent, 'utf8')) / MiB;
  expect(protectedMiB()).toBe(250);
  await kill(pids.b);
  // The release left it at 0.
  writeFileSync(parent, '0');
  const owner = containerizer({ workDir });
  await owner.recover();
  await owner.wait('b');
  expect(protectedMiB()).toBe(200);
  await owner.launch('c', { command: SLEEP, ...asking('40M') });
  expect(protectedMiB()).toBe(240);
});

describe.for([true, false])('with cgroup: %s', (cgroup) => {
  test('a recovered container can be measured, signalled and waited for', async () => {
    const command = sh('"$0" 200; trap "exit 3" TERM; touch burnt; sleep 600 & wait', workload('burn'));
    const { workDir } = await leaveRunning({ job: { command } }, { cgroup });
    await eventually(() => existsSync(`${workDir}/sandboxes/job/burnt`));
    const owner = containerizer({ workDir, cgroup });
    expect(cpuSeconds(await owner.usage('job'))).toBeGreaterThan(0.19);
    await owner.kill('job');
    expect((await owner.wait('job')).exitCode).toBe(3);
  });

  test('a time limit holds while there is no owner', async () => {
    const { workDir, pids } = await leaveRunning(
      { job: { limits: { timeout: isEmulated ? '5s' : '1s' } } },
      { cgroup },
    );
    await eventually(() => !isAlive(pids.job));
    expect(await containerizer({ workDir, cgroup }).wait('job')).toMatchObject({
      limitation: 'timeout',
      signal: 'SIGTERM',
    });
  });

  test('one whose launcher was killed runs on, and only its status is lost', async () => {
    const { workDir, pids } = await leaveRunning(
      { job: { command: sh('(sleep 600 & echo $!); exec sleep 600') } },
      { cgroup },
    );
    const orphan = await eventually(() => Number(readFileSync(`${workDir}/sandboxes/job/stdout`, 'utf8')));
    await kill(parentPidOf(pids.job));
    const owner = containerizer({ workDir, cgroup });
    expect((await owner.recover()).running).toEqual(['job']);
    expect((await owner.usage('job')).memory.rssBytes).toBeGreaterThan(0);
    expect(await owner.destroy('job')).toMatchObject({
      exitCode: null,
      signal: null,
      message: expect.stringContaining('lost'),
    });
    expect([pids.job, orphan].map(isAlive)).toEqual([false, false]);
  });

  test('one whose launcher was replaced is still measured, also when that pid is reused', async () => {
    const workDir = scratchDirectory();
    const second = containerizer({ workDir, cgroup });
    {
      await using first = new Containerizer({ workDir, cgroup });
      const { pid } = await first.launch('job', { command: SLEEP });
      await first.usage('job');
      await kill(parentPidOf(pid));
      await eventually(async () => !(await first.status('job')).target.rootIsLauncher);
      expect((await first.usage('job')).memory.rssBytes).toBeGreaterThan(0);
    }
    // Start times have ticks of 10 ms.
    await new Promise((resolve) => setTimeout(resolve, 20));
    const stranger = startProcess(SLEEP);
    editCheckpoint(workDir, 'job', () => ({ launcherPid: stranger.child.pid }));
    expect((await second.usage('job')).memory.rssBytes).toBeGreaterThan(0);
  });
});

test('a termination that nobody claimed survives restarts, a nested one too', async () => {
  const workDir = scratchDirectory();
  containerizer({ workDir });
  {
    await using first = new Containerizer({ workDir });
    await first.launch('brief', { command: sh('exit 4') });
    await first.launch('job', { command: SLEEP });
    await (await first.launch('job.step', { command: sh('exit 5') })).wait();
    await eventually(async () => (await first.list()).length === 1);
  }
  {
    await using second = new Containerizer({ workDir });
    expect((await second.recover()).ended).toEqual(['brief', 'job.step']);
    expect([(await second.wait('brief')).exitCode, (await second.wait('job.step')).exitCode]).toEqual([4, 5]);
  }
  expect((await containerizer({ workDir }).recover()).ended).toEqual(['job.step']);
});

test('every termination that a recovery reports can be asked for, however many', async (context) => {
  need(context, 'no:emulation');
  const workDir = scratchDirectory();
  const usage = { method: {}, unavailable: {} };
  for (let index = 0; index < 1001; index++) {
    const termination = {
      id: `${index}`,
      exitCode: 3,
      signal: null,
      limitation: null,
      leftoverProcesses: 0,
      usage,
    };
    mkdirSync(`${workDir}/containers/${index}`, { recursive: true });
    writeFileSync(
      `${workDir}/containers/${index}/termination.json`,
      JSON.stringify({ version: 1, termination }),
    );
  }
  const owner = containerizer({ workDir });
  const terminations = await Promise.all((await owner.recover()).ended.map((id) => owner.wait(id)));
  expect(terminations.filter((termination) => termination?.exitCode === 3)).toHaveLength(1001);
});

describe('a full disk', () => {
  const fill = (workDir, id, file) => symlinkSync('/dev/full', `${workDir}/containers/${id}/${file}.partial`);

  test('loses no exit status, asked for now or after a restart', async () => {
    const workDir = scratchDirectory();
    const second = containerizer({ workDir });
    {
      await using first = new Containerizer({ workDir });
      const warnings = [];
      first.on('warning', (message) => warnings.push(message));
      for (const id of ['now', 'later']) {
        await first.launch(id, { command: onCue('exit 7') });
        fill(workDir, id, 'termination.json');
        cue(workDir, id);
      }
      expect((await first.wait('now')).exitCode).toBe(7);
      await eventually(async () => (await first.list()).length === 0);
      expect(warnings.filter((message) => message.includes('ENOSPC'))).toHaveLength(2);
    }
    expect((await second.recover()).ended).toEqual(['later']);
    expect((await second.wait('later')).exitCode).toBe(7);
  });

  test("keeps a nested container's status, though its parent's was written", async () => {
    const { workDir } = await leaveRunning({ job: {}, 'job.step': {} });
    // Unlike a link, a directory is still in the way at the next try.
    const obstacle = `${workDir}/containers/job/containers/step/termination.json.partial`;
    mkdirSync(obstacle);
    {
      await using first = new Containerizer({ workDir });
      await first.kill('job');
      await eventually(async () => (await first.list()).length === 0);
    }
    rmdirSync(obstacle);
    expect((await containerizer({ workDir }).wait('job.step'))?.signal).toBe('SIGKILL');
  });

  test('refuses a launch with the cause, and tries to store no termination for it', async () => {
    const workDir = scratchDirectory();
    const owner = containerizer({ workDir });
    const warnings = [];
    await owner.on('warning', (message) => warnings.push(message)).recover();
    // As with ENOSPC on ext4, the runtime directory cannot be made.
    rmdirSync(`${workDir}/containers`);
    writeFileSync(`${workDir}/containers`, '');
    await expect(owner.launch('job', { command: SLEEP })).rejects.toThrow(/not a directory/i);
    expect(warnings.filter((message) => message.includes('termination.json'))).toEqual([]);
  });

  test('does not fail an update that took effect', async () => {
    const workDir = scratchDirectory();
    const filler = { name: 'filler', update: (id) => fill(workDir, id, 'container.json') };
    const owner = containerizer({ workDir, isolators: [filler] });
    await owner.launch('job', { command: SLEEP });
    await owner.update('job', { limits: { timeout: '1h' } });
    expect((await owner.status('job')).limits).toEqual({ timeoutSeconds: 3600 });
  });
});

test('an OOM while there is no owner is found, whether it took a child or the first process', async (context) => {
  needCgroups(context, 'memory');
  const limits = { memory: '64M' };
  const { workDir, pids } = await leaveRunning({
    child: { command: onCue('"$0" hold 200; touch done; exec sleep 600', workload('actor')), limits },
    first: { command: onCue('exec "$0" hold 200', workload('actor')), limits },
  });
  for (const id of ['child', 'first']) cue(workDir, id);
  await eventually(() => !isAlive(pids.first) && existsSync(`${workDir}/sandboxes/child/done`));
  const owner = containerizer({ workDir });
  for (const id of ['child', 'first']) expect((await owner.wait(id)).limitation).toBe('memory');
});

test('an update that a crash cut short is finished', async (context) => {
  needCgroups(context, 'pids');
  const { workDir } = await leaveRunning({ job: { limits: { pids: 10 } } });
  editCheckpoint(workDir, 'job', () => ({ pending: { requests: {}, limits: { pids: 20 } } }));
  const owner = containerizer({ workDir });
  expect([(await owner.status('job')).limits.pids, await control(owner, 'job', 'pids.max')]).toEqual([
    20,
    '20',
  ]);
});

test('orphans are removed, and nothing else', async (context) => {
  needCgroups(context, 'freezer');
  const other = await leaveRunning({ job: {} });
  const { workDir, pids, cgroups } = await leaveRunning({ job: {} });
  const parent = dirname(cgroups.job[0]);
  const stray = startProcess(SLEEP);
  for (const name of ['lost', 'not.ours']) mkdirSync(`${parent}/${name}`);
  writeFileSync(`${parent}/lost/cgroup.procs`, `${stray.child.pid}`);
  mkdirSync(`${workDir}/containers/unborn`);

  const seen = [];
  const isolator = {
    name: 'own',
    recover: (_, orphans) => void seen.push(orphans.toSorted()),
    cleanup: (id) => void seen.push(id),
  };
  const owner = containerizer({ workDir, isolators: [isolator] });
  expect(await owner.recover()).toMatchObject({
    running: ['job'],
    orphans: ['lost', 'unborn'],
    warnings: [],
  });
  await eventually(() => seen.length === 3);
  expect([seen[0], seen.slice(1).sort()]).toEqual([
    ['lost', 'unborn'],
    ['lost', 'unborn'],
  ]);
  expect((await stray.ended).signal).toBe('SIGKILL');
  expect([existsSync(`${parent}/lost`), readdirSync(`${workDir}/containers`)]).toEqual([false, ['job']]);
  expect([pids.job, other.pids.job].map(isAlive)).toEqual([true, true]);
  rmdirSync(`${parent}/not.ours`);
});

test.for([
  ['with cgroups of its own', 'job.own', ['job.own', 'job.own.deep']],
  ['that shares them', 'job.shared', ['job.shared']],
  ['a level deeper', 'job.own.deep', ['job.own.deep']],
  ['at the top', 'job', ['job', 'job.own', 'job.own.deep', 'job.shared']],
])('a container %s that has lost its directory is killed, with its launcher', async ([, id, orphans]) => {
  const configs = { job: {}, 'job.own': { shareCgroups: false }, 'job.own.deep': {}, 'job.shared': {} };
  const { workDir, pids, cgroups } = await leaveRunning(configs);
  const doomed = orphans.flatMap((each) => [pids[each], parentPidOf(pids[each])]);
  rmSync(`${workDir}/containers/${id.replaceAll('.', '/containers/')}`, { recursive: true });
  const owner = containerizer({ workDir });
  const running = Object.keys(configs).filter((each) => !orphans.includes(each));
  expect(await owner.recover()).toMatchObject({ running, orphans, warnings: [] });
  await eventually(() => !doomed.some(isAlive) && !cgroups[id].some(existsSync));
  expect(running.filter((each) => !isAlive(pids[each]))).toEqual([]);
  expect((await owner.launch(id, { command: SLEEP, ...configs[id] })).alreadyLaunched).toBe(false);
});

test('a container whose launcher is stopped is reported and kept, and the rest are served', async () => {
  const { workDir, pids } = await leaveRunning({ stopped: { command: onCue('exit 6') }, good: {} });
  const launcher = parentPidOf(pids.stopped);
  process.kill(launcher, 'SIGSTOP');
  await eventually(() => readFileSync(`/proc/${launcher}/stat`, 'latin1').includes(') T '));
  const { ended } = startProcess(
    nodeProgram(`
      const owner = new isometer.Containerizer({ workDir: ${JSON.stringify(workDir)} });
      console.log(JSON.stringify(await owner.recover()));`),
    { timeout: isEmulated ? 60_000 : 9000 },
  );
  const { stdout, code } = await ended.finally(() => process.kill(launcher, 'SIGCONT'));
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    running: ['good'],
    damaged: [{ id: 'stopped', reason: expect.stringContaining(`process ${launcher}, does not answer`) }],
  });
  cue(workDir, 'stopped');
  expect((await containerizer({ workDir }).wait('stopped')).exitCode).toBe(6);
});

test('a container whose launcher is stopped can be given up', async () => {
  const { workDir, pids, cgroups } = await leaveRunning({ job: {} });
  const launcher = parentPidOf(pids.job);
  process.kill(launcher, 'SIGSTOP');
  await eventually(() => readFileSync(`/proc/${launcher}/stat`, 'latin1').includes(') T '));
  await containerizer({ workDir }).remove('job');
  expect([[launcher, pids.job].filter(isAlive), cgroups.job.filter(existsSync)]).toEqual([[], []]);
});

test.for(['destroy', 'wait'])(
  'a termination is still on disk at the moment that %s returns it',
  async (call) => {
    const { workDir } = await leaveRunning({ job: {} });
    const { ended } = startProcess(
      nodeProgram(`
      const owner = new isometer.Containerizer({ workDir: ${JSON.stringify(workDir)} });
      await owner.kill('job', '${call === 'wait' ? 'SIGKILL' : 'SIGCONT'}');
      await owner.${call}('job');
      // Time enough for an erasure that had begun on another thread.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
      process.kill(process.pid, 'SIGKILL');`),
    );
    expect((await ended).signal).toBe('SIGKILL');
    expect((await containerizer({ workDir }).wait('job'))?.signal).toBe('SIGKILL');
  },
);

test.for(['', 'process.exit()'])(
  'an owner that exits without closing leaves no empty cgroup: %s',
  async (last, context) => {
    needCgroups(context, 'freezer');
    const workDir = scratchDirectory();
    const { ended } = startProcess(
      nodeProgram(`
      const owner = new isometer.Containerizer({ workDir: ${JSON.stringify(workDir)} });
      await (await owner.launch('job', { command: ['true'] })).wait();
      ${last}`),
    );
    expect((await ended).code).toBe(0);
    const left = containerizerCgroupsOf(workDir);
    await containerizer({ workDir }).recover();
    expect(left).toEqual([]);
  },
);

test("a copy of a work directory does not touch the original's containers", async (context) => {
  needCgroups(context, 'freezer');
  const { workDir, pids } = await leaveRunning({ job: {} });
  const copy = scratchDirectory();
  cpSync(workDir, copy, { recursive: true, filter: (path) => !path.endsWith('.sock') });
  const owner = containerizer({ workDir: copy });
  expect((await owner.recover()).damaged).toEqual([{ id: 'job', reason: expect.stringContaining('a copy') }]);
  await owner.remove('job');
  expect(isAlive(pids.job)).toBe(true);
});

test('a missing cgroup is a warning', async (context) => {
  needCgroups(context, 'freezer');
  const { workDir, pids, cgroups } = await leaveRunning({ job: {} });
  const gone = cgroups.job.at(-1);
  const refuge = existsSync(`${dirname(gone)}/isometer.launchers`)
    ? `${dirname(gone)}/isometer.launchers`
    : dirname(gone);
  writeFileSync(`${refuge}/cgroup.procs`, `${pids.job}`);
  for (const directory of [`${gone}/leaf`, gone].filter(existsSync)) rmdirSync(directory);
  const owner = containerizer({ workDir });
  expect(await owner.recover()).toMatchObject({
    running: ['job'],
    warnings: [expect.stringContaining(gone)],
  });
  expect((await owner.usage('job')).processes).toBe(1);
  expect((await owner.destroy('job')).signal).toBe('SIGKILL');
});

test('an error names the cgroup, hierarchy, container and cause, and recovery can be tried again', async (context) => {
  needCgroups(context, 'freezer');
  const { workDir, pids } = await leaveRunning({ a: {}, b: {} });
  const sound = readFileSync(checkpointOf(workDir, 'b'));
  let bad: { path: string; hierarchy: string };
  editCheckpoint(workDir, 'b', ({ placement }) => {
    bad = { ...placement.cgroups.freezer, path: `${placement.cgroups.freezer.path}/cgroup.procs` };
    return { placement: { ...placement, cgroups: { freezer: bad } } };
  });
  const owner = containerizer({ workDir });
  const error = await owner.recover().catch((failure) => failure);
  writeFileSync(checkpointOf(workDir, 'b'), sound);
  expect(error.code).toBe('RECOVERY_FAILED');
  for (const part of [bad.path, `hierarchy ${bad.hierarchy}`, '"b"', 'ENOTDIR'])
    expect(error.message).toContain(part);
  expect([(await owner.recover()).running, Object.values(pids).every(isAlive)]).toEqual([['a', 'b'], true]);
});

test('an isolator that cannot recover fails the recovery, and harms no container', async () => {
  const { workDir } = await leaveRunning({ job: {} });
  const recover = () => Promise.reject(new Error('planned failure'));
  await expect(containerizer({ workDir, isolators: [{ name: 'own', recover }] }).list()).rejects.toThrow(
    /own .*planned/,
  );
  expect(await containerizer({ workDir }).list()).toEqual(['job']);
});

test.for([
  ['cut short', (text) => text.slice(0, 50), /not JSON/],
  ['empty', () => '', /not JSON/],
  ['newer', (text) => text.replace('"version": 1', '"version": 99'), /version 99.*upgrade/],
  ['of the wrong shape', (text) => text.replace(/"pid": \d+/, '"pid": -1'), /invalid at pid/],
])('a checkpoint that is %s is kept and reported, and the others recover', async ([, spoil, reason]) => {
  const { workDir, pids, cgroups } = await leaveRunning({ bad: {}, 'bad.step': {}, good: {} });
  const spoilt = spoil(readFileSync(checkpointOf(workDir, 'bad'), 'utf8'));
  writeFileSync(checkpointOf(workDir, 'bad'), spoilt);
  const owner = containerizer({ workDir });
  expect(await owner.recover()).toMatchObject({
    running: ['good'],
    orphans: [],
    damaged: [{ id: 'bad', reason: expect.stringMatching(reason) }, { id: 'bad.step' }],
  });
  expect([readFileSync(checkpointOf(workDir, 'bad'), 'utf8'), isAlive(pids.bad)]).toEqual([spoilt, true]);
  await expect(owner.launch('bad', { command: SLEEP })).rejects.toMatchObject({ code: 'DAMAGED_CHECKPOINT' });
  await owner.remove('bad');
  expect([isAlive(pids.bad), isAlive(pids['bad.step']), cgroups.bad.filter(existsSync)]).toEqual([
    false,
    false,
    [],
  ]);
});

test.for([
  ['a reused pid', ({ startTicks }) => ({ startTicks: startTicks - 1 }), /left no record/],
  ['a reboot', () => ({ bootId: 'an earlier boot' }), /rebooted/],
])('after %s, the process that has the pid now is left alone', async ([, change, message], context) => {
  const { workDir, pids } = await leaveRunning({ job: {} }, { cgroup: false });
  await kill(parentPidOf(pids.job));
  context.onTestFinished(() => kill(pids.job));
  editCheckpoint(workDir, 'job', change);
  const owner = containerizer({ workDir, cgroup: false });
  expect((await owner.recover()).ended).toEqual(['job']);
  expect(await owner.wait('job')).toMatchObject({
    exitCode: null,
    signal: null,
    message: expect.stringMatching(message),
  });
  expect(isAlive(pids.job)).toBe(true);
});

describe('a restart with other isolators', () => {
  test.for([undefined, 'cgroups/cpu,posix/cpu'])(
    'perf newly enabled, from isolation %s',
    async (isolation, context) => {
      need(context, 'perf');
      const { workDir } = await leaveRunning({ old: {} }, { isolation });
      const owner = containerizer({
        workDir,
        perf: { events: 'task-clock', duration: '50ms', interval: '100ms' },
      });
      await owner.launch('new', { command: sh('while :; do :; done') });
      await eventually(async () => (await owner.usage('new')).perf.task_clock?.value > 0);
      const usage = await owner.usage('old');
      expect([cpuSeconds(usage) >= 0, usage.perf]).toEqual([true, undefined]);
    },
  );

  test('perf goes on for a container that had it', async (context) => {
    needCgroups(context, 'perf_event');
    need(context, 'perf-cgroup');
    const { workDir } = await leaveRunning({
      job: { command: sh('while :; do :; done'), events: 'task-clock' },
    });
    const restarted = Date.now();
    const owner = containerizer({ workDir });
    await eventually(async () => (await owner.usage('job')).perf.task_clock.value > 50);
    expect((await owner.usage('job')).perfWindow.timestamp).toBeGreaterThanOrEqual(restarted - 5);
  });

  test('an isolator removed', async (context) => {
    needCgroups(context, 'memory');
    const { workDir, cgroups } = await leaveRunning({ job: { limits: { memory: '64M' } } });
    const owner = containerizer({ workDir, isolation: 'cgroups/cpu' });
    expect(await owner.usage('job')).not.toHaveProperty('memory');
    await expect(owner.update('job', { limits: { memory: '1G' } })).rejects.toMatchObject({
      code: 'LIMIT_UNENFORCEABLE',
    });
    await owner.destroy('job');
    await owner.close();
    expect([cgroups.job.filter(existsSync), containerizerCgroupsOf(workDir)]).toEqual([[], []]);
  });
});

test('closing waits for a launcher that is still exiting, and leaves no cgroup', async (context) => {
  needCgroups(context, 'unified');
  const { workDir } = await leaveRunning({ job: {} });
  const launchers = containerizerCgroupsOf(workDir)
    .map((path) => `${path}/isometer.launchers`)
    .find(existsSync);
  const owner = containerizer({ workDir });
  await owner.destroy('job');
  // It stands in for a launcher that has answered, and has not yet gone.
  const { child } = startProcess(SLEEP);
  writeFileSync(`${launchers}/cgroup.procs`, `${child.pid}`);
  setTimeout(() => child.kill('SIGKILL'), 200);
  await owner.close();
  expect(containerizerCgroupsOf(workDir)).toEqual([]);
});

test('a work directory of format 1 opens whole', async () => {
  const workDir = scratchDirectory();
  cpSync(`${import.meta.dirname}/fixtures/work-directory-v1`, workDir, { recursive: true });
  expect(await readCheckpoint(`${workDir}/containers/gpu`)).toMatchObject({
    allotment: { limits: { gpus: 1 } },
    rootfs: '/srv/images/trainer',
    gpus: { uuids: ['GPU-5a000001-0000-4000-8000-000000000001'], enforcement: 'cgroup' },
  });
  const owner = containerizer({ workDir });
  expect(await owner.recover()).toEqual({
    running: [],
    ended: ['exited', 'finished', 'gpu', 'running', 'running.step'],
    orphans: [],
    damaged: [],
    warnings: [],
  });
  expect(await owner.wait('exited')).toMatchObject({ exitCode: 9, usage: { method: { cpu: 'rusage' } } });
  expect(await owner.wait('finished')).toMatchObject({
    signal: 'SIGTERM',
    limitation: 'timeout',
    wallSeconds: expect.closeTo(0.1, 1),
  });
  expect((await owner.wait('running')).message).toContain('rebooted');
});
