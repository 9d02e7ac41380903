import { expect, test } from 'vitest';
import { isEmulated } from '../support/machine.js';
import { isometer } from '../support/node-process.js';
import { useNvml } from '../support/nvml.js';
import { scratchFile } from '../support/recordings.js';

test("a recording keeps a process's GPU use apart from its device's, and the report shows both", async () => {
  useNvml(`gpu 0 util=83\nproc 0 pid=${process.pid} mem=${3 * 2 ** 30} sm=27`);
  const file = scratchFile('gpu.arrows');
  const targets = ['--pid', `${process.pid}`, '--gpu', '0'];
  await isometer(['record', ...targets, '-d', isEmulated ? '20s' : '1500ms', '-o', file]).ended;
  const { code, stdout } = await isometer(['report', file]).ended;
  expect(code).toBe(0);
  expect(stdout).toMatch(/gpu\.memoryBytes .*3\.0+ GiB/);
  expect(stdout).toMatch(/gpu\.utilizationPercent .*27/);
  expect(stdout).toMatch(/GPU 0.*gpuDevice\.utilizationPercent [^\n]*83/s);
});
