import { expect, test } from 'vitest';
import { containerizer, needCgroups, SLEEP } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { isometer, startProcess } from '../../support/node-process.js';
import { useNvml, uuidOf } from '../../support/nvml.js';

function jsonTop(...flags: string[]) {
  const { output } = isometer(['top', '--json', '-i', '200ms', ...flags]);
  const rows = () =>
    output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return (isWanted) => eventually(() => rows().find(isWanted));
}

test('processes show their own GPU use, and each GPU has a line of its own', async () => {
  const { pid } = startProcess(SLEEP).child;
  useNvml(`gpu 0 util=90 total=8192 reserved=0\ngpu 1\nfail * 1 15
    proc 0 pid=${process.pid} mem=1024 sm=10\nproc 0 pid=${pid} mem=2048 sm=30`);
  const find = jsonTop('--pid', `${process.pid}`);
  expect(await find((row) => row.pid === process.pid && row.gpuPercent)).toMatchObject({
    gpuPercent: 40,
    gpuMemoryBytes: 3072,
  });
  expect(await find((row) => row.pid === pid && row.gpuPercent)).toMatchObject({
    gpuPercent: 30,
    gpuMemoryBytes: 2048,
  });
  expect(await find((row) => row.gpuDevice)).toMatchObject({
    uuid: uuidOf(0),
    gpuDevice: { utilizationPercent: 90 },
  });
  expect((await find((row) => row.name === 'GPU 1')).unavailable.gpuDevice).toMatch(/lost/);

  const plain = isometer(['top', '--pid', `${process.pid}`, '--flat', '--sort', 'gpu', '-i', '200ms']);
  await plain.printed(
    new RegExp(`GPU MEM.*\\n\\S+ +${pid} .* 30\\.0 +2\\.0K .*\\n\\S+ +${process.pid} .* 10\\.0 +1\\.0K `),
  );
  await plain.printed(/GPU 0 Stand-in GPU {2}busy 90% {2}memory 3\.0K of 8\.0K {2}50 W {2}40 C/);
});

test('a cgroup shows the GPU use of its members', async (context) => {
  needCgroups(context, 'pids');
  const { pid, target } = await containerizer().launch('job', { command: SLEEP, limits: { pids: 10 } });
  useNvml(`gpu 0\nproc 0 pid=${pid} mem=64\nproc 0 pid=${process.pid} mem=1`);
  const find = jsonTop('--cgroup', target.cgroups.pids.path);
  expect((await find((row) => row.gpuMemoryBytes)).gpuMemoryBytes).toBe(64);
});

test('rows keep coming while the driver hangs, and say why they have no GPU figures', async () => {
  useNvml('gpu 0\nhang nvmlInit * 600000');
  const { code, stdout } = await isometer([
    'top',
    '--pid',
    `${process.pid}`,
    '--json',
    '-i',
    '100ms',
    '-n',
    '2',
  ]).ended;
  const row = JSON.parse(stdout.split('\n')[0]);
  expect([code, row.gpuPercent, row.unavailable.gpuPercent]).toEqual([
    0,
    undefined,
    'the GPUs have not been read yet',
  ]);
});
