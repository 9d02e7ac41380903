import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { driverVersion, listGpus } from '../../lib/gpu/inventory.js';
import { useNvml, uuidOf } from '../support/nvml.js';

const unavailable = (message: RegExp) => ({
  code: 'GPU_UNAVAILABLE',
  message: expect.stringMatching(message),
});
const indexes = async (options?) => (await listGpus(options)).map(({ index }) => index);

test.for([
  [580, '580.65.06', true],
  [470, '470.182.03', true],
  [440, '440.33.01', false],
] as const)(
  'lists the GPUs of driver %i, whose minors are not their indexes',
  async ([driver, version, hasMig]) => {
    useNvml('gpu 0 minor=3 name=Big_GPU uuid=GPU-abc\ngpu 1 mig=1', { driver });
    expect(await driverVersion()).toBe(version);
    expect(await listGpus()).toEqual([
      {
        index: 0,
        uuid: 'GPU-abc',
        minor: 3,
        name: 'Big GPU',
        pciBusId: '00000000:1A:00.0',
        migEnabled: false,
      },
      {
        index: 1,
        uuid: uuidOf(1),
        minor: 0,
        name: 'Stand-in GPU',
        pciBusId: '00000000:1B:00.0',
        migEnabled: hasMig,
      },
    ]);
  },
);

test('a missing library is an error that names it and the fix', async () => {
  rmSync(useNvml('').library);
  const expected = unavailable(
    /libnvidia-ml\.so\.1.*No such file.*Install the NVIDIA driver.*ISOMETER_NVML_LIBRARY/,
  );
  await expect(listGpus()).rejects.toMatchObject(expected);
  await expect(driverVersion()).rejects.toMatchObject(expected);
});

test.for([
  [4, /not allowed.*Run as root/],
  [9, /not loaded.*modprobe nvidia/],
  [13, /lacks this function.*newer/],
  [17, /blocks access.*\/dev\/nvidia/],
  [18, /differ in version.*reboot/],
  [999, /unknown error.*dmesg/],
  [77, /nvmlInit_v2 returned 77/],
] as const)('a start that fails with code %i says why, and is tried again', async ([code, message]) => {
  const nvml = useNvml(`gpu 0\nfail nvmlInit * ${code}`);
  await expect(listGpus()).rejects.toMatchObject(unavailable(message));
  nvml.set('gpu 0');
  expect(await indexes()).toEqual([0]);
});

test.for([4, 15, 16, 999])('a GPU that fails with code %i does not hide the others', async (code) => {
  useNvml(`gpu 0\ngpu 1\ngpu 2\nfail * 1 ${code}`);
  expect(await indexes()).toEqual([0, 2]);
});

test('a GPU that hangs does not hide the others, and is listed once it recovers', async () => {
  const nvml = useNvml('gpu 0\ngpu 1\nhang * 0 600000');
  await driverVersion();
  expect(await indexes({ deadlineMs: 1000 })).toEqual([1]);
  nvml.set('gpu 0\ngpu 1');
  expect(await indexes()).toEqual([0, 1]);
});

test('a start that hangs is an error at the deadline', async () => {
  useNvml('gpu 0\nhang nvmlInit * 600000');
  await expect(listGpus({ deadlineMs: 50 })).rejects.toMatchObject(
    unavailable(/starting NVML took over 50 ms/),
  );
});
