import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  actor,
  containerizer,
  control,
  cpuSeconds,
  firstLine,
  isAlive,
  MiB,
  needCgroups,
  SLEEP,
  scratchDirectory,
  sh,
} from '../support/containers.js';
import { need } from '../support/needs.js';
import { workload } from '../support/programs.js';

const membershipOf = (pid) => readFileSync(`/proc/${pid}/cgroup`, 'utf8');

describe.for([true, false])('with cgroup: %s', (cgroup) => {
  async function family(parentCommand = SLEEP) {
    const owner = containerizer({ cgroup });
    const parent = await owner.launch('a', { command: parentCommand, stdio: 'pipe' });
    return { owner, parent, child: await owner.launch('a.b', { command: SLEEP }) };
  }

  test("a child's end leaves its parent running, and can be read again", async () => {
    const { owner, parent, child } = await family();
    await owner.launch('a.c', { command: sh('exit 42') });
    for (const call of ['wait', 'wait', 'destroy']) expect((await owner[call]('a.c')).exitCode).toBe(42);
    expect((await child.destroy()).signal).toBe('SIGKILL');
    expect([isAlive(parent.pid), await owner.list()]).toEqual([true, ['a']]);
    expect((await parent.destroy()).signal).toBe('SIGKILL');
    expect(await owner.wait('a.c')).toBeUndefined();
  });

  test('children are destroyed before their parent, at any depth', async () => {
    const { owner } = await family();
    const ids = ['a', 'a.b'];
    while (ids.length < 8) {
      ids.push(`${ids.at(-1)}.x`);
      await owner.launch(ids.at(-1), { command: SLEEP });
    }
    const ended = [];
    await Promise.all([...ids.map(async (id) => ended.push(await owner.wait(id))), owner.destroy('a')]);
    expect(ended.map(({ id, signal }) => [id, signal])).toEqual(
      ids.toReversed().map((id) => [id, 'SIGKILL']),
    );
  });

  test("a parent's exit kills its child", async () => {
    const { parent, child } = await family(sh('read line; exit 1'));
    parent.stdin.end();
    expect([(await parent.wait()).exitCode, (await child.wait()).signal]).toEqual([1, 'SIGKILL']);
  });

  test("a child counts in its parent's usage, also after it has ended", async () => {
    const { owner, parent } = await family();
    const worker = await owner.launch('a.c', { command: actor('hold 50 burn 300 say stay'), stdio: 'pipe' });
    await firstLine(worker.stdout);
    const [whole, own] = [await owner.usage('a'), await owner.usage('a.c')];
    expect([whole.processes, own.processes, own.method.cpu]).toEqual([3, 1, 'process-tree']);
    expect(whole.memory.rssBytes).toBeGreaterThan(50 * MiB);
    expect(own.memory.anonBytes).toBeUndefined();
    await worker.destroy();
    expect(cpuSeconds(await owner.usage('a'))).toBeGreaterThan(0.29);
    expect(cpuSeconds((await parent.destroy()).usage)).toBeGreaterThan(0.29);
  });
});

test('a child shares cgroups unless it asks for its own, and none is left', async (context) => {
  needCgroups(context, 'cpu', 'memory');
  const owner = containerizer();
  const parent = await owner.launch('a', { command: SLEEP, limits: { memory: '256M' } });
  const sharer = await owner.launch('a.b', { command: SLEEP });
  const own = await owner.launch('a.c', { command: SLEEP, shareCgroups: false, limits: { cpus: 0.25 } });
  const grandchild = await owner.launch('a.c.d', { command: SLEEP });
  expect((await owner.status('a.b')).cgroups).toEqual([]);
  expect(membershipOf(sharer.pid)).toBe(membershipOf(parent.pid));
  expect(membershipOf(own.pid)).toContain('/a/nested.c');
  expect(membershipOf(grandchild.pid)).toBe(membershipOf(own.pid));
  expect(await control(owner, 'a.c', 'cpu.max', 'cpu.cfs_quota_us')).toMatch(/^25000\b/);
  const { cgroups } = await owner.status('a.c');
  await own.destroy();
  expect([cgroups.filter(existsSync), await owner.list()]).toEqual([[], ['a', 'a.b']]);
});

