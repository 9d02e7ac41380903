import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { limitReader } from '../../lib/cgroup/effective-limits.js';
import { scratchDirectory } from '../support/containers.js';

function readerOf(version: number, controllers: string[], files: Record<string, string>) {
  const mount = scratchDirectory();
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(mount, file)), { recursive: true });
    writeFileSync(join(mount, file), `${text}\n`);
  }
  return limitReader([{ version, mount, root: '/', controllers, own: mount }]);
}

test('on v2 the tightest ancestor holds', () => {
  const limitsOf = readerOf(2, [], {
    'a/memory.max': '104857600',
    'a/cpu.max': '250000 100000',
    'a/b/memory.max': 'max',
    'a/b/cpu.max': 'max 100000',
    'a/c/memory.max': '999999999',
    'a/c/cpuset.cpus.effective': '0,5',
  });
  expect(limitsOf('/')).toEqual({ memoryBytes: Infinity, cpus: Infinity });
  expect(limitsOf('/a/b')).toEqual({ memoryBytes: 104857600, cpus: 2.5 });
  expect(limitsOf('/a/c')).toEqual({ memoryBytes: 104857600, cpus: 2 });
});

test("v1's ways of writing no limit are no limit", () => {
  const limitsOf = readerOf(1, ['cpu', 'memory'], {
    'memory.limit_in_bytes': '9223372036854771712',
    'cpu.cfs_quota_us': '-1',
    'cpu.cfs_period_us': '100000',
    'a/cpu.cfs_quota_us': '50000',
    'a/cpu.cfs_period_us': '100000',
  });
  expect(limitsOf('/')).toEqual({ memoryBytes: Infinity, cpus: Infinity });
  expect(limitsOf('/a').cpus).toBe(0.5);
});
