import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeReason } from '../../lib/metrics/reasons.js';
import { METRICS, METRIC_NAMES as names } from '../../lib/metrics/table.js';
import { figureAt, Probe } from '../../lib/sampling/probe.js';
import { scratchDirectory } from '../support/containers.js';
import { projectRoot } from '../support/programs.js';

/** Has the reader of cgroups give these metrics, whether or not the table says that it can. */
async function readFrom(cgroups, metrics) {
  const asked = metrics.map((metric) => ({ ...metric, sources: ['cgroup'] }));
  const probe = new Probe({ kind: 'cgroup', name: '', cgroups }, asked, { keepsFiles: false });
  return probe.read().finally(() => probe.close());
}

function emptyCgroups() {
  const cgroup = { path: scratchDirectory(), hierarchy: '/', version: 2 };
  return Object.fromEntries(
    ['unified', 'cpu', 'cpuacct', 'memory', 'io', 'pids'].map((name) => [name, cgroup]),
  );
}

test('the addon knows every metric of the kernel, and refuses others', async () => {
  const kernels = METRICS.filter(({ name }) => !name.startsWith('gpu'));
  expect((await readFrom(emptyCgroups(), kernels)).values).toHaveLength(kernels.length);
  await expect(readFrom(emptyCgroups(), [{ name: 'cpu.typo', part: 'cpu' }])).rejects.toThrow(
    'no reader for the metric cpu.typo',
  );
});

test('each metric of cgroups, asked for alone, makes the reader look for a file', async () => {
  const cgroups = emptyCgroups();
  for (const metric of METRICS.filter(({ sources }) => sources.includes('cgroup'))) {
    const { name } = metric;
    const value = figureAt(await readFrom(cgroups, [metric]), 0);
    if (name === 'spec.cpuTickSeconds') expect(value).toBeGreaterThan(0);
    else
      expect(value, name).toEqual({ kind: 'cgroup-file', file: expect.stringMatching(/\w/), code: 'ENOENT' });
  }
});

test('the manual describes every metric', () => {
  const manual = ['metrics', 'gpu-metrics']
    .map((page) => readFileSync(join(projectRoot, `docs/${page}.md`), 'utf8'))
    .join();
  expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});

test('every reason that the addon can give has its words', () => {
  const header = readFileSync(join(projectRoot, 'native/reading/reason.h'), 'utf8');
  const kinds = [...header.matchAll(/X\(k\w+, "(.+)"\)/g)].map(([, kind]) => kind);
  expect(kinds).toContain('cgroup-file');
  for (const kind of kinds) expect(describeReason({ kind, file: 'f', code: 'EIO' }), kind).toMatch(/\w \w/);
});