test('an OOM ends the container whose limit it was', async (context) => {
  needCgroups(context, 'memory');
  const owner = containerizer();
  const parent = await owner.launch('a', { command: SLEEP, limits: { memory: '128M' } });
  const hog = [workload('actor'), 'hold', '200'];
  const ownLimit = { shareCgroups: false, limits: { memory: '32M' } };
  expect((await (await owner.launch('a.b', { command: hog, ...ownLimit })).wait()).limitation).toBe('memory');
  expect((await owner.status('a')).state).toBe('running');

  const innocent = await owner.launch('a.c', { command: SLEEP, ...ownLimit });
  const sharer = await owner.launch('a.d', { command: hog });
  const ends = await Promise.all([parent, innocent, sharer].map((each) => each.wait()));
  expect(ends.map(({ limitation }) => limitation)).toEqual(['memory', null, null]);
});

test('an isolator that does not support nesting gets no call about a child', async () => {
  const seen = { flat: new Set(), nesting: new Set() };
  const isolator = (name, supportsNesting) => {
    const note = (id) => void seen[name].add(id);
    return { name, supportsNesting, prepare: note, isolate: note, usage: note, status: note, cleanup: note };
  };
  const owner = containerizer({ isolators: [isolator('flat', false), isolator('nesting', true)] });
  for (const id of ['a', 'a.b', 'a.c']) {
    await owner.launch(id, { command: SLEEP, shareCgroups: id === 'a.b' });
    await Promise.all([owner.usage(id), owner.status(id)]);
  }
  await owner.destroy('a');
  expect([[...seen.flat], [...seen.nesting]]).toEqual([['a'], ['a', 'a.b', 'a.c']]);
});

test('what a child may not ask for', async () => {
  const owner = containerizer();
  await expect(owner.launch('a.b', { command: SLEEP })).rejects.toThrow(/parent "a" does not exist/);
  await owner.launch('a', { command: SLEEP });
  await expect(owner.launch('a.b', { command: SLEEP, limits: { cpus: 1 } })).rejects.toThrow(
    /shareCgroups: false/,
  );
  await owner.launch('a.b', { command: SLEEP, limits: { timeout: '1h' } });
  await expect(owner.update('a.b', { requests: { cpus: 1 } })).rejects.toThrow(/shares its parent's/);
  await expect(owner.launch('a.b.c', { command: SLEEP, shareCgroups: false })).rejects.toThrow(/too deep/);
  const destroyed = owner.destroy('a');
  await expect(owner.launch('a.c', { command: SLEEP })).rejects.toThrow(/is destroying/);
  await destroyed;
});

test("a child's sandbox is inside its parent's, and remove deletes it with its record", async () => {
  const workDir = scratchDirectory();
  const owner = containerizer({ workDir });
  await owner.launch('a', { command: SLEEP });
  await (await owner.launch('a.b', { command: sh('pwd; echo oops >&2') })).wait();
  const [sandbox, runtime] = ['sandboxes', 'containers'].map((top) => `${workDir}/${top}/a/containers/b`);
  expect(['stdout', 'stderr'].map((name) => readFileSync(`${sandbox}/${name}`, 'utf8'))).toEqual([
    `${sandbox}\n`,
    'oops\n',
  ]);
  await expect(owner.remove('a')).rejects.toMatchObject({ code: 'CONTAINER_RUNNING' });
  expect(existsSync(runtime)).toBe(true);
  await owner.remove('a.b');
  expect([existsSync(sandbox), existsSync(runtime), await owner.wait('a.b')]).toEqual([
    false,
    false,
    undefined,
  ]);
  await expect(owner.remove('a.b')).rejects.toMatchObject({ code: 'UNKNOWN_CONTAINER' });
});

test("a child takes its parent's user", async (context) => {
  need(context, 'root');
  const owner = containerizer();
  await owner.launch('a', { command: SLEEP, user: 'nobody', cwd: '/' });
  const { stdout } = await owner.launch('a.b', { command: ['id', '-un'], stdio: 'pipe', cwd: '/' });
  expect(await firstLine(stdout)).toBe('nobody');
});

test("a link that a parent left is not followed to make a child's sandbox", async () => {
  const [workDir, elsewhere] = [scratchDirectory(), scratchDirectory()];
  const owner = containerizer({ workDir });
  await owner.launch('a', { command: SLEEP });
  symlinkSync(elsewhere, `${workDir}/sandboxes/a/containers`);
  await expect(owner.launch('a.b', { command: SLEEP })).rejects.toThrow(/containers is a link/);
  expect(readdirSync(elsewhere)).toEqual([]);
});
