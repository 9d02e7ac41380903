import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { METRICS } from '../../lib/metrics/table.js';
import { cgroupBinding } from '../../lib/native/cgroup.js';
import { projectRoot } from '../support/programs.js';

const names = METRICS.map(({ name }) => name);

test('the addon knows every metric, and refuses others', async () => {
  expect((await cgroupBinding().readCgroups({}, names)).values).toHaveLength(names.length);
  expect(() => cgroupBinding().readCgroups({}, ['cpu.typo'])).toThrow('no reader for the metric cpu.typo');
});

test('the manual describes every metric', () => {
  const manual = readFileSync(join(projectRoot, 'docs/metrics.md'), 'utf8');
  expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});
