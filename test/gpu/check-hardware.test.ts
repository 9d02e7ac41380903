import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { need } from '../support/needs.js';
import { startProcess } from '../support/node-process.js';
import { useNvml } from '../support/nvml.js';
import { projectRoot } from '../support/programs.js';

const scenario = () => `
  gpu 0 uuid=GPU-a name=Test_GPU minor=5 util=70 power=200000 since=${Date.now()} temp=na used=${2 ** 30}
  proc 0 pid=${process.pid} mem=${2 ** 29}`;

function check(nvml, { gpu, minor, apps }) {
  const script = `#!/bin/sh
    case $1 in
      --query-gpu=*) echo '${gpu}' ;;
      --query-compute-apps=*) echo '${process.pid}, ${apps}' ;;
      -q) echo '    Minor Number     : ${minor}' ;;
    esac`;
  writeFileSync(join(nvml.directory, 'nvidia-smi'), script, { mode: 0o755 });
  const env = { ...process.env, PATH: `${nvml.directory}:${process.env.PATH}` };
  return startProcess([process.execPath, join(projectRoot, 'test/gpu/check-hardware.js')], { env }).ended;
}

const failuresOf = (output: string) => [...output.matchAll(/^FAIL (.*?):/gm)].map(([, what]) => what);

test('the check for real hardware passes where nvidia-smi agrees', async (context) => {
  // It watches for a fixed time, which emulation overruns.
  need(context, 'no:emulation');
  const gpu =
    'GPU-a, 0, 00000000:1A:00.0, [N/A], 16384, 1536, 14592, 70, 200.00, 300.00, [N/A], 1400, 1200, Test GPU';
  const { code, stdout } = await check(useNvml(scenario()), { gpu, minor: 5, apps: 512 });
  expect(failuresOf(stdout), stdout).toEqual([]);
  expect(stdout.match(/^ok/gm)).toHaveLength(17);
  expect(code).toBe(0);
});

test('it fails on each figure that differs', async () => {
  const gpu =
    'GPU-a, 1, 00000000:1B:00.0, Enabled, 16000, 1792, 14000, 20, 100.00, 250.00, 40, 1200, 1400, Other GPU';
  const { code, stdout } = await check(useNvml(scenario()), { gpu, minor: 0, apps: 256 });
  expect(stdout.match(/^ok.*?:/gm)).toEqual(['ok   UUIDs:']);
  expect(failuresOf(stdout)).toHaveLength(16);
  expect(code).toBe(1);
});

test('it fails where there is no driver', async () => {
  const { code, stderr } = await check(useNvml('fail nvmlInit * 9'), { gpu: '', minor: 0, apps: 0 });
  expect(stderr).toMatch(/driver is not loaded/);
  expect(code).toBe(1);
});
