import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { METRICS } from '../../lib/metrics/table.js';
import { cgroupBinding } from '../../lib/native/cgroup.js';
import { projectRoot } from '../support/programs.js';

const names = METRICS.map(({ name }) => name);

test('the addon knows every metric of the kernel, and refuses others', async () => {
  const kernels = names.filter((name) => !name.startsWith('gpu'));
  expect((await cgroupBinding().readCgroups({}, kernels)).values).toHaveLength(kernels.length);
  expect(() => cgroupBinding().readCgroups({}, ['cpu.typo'])).toThrow('no reader for the metric cpu.typo');
});

test('the manual describes every metric', () => {
  const manual = ['metrics', 'gpu-metrics']
    .map((page) => readFileSync(join(projectRoot, `docs/${page}.md`), 'utf8'))
    .join();
  expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});
