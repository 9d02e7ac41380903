import { expect, test } from 'vitest';
import { needCgroups, scratchDirectory, sh } from '../support/containers.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';

/** Runs `source` in an owner whose `hog()` takes every free descriptor, until what it returns is called. */
async function inCrampedOwner(source: string) {
  const program = nodeProgram(`
    import { closeSync, existsSync, openSync } from 'node:fs';
    import { setTimeout as sleep } from 'node:timers/promises';
    function hog() {
      const held = [];
      const take = () => { try { for (;;) held.push(openSync('/dev/null')); } catch {} };
      take();
      const timer = setInterval(take, 1);
      return () => { clearInterval(timer); for (const fd of held) closeSync(fd); };
    }
    const owner = new isometer.Containerizer();
    ${source}
    console.log(JSON.stringify(await job.wait()));
    await owner.close();`);
  const { stdout, stderr } = await startProcess(sh('ulimit -n 200; exec "$@"', 'sh', ...program)).ended;
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

test('a peak that could not be sampled is absent, not low', async () => {
  const { usage } = await inCrampedOwner(`
    const command = ['sh', '-c', 'read cue; sleep 600 & sleep 1'];
    const job = await owner.launch('job', { command, interval: '10ms', stdio: ['pipe'] });
    const release = hog();
    job.stdin.write('\\n');
    await sleep(1000);
    release();`);
  expect(usage.memory?.peakRssBytes).toBeUndefined();
  expect(usage.unavailable['memory.peakRssBytes']).toContain('ulimit -n');
});

test('an OOM that could not be looked into at once still ends the container', async (context) => {
  needCgroups(context, 'memory');
  const termination = await inCrampedOwner(`
    const command = ['sh', '-c', 'read cue; tail /dev/zero; exec sleep 600'];
    const limits = { memory: '32M', timeout: '20s' };
    const job = await owner.launch('job', { command, limits, stdio: ['pipe'] });
    await sleep(100);
    const release = hog();
    job.stdin.write('\\n');
    await new Promise((resolve) => owner.once('warning', resolve).once('limitation', resolve));
    await sleep(300);
    release();`);
  expect(termination).toMatchObject({ limitation: 'memory', signal: 'SIGKILL' });
});

test('an OOM that ends the container while no descriptor is free is still named', async (context) => {
  needCgroups(context, 'memory');
  const termination = await inCrampedOwner(`
    const command = ['sh', '-c', 'read cue; exec tail /dev/zero'];
    const job = await owner.launch('job', { command, limits: { memory: '16M' }, stdio: ['pipe'] });
    await sleep(100);
    const release = hog();
    job.stdin.write('\\n');
    while (existsSync('/proc/' + job.pid)) await sleep(10);
    await sleep(200);
    release();`);
  expect(termination).toMatchObject({ limitation: 'memory', signal: 'SIGKILL' });
});

test('with no inotify to be had, an OOM is noticed and a new cgroup is found', async (context) => {
  needCgroups(context, 'memory');
  // This limit belongs to the new user namespace alone.
  const script = 'echo 0 > /proc/sys/user/max_inotify_instances && exec "$@"';
  const wrapper = ['unshare', '--map-root-user', ...sh(script, 'sh')];
  need(context, 'user-namespace');
  const program = nodeProgram(`
    import { watch } from 'node:fs';
    import { dirname } from 'node:path';
    try { watch('/').close(); } catch ({ code }) { console.log(code); }
    const owner = new isometer.Containerizer();
    const command = ['sh', '-c', 'read cue; tail /dev/zero; exec sleep 600'];
    const job = await owner.launch('job', { command, limits: { memory: '16M' }, stdio: ['pipe'] });
    const cgroupsUnder = dirname((await owner.status('job')).cgroups[0]);
    const cgroups = isometer.monitor({ cgroupsUnder }, { interval: '50ms' });
    const later = await owner.launch('later', { command: ['sleep', '600'] });
    for await (const { began } of cgroups) if (began.some(({ name }) => name.endsWith('/later'))) break;
    job.stdin.write('\\n');
    console.log((await job.wait()).limitation);
    await later.destroy();
    await owner.close();`);
  expect((await startProcess([...wrapper, ...program]).ended).stdout).toBe('EMFILE\nmemory\n');
});

test('a call that finds no descriptor has a code of ours, and names the cause', async () => {
  const errors = await inCrampedOwner(`
    await isometer.usage(process.pid);
    const release = hog();
    const describe = ({ code, message }) => code + ' ' + message;
    const errors = [await isometer.run(['true']).catch(describe), await isometer.usage(process.pid).catch(describe)];
    release();
    const job = { wait: () => errors };`);
  expect(errors[0]).toMatch(/^LAUNCH_FAILED .*too many open files/i);
  expect(errors[1]).toMatch(/^PROCESS_UNREADABLE .*ulimit -n/);
});

test('a disk with no room for a directory is named as full', async (context) => {
  need(context, 'mounts');
  const workDir = scratchDirectory();
  const program = nodeProgram(`
    import { mkdirSync } from 'node:fs';
    const owner = new isometer.Containerizer({ workDir: '${workDir}', cgroup: false });
    await owner.recover();
    try { for (let count = 0; ; count++) mkdirSync('${workDir}/' + count); } catch {}
    await owner.launch('job', { command: ['true'] }).catch(({ message }) => console.log(message));
    await owner.close();`);
  const onSmallDisk = sh('mount -t tmpfs -o nr_inodes=16 none "$0" && exec "$@"', workDir, ...program);
  expect((await startProcess(['unshare', '--mount', ...onSmallDisk]).ended).stdout).toContain('ENOSPC');
});
