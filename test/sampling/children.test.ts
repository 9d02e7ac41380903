// How children begin, change and end in a monitor, on a cgroup's disks that the test makes up.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { monitor } from '../../lib/sampling/monitor.js';
import { scratchDirectory } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { startWatching } from '../support/watching.js';

const block = (milliseconds) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);

/** The file is overwritten in place at one length, so that no read sees half of it. */
function fakeCgroup(name) {
  const hierarchy = scratchDirectory();
  const cgroup = { path: join(hierarchy, name), version: 2, hierarchy };
  const list = (minors, flag = 'r+') => {
    const lines = minors.map((minor) => `4000:${minor} rbytes=${minor}000 wbytes=7 rios=${minor} wios=1\n`);
    writeFileSync(join(cgroup.path, 'io.stat'), `${lines.join('').padEnd(300)}\n`, { flag });
  };
  mkdirSync(cgroup.path);
  list([1], 'w');
  return {
    target: { name, cgroups: { io: cgroup } },
    list,
    remove: () => rmSync(cgroup.path, { recursive: true }),
  };
}

test('a child begins before its first row and ends after its last, with an id of its own', async () => {
  const cgroups = [fakeCgroup('one'), fakeCgroup('other')];
  const { watch, batches, began, ended, rows, finished } = startWatching(
    cgroups.map(({ target }) => ({ target })),
    { interval: '5ms', metrics: ['io', 'perDisk'] },
  );
  await eventually(() => began.length === 4);
  cgroups[0].list([2]);
  await eventually(() => ended.length === 1);
  cgroups[0].list([1, 2]);
  await eventually(() => began.length === 6);
  expect(watch.targets.filter(({ parent }) => parent === 0).map(({ name }) => name)).toEqual([
    '4000:2',
    '4000:1',
  ]);
  for (const { target } of cgroups) watch.remove({ target });
  await eventually(() => watch.targets.length === 0);
  watch.close();
  await finished;

  expect(new Set(began.map(({ id }) => id)).size).toBe(6);
  expect(new Set(ended)).toEqual(new Set(began));
  const alive = new Set();
  for (const batch of batches) {
    for (const { id, parent } of batch.began) {
      if (parent !== undefined) expect(alive).toContain(parent);
      alive.add(id);
    }
    for (const id of batch.targetIds) expect(alive).toContain(id);
    for (const { id } of batch.ended) alive.delete(id);
  }
  expect(rows.find(({ target }) => target.name === '4000:2')).toMatchObject({
    target: { kind: 'disk', parent: 0, method: { io: 'cgroup-v2' } },
    io: { readBytes: 2000, writeBytes: 7, reads: 2, writes: 1 },
    unavailable: { 'io.busySeconds': expect.stringContaining('whole host') },
  });
});

test('a loop that stops once there are no targets has had every row and every end', async () => {
  const { target } = fakeCgroup('one');
  const watch = monitor({ target }, { interval: '1h', metrics: ['io', 'perDisk'] });
  const batches = [];
  for await (const batch of watch) {
    batches.push(batch);
    watch.remove({ target });
    if (watch.targets.length === 0) break;
  }
  const rowsOf = (kind) => batches.flatMap((batch) => batch.rows()).filter((row) => row.target.kind === kind);
  expect(rowsOf('disk')).toHaveLength(rowsOf('container').length);
  expect(batches.flatMap(({ ended }) => ended.map(({ kind }) => kind))).toEqual(['disk', 'container']);
});

test('one that comes and goes while JavaScript is blocked has its rows', async () => {
  const { target, list } = fakeCgroup('one');
  const { watch, ended, rows } = startWatching({ target }, { interval: '5ms', metrics: ['perDisk'] });
  const blockForTicks = () => {
    for (const { samples } = watch.stats(); watch.stats().samples < samples + 4; ) block(5);
  };
  list([1, 3]);
  blockForTicks();
  list([1]);
  blockForTicks();
  await eventually(() => ended.length > 0);
  expect(ended).toMatchObject([{ name: '4000:3' }]);
  expect(rows.find((row) => row.target === ended[0]).io.readBytes).toBe(3000);
  expect(rows.filter((row) => row.target.kind !== 'disk')).toEqual([]);
});

test('children on a schedule of their own end with their parent, which closes the monitor', async () => {
  const { target, remove } = fakeCgroup('one');
  const options = { interval: '5ms', metrics: ['memory', 'perDisk'], intervals: { perDisk: '1h' } };
  const { began, ended, finished } = startWatching({ target }, options);
  await eventually(() => began.length === 2);
  remove();
  await finished;
  expect(ended.map(({ kind }) => kind)).toEqual(['disk', 'container']);
});

test('a target that cannot have such children says why, and a metric of children names its group', () => {
  const watch = monitor({ pid: process.pid }, { metrics: ['cpu', 'perCpu'] });
  watch.close();
  expect(watch.targets[0].unavailable).toEqual({ perCpu: expect.stringContaining('whole host') });
  expect(watch.columns.filter(({ name }) => name === 'cpu.userSeconds')).toHaveLength(1);
  expect(() => monitor({ host: true }, { metrics: ['cpu.idleSeconds'] })).toThrow('Ask for perCpu');
});
