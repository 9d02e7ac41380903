// The released commit launches containers, and is killed. Today's code takes them over.
import { existsSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { leftoversOf } from '../crash/leftovers.js';
import {
  containerizer,
  control,
  cpuSeconds,
  isAlive,
  MiB,
  parentPidOf,
  SLEEP,
  scratchDirectory,
  sh,
} from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { startProcess } from '../support/node-process.js';
import { projectRoot, workload } from '../support/programs.js';

const RELEASED = `${projectRoot}/build-released`;
const onCue = (script, ...args) => sh(`until [ -e go ]; do sleep 0.02; done; ${script}`, ...args);

async function launchWithRelease(configs) {
  const workDir = scratchDirectory();
  const owner = containerizer({ workDir });
  const source = `
    import { Containerizer } from ${JSON.stringify(`${RELEASED}/dist/index.js`)};
    const owner = new Containerizer({ workDir: ${JSON.stringify(workDir)} });
    const pids = {};
    for (const [id, config] of Object.entries(${JSON.stringify(configs)})) pids[id] = (await owner.launch(id, config)).pid;
    console.log(JSON.stringify(pids));
    setInterval(() => {}, 1000);`;
  const env = { ...process.env, ISOMETER_NATIVE_DIR: undefined };
  const release = startProcess([process.execPath, '--input-type=module', '-e', source], { env });
  const pids = JSON.parse((await release.printed(/.*\n/))[0]);
  release.child.kill('SIGKILL');
  await release.ended;
  for (const pid of Object.values(pids))
    expect(readlinkSync(`/proc/${parentPidOf(pid)}/exe`)).toContain('/build-released/');
  const sandbox = (id) => `${workDir}/sandboxes/${id}`;
  return { workDir, owner, pids, sandbox, cue: (id) => writeFileSync(`${sandbox(id)}/go`, '') };
}

test('its containers can be recovered, updated, signalled, waited for, destroyed and launched again', async (context) => {
  need(context, 'released-build');
  const { workDir, owner, pids, sandbox, cue } = await launchWithRelease({
    plain: { command: sh('trap "echo after >&2; exit 3" TERM; echo before >&2; sleep 600 & wait') },
    'plain.nested': { command: SLEEP },
    ended: { command: onCue('echo old; "$0" 100; exit 42', workload('burn')) },
    timed: { command: SLEEP, limits: { timeout: '1h' } },
    spinning: { command: onCue('while :; do :; done'), limits: { cpuTime: '1h' } },
    doomed: { command: SLEEP },
  });
  const launcher = parentPidOf(pids.ended);
  cue('ended');
  await eventually(() => !isAlive(launcher));

  expect(await owner.recover()).toEqual({
    running: ['doomed', 'plain', 'plain.nested', 'spinning', 'timed'],
    ended: ['ended'],
    orphans: [],
    damaged: [],
    warnings: [],
  });
  const ended = await owner.wait('ended');
  expect(ended.exitCode).toBe(42);
  expect(cpuSeconds(ended.usage)).toBeGreaterThan(0.09);
  expect((await owner.status('plain')).pid).toBe(pids.plain);
  expect((await owner.usage('plain.nested')).processes).toBe(1);

  await owner.update('timed', { limits: { timeout: '1ms' } });
  expect((await owner.wait('timed')).limitation).toBe('timeout');
  await owner.update('spinning', { limits: { cpuTime: '100ms' } });
  cue('spinning');
  expect((await owner.wait('spinning')).limitation).toBe('cpu-time');
  expect((await owner.destroy('doomed')).signal).toBe('SIGKILL');

  expect((await (await owner.launch('plain.new', { command: sh('exit 5') })).wait()).exitCode).toBe(5);
  const nested = owner.wait('plain.nested');
  await owner.kill('plain');
  expect([(await owner.wait('plain')).exitCode, (await nested).signal]).toEqual([3, 'SIGKILL']);
  expect(readFileSync(`${sandbox('plain')}/stderr`, 'utf8')).toBe('before\nafter\n');

  await (await owner.launch('ended', { command: sh('echo new') })).wait();
  const [time] = readdirSync(sandbox('ended.earlier'));
  const logs = [`ended.earlier/${time}`, 'ended'].map((path) =>
    readFileSync(`${sandbox(path)}/stdout`, 'utf8'),
  );
  expect(logs).toEqual(['old\n', 'new\n']);
  await owner.close();
  expect(leftoversOf(workDir)).toEqual([]);
});

test('their limits hold, and can be changed', async (context) => {
  need(context, 'released-build', 'cgroup:memory', 'cgroup:pids');
  const { owner, cue } = await launchWithRelease({
    job: { command: onCue('exec "$0" hold 200', workload('actor')), limits: { memory: '64M', pids: 50 } },
    'job.own': { command: SLEEP, shareCgroups: false, limits: { pids: 5 } },
  });
  expect((await owner.status('job')).limits).toEqual({ memoryBytes: 64 * MiB, pids: 50 });
  expect(await control(owner, 'job.own', 'pids.max')).toBe('5');
  await owner.update('job.own', { limits: { pids: 7 } });
  await owner.update('job', { limits: { memory: '96M' } });
  expect(await control(owner, 'job.own', 'pids.max')).toBe('7');
  expect(await control(owner, 'job', 'memory.max', 'memory.limit_in_bytes')).toBe(`${96 * MiB}`);
  const { cgroups } = await owner.status('job');
  cue('job');
  expect((await owner.wait('job')).limitation).toBe('memory');
  expect(cgroups.filter(existsSync)).toEqual([]);
});

test('one whose launcher is killed is taken over, and its log goes on', async (context) => {
  need(context, 'released-build');
  const { owner, pids, sandbox, cue } = await launchWithRelease({
    job: { command: onCue('echo still here >&2') },
  });
  await owner.recover();
  process.kill(parentPidOf(pids.job), 'SIGKILL');
  cue('job');
  expect((await owner.wait('job')).message).toContain('lost');
  expect(readFileSync(`${sandbox('job')}/stderr`, 'utf8')).toBe('still here\n');
});
