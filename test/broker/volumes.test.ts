import { spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { expect, test, vi } from 'vitest';
import { measureTree } from '../../lib/native/tree.js';
import { MiB, SLEEP, scratchDirectory } from '../support/containers.js';
import { isRoot } from '../support/machine.js';
import { has, need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { HOST, ISOLATION, join, openBroker, UNTIL_DONE, workDirectory } from './harness.js';
import { launch, task, volume } from './simulation.js';

const mounting = vi.hoisted(() => ({ isAllowed: true }));
vi.mock('../../lib/common/capabilities.js', async (original) => {
  const real = await original();
  return { ...real, hasCapability: (name) => mounting.isAllowed && real.hasCapability(name) };
});

const create = (volumes) => ({ type: 'create', volumes });
const using = (id, volumes, command, more = {}) =>
  task(id, volumes.plus('cpus:0.5;mem:32'), { command, ...more });
const shared = volume('v', { shared: true });
const read = (path) => readFileSync(path, 'utf8');

async function withVolumesBy(way, context) {
  if (way === 'mount') need(context, 'mounts');
  mounting.isAllowed = way === 'mount';
  const opened = await openBroker().finally(() => Object.assign(mounting, { isAllowed: true }));
  return { ...opened, client: await join(opened.broker) };
}

const WAYS = ['mount', 'link'];

test.for(WAYS)(
  'by %s, data outlives the task and its sandbox (AccessPersistentVolume)',
  async (way, context) => {
    const { client, workDir } = await withVolumesBy(way, context);
    const made = volume('id1', { containerPath: 'path1' });
    await client.accept([create(made), launch(using('t', made, 'echo abc > path1/file'))]);
    const { state, sandbox } = await client.ended('t');
    expect([state, readdirSync(sandbox).sort()]).toEqual(['TASK_FINISHED', ['stderr', 'stdout']]);
    expect((await client.pool()).volumes).toEqual([...made]);

    await client.accept([
      launch(using('u', volume('id1', { containerPath: 'a/b' }), 'cat a/b/file; sleep 600')),
    ]);
    const running = await client.running('u');
    await vi.waitFor(() => expect(read(`${running.sandbox}/stdout`)).toBe('abc\n'), 10_000);
    rmSync(running.sandbox, { recursive: true });
    await client.framework.kill('u');
    await client.ended('u');
    expect(read(`${workDir}/volumes/roles/db/id1/file`)).toBe('abc\n');
    expect((await client.pool()).volumes).toEqual([...made]);
  },
);

test.for(WAYS)(
  'by %s, tasks of any user write one volume at once (SharedPersistentVolumeMultipleTasks)',
  async (way, context) => {
    const { client, broker } = await withVolumesBy(way, context);
    const meet = (own, other) => `echo > v/${own}; until [ -e v/${other} ]; do sleep 0.02; done`;
    const executor = { id: 'e', resources: shared.plus('cpus:0.1;mem:32;disk:1') };
    await client.accept([
      create(shared),
      launch(
        using('a', shared, meet('a', 'b'), { user: isRoot ? '65534' : undefined }),
        using('b', shared, meet('b', 'c')),
      ),
      { type: 'launchGroup', executor, tasks: [task('c', 'cpus:0.1', { command: meet('c', 'a') })] },
    ]);
    const endings = await Promise.all(['a', 'b', 'c'].map(client.ended));
    expect(endings.map(({ state }) => state)).toEqual(Array(3).fill('TASK_FINISHED'));
    const [{ path }] = broker.volumes();
    expect(readdirSync(path).sort()).toEqual(['a', 'b', 'c']);
    expect(statSync(`${path}/a`).uid).toBe(isRoot ? 65534 : process.getuid());
  },
);

test.for(WAYS)('by %s, read-only is enforced or refused', async (way, context) => {
  const { client, broker } = await withVolumesBy(way, context);
  const { path } = await broker.createVolume({ role: 'db', id: 'v', size: 64, shared: true });
  writeFileSync(`${path}/file`, 'abc');
  await client.accept([
    launch(using('t', volume('v', { shared: true, readOnly: true }), 'cat v/file; rm v/file')),
  ]);
  const { state, message, sandbox } = await client.ended('t');
  if (way === 'mount') expect([state, read(`${sandbox}/stdout`)]).toEqual(['TASK_FAILED', 'abc']);
  else expect([state, message]).toEqual(['TASK_ERROR', expect.stringContaining('cannot be made read-only')]);
  expect(read(`${path}/file`)).toBe('abc');
});

test("B destroys a shared volume, and A's offer is rescinded and recovered (SharedPersistentVolumeRescindOnDestroy)", async () => {
  const { broker } = await openBroker();
  const a = await join(broker);
  await a.accept([create(shared), launch(using('t', shared, `echo > v/file; ${UNTIL_DONE}`))], {
    refuseFor: '1h',
  });
  const b = await join(broker);
  expect((await b.pool()).volumes).toEqual([...shared]);
  const [{ path, usedBy }] = broker.volumes();
  expect(usedBy).toEqual([{ frameworkId: a.framework.id, taskId: 't' }]);
  await expect(broker.destroyVolume({ role: 'db', id: 'v' })).rejects.toMatchObject({
    code: 'VOLUME_IN_USE',
  });
  await a.framework.revive();
  await a.framework.kill('t');
  await a.ended('t');
  expect((await a.pool()).equals(shared.plus('cpus:0.5;mem:32'))).toBe(true);
  const held = [...a.offers.keys()];
  await b.framework.suppress();
  expect(await b.accept([{ type: 'destroy', volumes: shared }])).toMatchObject([
    { state: 'OPERATION_FINISHED' },
  ]);
  expect([a.rescinded, b.rescinded, existsSync(path)]).toEqual([held, [], false]);
  expect((await a.pool()).equals(HOST)).toBe(true);
});

test('a volume that is destroyed and created in one call starts empty', async () => {
  const { broker, workDir } = await openBroker();
  const { path } = await broker.createVolume({ role: 'db', id: 'v', size: 64, shared: true });
  writeFileSync(`${path}/old`, '');
  const client = await join(broker);
  await client.accept([
    { type: 'destroy', volumes: shared },
    create(shared),
    launch(using('t', shared, 'echo > v/new')),
  ]);
  await client.ended('t');
  expect([readdirSync(path), readdirSync(`${workDir}/volumes/trash`)]).toEqual([['new'], []]);
});

test('data of no known volume is neither adopted nor deleted', async () => {
  const { broker, workDir } = await openBroker();
  const path = `${workDir}/volumes/roles/db/v`;
  mkdirSync(path, { recursive: true });
  writeFileSync(`${path}/file`, 'abc');
  await expect(broker.createVolume({ role: 'db', id: 'v', size: 1 })).rejects.toThrow('is in the way');
  const client = await join(broker);
  const [result] = await client.accept([create(shared), launch(using('t', shared, 'rm v/file'))]);
  expect([result.state, (await client.ended('t')).reason]).toEqual([
    'OPERATION_FAILED',
    'REASON_CONTAINER_LAUNCH_FAILED',
  ]);
  expect([broker.volumes(), broker.state().total.equals(HOST), read(`${path}/file`)]).toEqual([
    [],
    true,
    'abc',
  ]);
});

test("a nested role's volumes are not inside its parent's", async () => {
  const { broker } = await openBroker();
  const outer = await broker.createVolume({ role: 'a', id: 'b', size: 1 });
  const inner = await broker.createVolume({ role: 'a/b', id: 'c', size: 1 });
  expect(readdirSync(outer.path)).toEqual([]);
  await broker.destroyVolume({ role: 'a', id: 'b' });
  expect([existsSync(outer.path), existsSync(inner.path)]).toEqual([false, true]);
});

test('a volume that outgrows its size ends its writers with a disk limitation', async () => {
  const { broker } = await openBroker({ diskCheckInterval: 10 });
  const client = await join(broker);
  const [full, roomy] = ['full', 'roomy'].map((id) =>
    volume(id, { shared: true }, `disk(db):${id === 'full' ? 1 : 3}`),
  );
  const write = (id) => `head -c ${2 * MiB} /dev/urandom > ${id}/file; ln ${id}/file ${id}/same; sleep 600`;
  const reader = using('reader', volume('full', { shared: true, readOnly: true }, 'disk(db):1'), SLEEP);
  await client.accept([
    create(full.plus(roomy)),
    launch(using('within', roomy, write('roomy')), ...(has('mounts') ? [reader] : [])),
  ]);
  await vi.waitFor(
    () => expect(broker.volumes().some(({ path }) => existsSync(`${path}/same`))).toBe(true),
    10_000,
  );
  await client.accept([launch(using('over', full, write('full')))]);
  expect(await client.ended('over')).toMatchObject({
    state: 'TASK_FAILED',
    reason: 'REASON_CONTAINER_LIMITATION_DISK',
    message: expect.stringContaining('volume "full"'),
    termination: { limitation: 'disk' },
  });
  expect(client.updates.filter(({ terminal }) => terminal)).toHaveLength(1);
});

test("a volume's use is what du gives for its contents", async () => {
  const top = scratchDirectory();
  const script =
    'mkdir -p a/b; head -c 300000 /dev/urandom > a/b/f; ln a/b/f a/g; truncate -s 1G a/sparse; ln -s /usr a/usr; du -sk a';
  const kibibytes = Number.parseInt(
    spawnSync('sh', ['-ec', script], { cwd: top, encoding: 'utf8' }).stdout,
    10,
  );
  expect(await measureTree(top, new AbortController().signal)).toBe(kibibytes * 1024);
});

/** Makes a volume in another process, runs `script` in it, and destroys it. */
function fillAndDestroy(wrapper, script, outside) {
  const workDir = workDirectory();
  const source = `
    const { execFileSync } = await import('node:child_process');
    const broker = await isometer.Broker.open(${JSON.stringify({ workDir, resources: HOST, isolation: ISOLATION })});
    const { path } = await broker.createVolume({ role: 'db', id: 'v', size: 64 });
    execFileSync('sh', ['-ec', ${JSON.stringify(script)}, ${JSON.stringify(outside)}], { cwd: path });
    await broker.destroyVolume({ role: 'db', id: 'v' }).catch((error) => console.log(error.message));
    await broker.close();`;
  return { workDir, ended: startProcess([...wrapper, ...nodeProgram(source)]).ended };
}

function outsider() {
  const outside = scratchDirectory();
  writeFileSync(`${outside}/precious`, 'abc');
  return outside;
}

test('deletion follows no link, and copes with closed directories, odd names and any depth', async (context) => {
  // Without these capabilities, root is kept out of a closed directory like anyone else.
  const wrapper = isRoot ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search'] : [];
  if (isRoot) need(context, 'drop-capabilities');
  const outside = outsider();
  const script = `
    ln -s "$0" directory-link; ln -s "$0/precious" file-link; ln -s "$0/precious" "$(printf '\\377\\n')"
    mkdir -p closed/inner deep; echo > closed/inner/file; chmod 0 closed/inner; chmod 500 closed
    part=$(printf 'directory-name/%.0s' $(seq 100))
    for round in 1 2 3; do mkdir -p "next/$part"; mv deep "next/$part"; mv next deep; done
    chmod 0 .`;
  const { workDir, ended } = fillAndDestroy(wrapper, script, outside);
  expect(await ended).toMatchObject({ code: 0, stdout: '', stderr: '' });
  expect(['roles/db', 'trash'].flatMap((name) => readdirSync(`${workDir}/volumes/${name}`))).toEqual([]);
  expect(read(`${outside}/precious`)).toBe('abc');
});

test('deletion crosses no mount, says what it left, and is finished by the next start', async (context) => {
  need(context, 'mounts');
  const outside = outsider();
  const script = 'mkdir mounted; echo > own; mount --bind "$0" mounted';
  const { workDir, ended } = fillAndDestroy(['unshare', '--mount'], script, outside);
  expect((await ended).stdout).toContain('a file system is mounted in it');
  const trash = `${workDir}/volumes/trash`;
  expect(readdirSync(`${trash}/${readdirSync(trash)[0]}`)).toEqual(['mounted']);
  expect(read(`${outside}/precious`)).toBe('abc');
  await openBroker({ workDir });
  await vi.waitFor(() => expect(readdirSync(trash)).toEqual([]), 10_000);
});

test('a volume that was replaced by a link is given to no task, and only the link is deleted', async () => {
  const { broker } = await openBroker();
  const outside = outsider();
  const { path } = await broker.createVolume({ role: 'db', id: 'v', size: 64 });
  rmSync(path, { recursive: true });
  symlinkSync(outside, path);
  const client = await join(broker);
  await client.accept([launch(using('t', volume('v'), 'true'))]);
  expect((await client.ended('t')).message).toContain('is missing');
  await broker.destroyVolume({ role: 'db', id: 'v' });
  expect([existsSync(path), read(`${outside}/precious`)]).toEqual([false, 'abc']);
});
