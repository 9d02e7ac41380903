import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { expect, test } from 'vitest';
import { Containerizer, run } from '../../lib/index.js';
import { containerizer, SLEEP, scratchDirectory, sh } from '../support/containers.js';
import { isRoot } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, isometer } from '../support/node-process.js';
import { workload } from '../support/programs.js';
import { makeRootfs } from '../support/rootfs.js';

const read = (path: string) => readFileSync(path, 'utf8');
const mounting = (...mounts) => [{ name: 'mounts', prepare: () => ({ mounts }) }];

test('a rootfs is the whole of what the workload sees, with /proc, /sys and a small /dev', async (context) => {
  need(context, 'mounts');
  const rootfs = makeRootfs('sh', 'ls', workload('open-devices'));
  writeFileSync(`${rootfs}/marker`, 'inside\n');
  const script = `pwd; read line < /../marker; echo $line; test -e ${rootfs} || echo no host
    ls -d /proc/self/stat /sys/kernel /dev/stdout; open-devices /dev/null /dev/urandom /dev/ptmx`;
  const { stdout, stderr } = await run(sh(script), { rootfs, user: 65534, stdio: 'pipe' });
  expect(stdout + stderr).toBe(
    '/\ninside\nno host\n/dev/stdout\n/proc/self/stat\n/sys/kernel\nopen open open\n',
  );
  expect((await run(sh('pwd'), { rootfs, cwd: 'bin', stdio: 'pipe' })).stdout).toBe('/bin\n');
  expect(await isometer(['run', '--rootfs', rootfs, '--', 'sleep', '0']).ended).toMatchObject({ code: 127 });
});

test("no mount reaches the caller's namespace, even where its mounts are shared", async (context) => {
  need(context, 'mounts');
  const script = 'mount --make-rshared /; cat /proc/self/mountinfo; echo; "$@"; cat /proc/self/mountinfo';
  const command = [...CLI, 'run', '-q', '--rootfs', makeRootfs('true'), '--', 'true'];
  // The caller is itself a container with a namespace of its own, so that the host's mounts stay as they are.
  const [source, workDir] = [scratchDirectory(), scratchDirectory()];
  const owner = containerizer({ workDir, isolators: mounting({ source, target: 'any' }) });
  const guard = `test "$(readlink /proc/self/ns/mnt)" != "$0" || exit; ${script}`;
  await (
    await owner.launch('a', { command: sh(guard, readlinkSync('/proc/self/ns/mnt'), ...command) })
  ).wait();
  const [stdout, stderr] = ['stdout', 'stderr'].map((name) => read(`${workDir}/sandboxes/a/${name}`));
  const [before, after] = stdout.trim().split('\n\n');
  expect([before.includes(' shared:'), after, stderr]).toEqual([true, before, '']);
});

test('the sandbox is the working directory, and a nested container has the same root after a restart', async (context) => {
  need(context, 'mounts');
  const [rootfs, workDir] = [makeRootfs('sh', 'sleep'), scratchDirectory()];
  const owner = containerizer({ workDir });
  {
    await using first = new Containerizer({ workDir });
    await first.launch('a', { command: SLEEP, rootfs });
  }
  await (await owner.launch('a.b', { command: sh('pwd > here; echo nested > /left') })).wait();
  expect([read(`${workDir}/sandboxes/a/containers/b/here`), read(`${rootfs}/left`)]).toEqual([
    '/mnt/sandbox\n',
    'nested\n',
  ]);
});

test("an isolator's mounts are the container's alone, and read-only where asked", async (context) => {
  need(context, 'mounts');
  const [source, workDir] = [scratchDirectory(), scratchDirectory()];
  const isolators = mounting({ source, target: 'data/rw' }, { source, target: 'ro', readOnly: true });
  const owner = containerizer({ workDir, isolators });
  await (
    await owner.launch('a', { command: sh('echo kept > data/rw/file; cat ro/file; echo lost > ro/file') })
  ).wait();
  const sandbox = `${workDir}/sandboxes/a`;
  expect([read(`${source}/file`), read(`${sandbox}/stdout`), readdirSync(`${sandbox}/data/rw`)]).toEqual([
    'kept\n',
    'kept\n',
    [],
  ]);
  expect(read(`${sandbox}/stderr`)).toContain('Read-only file system');
});

test("an absolute link in a rootfs leads within it, and not to the host's files", async (context) => {
  need(context, 'mounts');
  const [rootfs, outside] = [makeRootfs('true'), scratchDirectory()];
  mkdirSync(`${rootfs}${outside}`, { recursive: true });
  symlinkSync(outside, `${rootfs}/link`);
  const owner = containerizer({ isolators: mounting({ source: scratchDirectory(), target: '/link/data' }) });
  await owner.launch('a', { command: ['true'], rootfs });
  expect([readdirSync(outside), existsSync(`${rootfs}${outside}/data`)]).toEqual([[], true]);
});

test('a container with no rootfs and no mounts stays in our mount namespace', async () => {
  const { pid } = await containerizer().launch('a', { command: SLEEP });
  expect(readlinkSync(`/proc/${pid}/ns/mnt`)).toBe(readlinkSync('/proc/self/ns/mnt'));
});

test('what cannot be entered or mounted is named', async (context) => {
  await expect(run(['true'], { rootfs: '/no/such' })).rejects.toThrow('"/no/such" is not a directory');
  await expect(run(['true'], { rootfs: '/' })).rejects.toThrow("the host's own root");
  if (!isRoot) await expect(run(['true'], { rootfs: scratchDirectory() })).rejects.toThrow('needs root');
  else {
    need(context, 'mounts');
    const owner = containerizer({ isolators: mounting({ source: '/no/such', target: scratchDirectory() }) });
    await expect(owner.launch('a', { command: ['true'] })).rejects.toThrow('cannot mount /no/such');
  }
});
