import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startRun } from '../../lib/containers/run.js';
import { run } from '../../lib/index.js';
import { containerizer, needCgroups, SLEEP, scratchDirectory, sh } from '../support/containers.js';

test('a run waits for its observers, which see its cgroups before exec and after the last exit', async (context) => {
  needCgroups(context, 'cpuacct');
  const ran = `${scratchDirectory()}/ran`;
  const seen = [];
  let cgroup: string;
  const look = async () => {
    await sleep(100);
    seen.push({ ran: existsSync(ran), cgroup: existsSync(cgroup) });
  };
  const begin = ({ cgroups }) => {
    cgroup = cgroups.cpuacct.path;
    return look();
  };
  await (await startRun(['touch', ran], {}, { observers: [{ begin, end: look }] })).result;
  expect(seen).toEqual([
    { ran: false, cgroup: true },
    { ran: true, cgroup: true },
  ]);
  expect(existsSync(cgroup)).toBe(false);
});

test('an observer that fails to begin keeps the command from running, and is still ended', async () => {
  const ran = `${scratchDirectory()}/ran`;
  let ends = 0;
  const observer = { begin: () => Promise.reject(new Error('no room')), end: async () => ends++ };
  await expect(startRun(['touch', ran], {}, { observers: [observer] })).rejects.toThrow('no room');
  expect([existsSync(ran), ends]).toEqual([false, 1]);
});

test('a peak of memory that is absent names sampling as a fix, and sampling gives it', async () => {
  const owner = containerizer({ cgroup: false });
  await owner.launch('plain', { command: SLEEP });
  await owner.launch('sampled', { command: SLEEP, interval: '10ms' });
  expect((await owner.usage('plain')).unavailable['memory.peakBytes']).toMatch(/interval/);
  expect((await owner.destroy('plain')).usage.unavailable['memory.peakBytes']).toMatch(/interval/);
  expect((await owner.destroy('sampled')).usage.memory.peakBytes).toBeGreaterThan(0);
});

test('asking after short jobs as they start and end gives no warning', async () => {
  const owner = containerizer();
  const warnings = [];
  owner.on('warning', (message) => warnings.push(message));
  let answers = 0;
  for (let round = 0; round < 10; round++) {
    let ended = false;
    const job = owner.launch('job', { command: ['true'] }).then((handle) => handle.wait());
    void job.finally(() => (ended = true));
    while (!ended) {
      const asked = await Promise.allSettled([owner.status('job'), sleep(0)]);
      if (asked[0].status === 'fulfilled') answers++;
    }
    await job;
  }
  expect(answers).toBeGreaterThan(10);
  expect(warnings).toEqual([]);
});

test('20,000 variables and 150,000 arguments all reach the command', async () => {
  const env = Object.fromEntries(Array.from({ length: 20_000 }, (_, index) => [`V${index}`, `${index}`]));
  const { stdout } = await run(['/usr/bin/env'], { env, stdio: 'pipe' });
  expect(stdout).toBe(
    Object.entries(env)
      .map(([name, value]) => `${name}=${value}\n`)
      .join(''),
  );
  const counted = await run([...sh('echo $#', 'sh'), ...Array(150_000).fill('x')], { stdio: 'pipe' });
  expect(counted.stdout).toBe('150000\n');
});

test.for([
  ['past what any kernel takes', [`${'x'.repeat(32e6)}`]],
  ['past what this kernel takes', Array(2).fill('x'.repeat(2.5e6))],
])('a command %s is refused, with the limits', async ([, args]) => {
  await expect(run(['true', ...args])).rejects.toMatchObject({
    code: 'COMMAND_NOT_EXECUTABLE',
    message: expect.stringMatching(/^true: cannot execute: argument list too long.*128 KiB.*in a file/),
  });
});
