// The tests do to a container what systemd does on cgroup v1. Only the answer about the unit is made up.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { containerizer, SLEEP, scratchDirectory, sh } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { ownCgroup } from '../support/own-cgroups.js';
import { workload } from '../support/programs.js';

vi.mock('../../lib/cgroup/systemd-unit.js', async (original) => ({
  ...(await original()),
  hasSystemd: () => true,
}));
vi.mock('../../lib/cgroup/strays.js', async (original) => ({
  ...(await original()),
  unitThatLosesWorkloads: async () => ({ name: 'app.service', manager: 'system' }),
}));

const read = (path: string) => readFileSync(path, 'utf8').trim();

/** Launches `command` under a memory limit, and moves it out of its memory cgroup into ours. */
async function launchAndMoveOut(context, command: string[], then = (_cgroup: string) => {}) {
  need(context, 'v1:memory', 'cgroup:freezer');
  const [owner, warnings] = [containerizer(), []];
  owner.on('warning', (warning) => warnings.push(warning));
  const container = await owner.launch('a', { command, limits: { memory: '32M' } });
  const cgroup = (await owner.status('a')).cgroups.find((path) => existsSync(`${path}/memory.stat`));
  const pid = read(`${cgroup}/cgroup.procs`);
  writeFileSync(`${ownCgroup(1, 'memory').path}/cgroup.procs`, pid);
  then(cgroup);
  await eventually(() => warnings.length > 0);
  expect(warnings).toEqual([expect.stringMatching(/out of its memory cgroup.*app\.service\. It is back/)]);
  expect([read(`${cgroup}/cgroup.procs`), read(`${cgroup}/memory.limit_in_bytes`)]).toEqual([
    pid,
    '33554432',
  ]);
  return { owner, container };
}

test('after a move, the figures of that cgroup are absent, and the others stay', async (context) => {
  const { owner } = await launchAndMoveOut(context, SLEEP);
  const { memory, cpu, unavailable } = await owner.usage('a');
  expect(memory?.peakBytes).toBeUndefined();
  expect(unavailable['memory.peakBytes']).toContain('systemd moved it');
  expect(cpu.userSeconds).toBeGreaterThanOrEqual(0);
});

test('in a cgroup that was removed and made again, the OOM of a child still ends the container', async (context) => {
  const go = `${scratchDirectory()}/go`;
  execFileSync('mkfifo', [go]);
  const command = sh('read _ <"$0"; "$1" hold 200; exec sleep 600', go, workload('actor'));
  const { container } = await launchAndMoveOut(context, command, rmdirSync);
  writeFileSync(go, '\n');
  expect((await container.wait()).limitation).toBe('memory');
});

test("a cgroup that was made again for a nested container's sake gets its limits back too", async (context) => {
  await launchAndMoveOut(context, SLEEP, (cgroup) => {
    rmdirSync(cgroup);
    mkdirSync(`${cgroup}/nested.b`, { recursive: true });
  });
});
