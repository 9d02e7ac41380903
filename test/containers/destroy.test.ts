import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import {
  containerizer,
  firstLine,
  isAlive,
  needCgroups,
  processesWith,
  SLEEP,
  sh,
} from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { ownCgroup } from '../support/own-cgroups.js';
import { workload } from '../support/programs.js';

const token = () => `token-${Math.random()}`;

async function expectDestroyed(owner, id = 'job') {
  const { cgroups, pid } = await owner.status(id);
  expect((await owner.destroy(id)).signal).toBe('SIGKILL');
  expect([isAlive(pid), cgroups.filter(existsSync)]).toEqual([false, []]);
}

test('a fork loop under a pids limit', async (context) => {
  needCgroups(context, 'pids');
  const owner = containerizer();
  const word = token();
  const command = [workload('fork-loop'), '500', word];
  const { stdout } = await owner.launch('job', { command, limits: { pids: 20 }, stdio: 'pipe' });
  expect(await firstLine(stdout)).toBe('refused');
  expect(processesWith(word).length).toBeLessThanOrEqual(20);
  await expectDestroyed(owner);
  expect(processesWith(word)).toEqual([]);
});

test.for([true, false])(
  'processes that keep forking, leave the session and ignore SIGTERM, with cgroup: %s',
  async (cgroup) => {
    const owner = containerizer({ cgroup });
    const word = token();
    const script = `trap "" TERM; (setsid "$0" 100 ${word} &); while :; do (setsid sh -c 'sleep 0.05; :' ${word} &); sleep 0.01; done`;
    await owner.launch('job', { command: sh(script, workload('fork-loop')) });
    await eventually(() => processesWith(word).length > 10);
    await owner.kill('job', 'SIGTERM');
    await expectDestroyed(owner);
    expect(processesWith(word)).toEqual([]);
  },
);

function freeze(directory: string): Promise<unknown> {
  const isV2 = existsSync(`${directory}/cgroup.freeze`);
  return eventually(() => {
    // v1 can stay FREEZING until it is asked again.
    writeFileSync(`${directory}/${isV2 ? 'cgroup.freeze' : 'freezer.state'}`, isV2 ? '1' : 'FROZEN');
    return /frozen 1|FROZEN/.test(
      readFileSync(`${directory}/${isV2 ? 'cgroup.events' : 'freezer.state'}`, 'utf8'),
    );
  });
}

test.for(['', '/inner/deeper'])('a frozen cgroup at "%s"', async (beneath, context) => {
  needCgroups(context, 'freezer');
  const owner = containerizer();
  const { pid } = await owner.launch('job', { command: SLEEP });
  const directory = (await owner.status('job')).cgroups[0] + beneath;
  if (beneath) {
    mkdirSync(directory, { recursive: true });
    writeFileSync(`${directory}/cgroup.procs`, `${pid}`);
  }
  await freeze(directory);
  await expectDestroyed(owner);
});

test('a time limit ends a workload that froze a cgroup of its own', async (context) => {
  needCgroups(context, 'freezer');
  const owner = containerizer();
  const job = await owner.launch('job', { command: sh('sleep 600 & echo $!; wait'), stdio: 'pipe' });
  const child = Number(await firstLine(job.stdout));
  const { cgroups } = await owner.status('job');
  const inner = `${cgroups[0]}/inner/deeper`;
  mkdirSync(inner, { recursive: true });
  writeFileSync(`${inner}/cgroup.procs`, `${child}`);
  await freeze(inner);
  await owner.update('job', { limits: { timeout: '1ms', killGrace: '50ms' } });
  expect((await job.wait()).limitation).toBe('timeout');
  expect([isAlive(child), cgroups.filter(existsSync)]).toEqual([false, []]);
});

test('a process that was frozen in a v1 cgroup that is not ours', async (context) => {
  need(context, 'root', 'v1:freezer');
  const owner = containerizer({ cgroup: false });
  const { pid } = await owner.launch('job', { command: SLEEP });
  const directory = `${ownCgroup(1, 'freezer').path}/isometer-test-${process.pid}`;
  mkdirSync(directory);
  context.onTestFinished(async () => {
    writeFileSync(`${directory}/freezer.state`, 'THAWED');
    await eventually(() => !isAlive(pid));
    rmdirSync(directory);
  });
  writeFileSync(`${directory}/cgroup.procs`, `${pid}`);
  await freeze(directory);
  await expectDestroyed(owner);
});

test('cgroups that the workload made, deeper than a path can reach', async (context) => {
  needCgroups(context, 'freezer');
  const owner = containerizer();
  const script = `read where; cd "$where"; for i in $(seq 20); do mkdir "$0" && cd -P "$0" || break; done 2>/dev/null
    echo $$ > cgroup.procs; echo $?; exec sleep 600`;
  const job = await owner.launch('job', { command: ['bash', '-c', script, 'x'.repeat(250)], stdio: 'pipe' });
  job.stdin.write(`${(await owner.status('job')).cgroups[0]}\n`);
  expect(await firstLine(job.stdout)).toBe('0');
  await expectDestroyed(owner);
});
