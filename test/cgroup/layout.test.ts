import { expect, test } from 'vitest';
import { parseLayout } from '../../lib/cgroup/layout.js';

const mount = (root, point, type, options) =>
  `36 27 0:32 ${root} ${point} rw,relatime shared:9 - ${type} ${type} ${options}\n`;
const ownDirectories = (mountinfo, membership) =>
  parseLayout(mountinfo, membership).map(({ version, own }) => [version, own]);

test('pure v2, with a colon in the path and a space in the mount point', () => {
  const mountinfo = mount('/', '/', 'ext4', 'rw') + mount('/', '/my\\040cgroups', 'cgroup2', 'rw,nsdelegate');
  expect(ownDirectories(mountinfo, '0::/a.slice:cri:b\n')).toEqual([[2, '/my cgroups/a.slice:cri:b']]);
});

test('hybrid, with joined controllers and one that is not mounted', () => {
  const mountinfo =
    mount('/', '/c/cpuset', 'cgroup', 'rw,cpuset') +
    mount('/', '/c/cpu,cpuacct', 'cgroup', 'rw,cpu,cpuacct') +
    mount('/', '/c/unified', 'cgroup2', 'rw');
  expect(ownDirectories(mountinfo, '3:cpu,cpuacct:/job\n2:cpuset:/\n1:net_cls:/\n0::/init.scope\n')).toEqual([
    [1, '/c/cpu,cpuacct/job'],
    [1, '/c/cpuset'],
    [2, '/c/unified/init.scope'],
  ]);
});

test('a container that has only its own subtree mounted', () => {
  const mountinfo = mount('/docker/abc', '/c/memory', 'cgroup', 'ro,memory');
  expect(ownDirectories(mountinfo, '4:memory:/docker/abc/inner\n')).toEqual([[1, '/c/memory/inner']]);
  expect(ownDirectories(mountinfo, '4:memory:/docker/abcdef\n')).toEqual([]);
});

test('a cgroup outside our namespace is not ours to use', () => {
  expect(ownDirectories(mount('/', '/c', 'cgroup2', 'rw'), '0::/../elsewhere\n')).toEqual([]);
  expect(ownDirectories('', '')).toEqual([]);
});
