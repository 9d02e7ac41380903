import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CgroupFollower } from '../../lib/sampling/cgroup-follower.js';
import { containerizer, needCgroups, SLEEP, scratchDirectory, sh } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { nodeProgram, startProcess } from '../support/node-process.js';

test('a cgroup that could not be added is tried again', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const mount = scratchDirectory();
  const add = vi.fn(({ path }) => path);
  add.mockImplementationOnce(() => {
    throw new Error('EMFILE');
  });
  const top = { path: '/', hierarchies: [{ mount, root: '/', controllers: [] }] };
  const follower = new CgroupFollower(top, { add });
  mkdirSync(`${mount}/new`);
  await eventually(() => vi.advanceTimersByTime(1000) && follower.targets.length > 0);
  follower.stop();
  expect([follower.targets, add.mock.calls.length]).toEqual([['/new'], 2]);
});

test('cgroups that cannot be listed for want of a descriptor have not ended', async (context) => {
  needCgroups(context, 'cpuacct');
  const { target } = await containerizer().launch('job', { command: SLEEP });
  const program = nodeProgram(`
    import { openSync } from 'node:fs';
    const cgroupsUnder = ${JSON.stringify(dirname(target.cgroups.cpuacct.path))};
    const watch = isometer.monitor({ cgroupsUnder }, { interval: '50ms', metrics: ['cpu'] });
    const hog = setInterval(() => { try { for (;;) openSync('/dev/null'); } catch {} }, 1);
    let ended = 0;
    for await (const batch of watch) {
      ended += batch.ended.length;
      if (ended > 0 || batch.timeSeconds.at(-1) > 1.3) break;
    }
    clearInterval(hog);
    process.exitCode = ended;`);
  const cramped = startProcess(sh('ulimit -n 200; exec "$@"', 'sh', ...program));
  expect(await cramped.ended).toMatchObject({ code: 0, stderr: '' });
});
