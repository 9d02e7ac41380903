import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { expect, onTestFinished, test } from 'vitest';
import { hostResources, ownLimits, readHostResources, withDefaults } from '../../lib/resources/host.js';
import { Resources } from '../../lib/resources/resources.js';

const GB = 2 ** 30;
const host = { cpus: 8, memoryBytes: 16 * GB, diskBytes: 100 * GB, gpus: 2 };
const total = (given, changes = {}) => `${withDefaults(readHostResources(given), { ...host, ...changes })}`;

test('the defaults leave some memory and disk to the system', () => {
  expect(total('')).toBe('cpus:8;mem:15360;disk:97280;gpus:2;ports:[31000-32000]');
  expect(total('', { cpus: 0.29, memoryBytes: 1.5 * GB, diskBytes: 8 * GB, gpus: 0 })).toBe(
    'cpus:0.29;mem:768;disk:4096;ports:[31000-32000]',
  );
});

test('a name that is given, even as 0, is not detected', () => {
  expect(total('cpus(db):1;gpus:0;disk:0;ports:[]')).toBe('cpus(db):1;mem:15360');
});

test('more GPUs than there are, and what only operations make, are refused', () => {
  expect(() => total('gpus:3')).toThrow('has 2 to hand out');
  expect(() => total(Resources.from('cpus:1').reservedFor('db'))).toThrow('dynamically reserved');
});

test('the disk is that of the work directory, which need not exist', async () => {
  const megabytes = Number(
    execFileSync('df', ['-kP', tmpdir()], { encoding: 'utf8' }).split('\n')[1].split(/\s+/)[1] / 1024,
  );
  const found = await hostResources({ workDir: `${tmpdir()}/not/made/yet` });
  expect(Math.abs(found.amount('disk') - Math.max(megabytes - 5120, megabytes / 2))).toBeLessThan(2);
});

test("the limits of this process's cgroups and their ancestors hold, in each hierarchy", () => {
  const top = mkdtempSync(`${tmpdir()}/isometer-host-`);
  onTestFinished(() => rmSync(top, { recursive: true }));
  mkdirSync(`${top}/memory/a/b`, { recursive: true });
  mkdirSync(`${top}/unified/c`, { recursive: true });
  writeFileSync(`${top}/memory/a/memory.limit_in_bytes`, '67108864\n');
  writeFileSync(`${top}/unified/c/cpu.max`, '50000 100000\n');
  const layout = [
    { version: 1, mount: `${top}/memory`, root: '/', controllers: ['memory'], own: `${top}/memory/a/b` },
    { version: 2, mount: `${top}/unified`, root: '/', controllers: [], own: `${top}/unified/c` },
  ];
  expect(ownLimits(layout)).toEqual({ cpus: 0.5, memoryBytes: 67108864 });
});
