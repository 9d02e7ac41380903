// scripts/guest/check-systemd-scope tries the move itself, against a real systemd.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { planScope } from '../../lib/cgroup/scope-plan.js';
import { scratchDirectory } from '../support/containers.js';

const USER = 'user.slice/user-1000.slice';
const MANAGER = `${USER}/user@1000.service`;
const SESSION = `${USER}/session-3.scope`;
const TERMINAL = `${MANAGER}/app.slice/app-term.slice/tab.scope`;

function plan(own: string, uid: number, files: Record<string, string> = {}, forLimit = false) {
  const mount = scratchDirectory();
  const tree = {
    'cgroup.controllers': 'cpuset cpu io memory pids',
    [`${MANAGER}/cgroup.controllers`]: 'cpu memory pids',
    [`${own}/cgroup.controllers`]: 'memory pids',
    [`${own}/cgroup.subtree_control`]: '',
    [`${own}/cgroup.procs`]: `${process.ppid}\n${process.pid}`,
    [`${own}/memory.max`]: 'max',
    [`${own}/cpu.max`]: 'max 100000',
    [`${own}/cpuset.cpus`]: '',
    [`${own}/pids.max`]: 'max',
    ...files,
  };
  for (const [path, text] of Object.entries(tree)) {
    mkdirSync(dirname(join(mount, path)), { recursive: true });
    writeFileSync(join(mount, path), `${text}\n`);
  }
  return planScope({ version: 2, mount, root: '/', controllers: [], own: join(mount, own) }, uid, forLimit);
}

test.for([
  [SESSION, 1000, 'user', undefined],
  [TERMINAL, 1000, 'user', 'app-term.slice'],
  [`${MANAGER}/tab.scope`, 1000, 'user', '-.slice'],
  [SESSION, 0, 'system', 'user-1000.slice'],
  [TERMINAL, 0, 'system', 'user-1000.slice'],
])('from %s, uid %i asks the %s manager for slice %s', ([own, uid, manager, slice]) => {
  expect(plan(own, uid)).toEqual({ manager, slice, tasksMax: Infinity });
});

test.for([
  ['memory.max', '0'],
  ['memory.high', '1048576'],
  ['memory.swap.max', '0'],
  ['cpu.max', '50000 100000'],
  ['io.max', '8:0 rbps=max wbps=1000 riops=max wiops=max'],
  ['cpuset.cpus', '0'],
])('%s holds it back only on a cgroup that would be left', ([file, value]) => {
  expect(plan(SESSION, 1000, { [`${SESSION}/${file}`]: value })).toBeUndefined();
  expect(plan(SESSION, 1000, { [`${USER}/${file}`]: value })).toBeDefined();
  expect(plan(TERMINAL, 1000, { [`${MANAGER}/${file}`]: value })).toBeDefined();
  expect(plan(TERMINAL, 0, { [`${MANAGER}/${file}`]: value })).toBeUndefined();
});

test('the least task limit that is left comes along, where it can be enforced', () => {
  const limits = {
    [`${TERMINAL}/pids.max`]: '500',
    [`${MANAGER}/pids.max`]: '90',
    [`${USER}/pids.max`]: '9',
  };
  expect([0, 1000].map((uid) => plan(TERMINAL, uid, limits).tasksMax)).toEqual([90, 500]);
  expect(plan(TERMINAL, 1000, { ...limits, [`${MANAGER}/cgroup.controllers`]: 'memory' })).toBeUndefined();
});

test.for([
  ['in a service', 'system.slice/ci.service', 0, {}],
  ['in the scope of systemd itself', 'init.scope', 0, {}],
  ['alone in its scope', TERMINAL, 1000, { [`${TERMINAL}/cgroup.procs`]: `${process.pid}` }],
  ['on a hybrid host', SESSION, 0, { 'cgroup.controllers': 'hugetlb' }],
  ['when the user has no manager', SESSION, 1001, {}],
])('it stays %s', ([, own, uid, files]) => {
  expect(plan(own, uid, files)).toBeUndefined();
});

test.for([
  ['system.slice/ci.service', 0, { manager: 'system', slice: 'system.slice', bindsTo: 'ci.service' }],
  [`${MANAGER}/app.slice/ci.service`, 1000, { manager: 'user', slice: 'app.slice', bindsTo: 'ci.service' }],
])('for a limit, it leaves %s for a scope that is bound to it', ([own, uid, expected]) => {
  expect(plan(own, uid, {}, true)).toEqual({ ...expected, tasksMax: Infinity });
});

test('for a limit, a scope that holds it alone is left only as a service would be', () => {
  const alone = { [`${TERMINAL}/cgroup.procs`]: `${process.pid}` };
  expect(plan(TERMINAL, 1000, alone, true)).toMatchObject({ manager: 'user', bindsTo: 'tab.scope' });
  expect(plan(TERMINAL, 0, alone, true)).toBeUndefined();
  expect(plan(TERMINAL, 1000, {}, true).bindsTo).toBeUndefined();
});

test.for([
  ['a service that has a limit', 'system.slice/ci.service', 0, { 'system.slice/ci.service/memory.max': '9' }],
  ["a service of the other manager's", 'system.slice/ci.service', 1000, {}],
  ['a cgroup that a service has made', 'system.slice/ci.service/job', 0, {}],
])('even for a limit, it stays in %s', ([, own, uid, files]) => {
  expect(plan(own, uid, files, true)).toBeUndefined();
});
