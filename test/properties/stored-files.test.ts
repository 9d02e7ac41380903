// Checkpoints, the broker's state, the holder in a GPU's lock file, and the linker's cache.
import { readFileSync, symlinkSync } from 'node:fs';
import { basename } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { Store } from '../../lib/broker/runtime/store.js';
import { currentBootId } from '../../lib/common/process-identity.js';
import { readCheckpoint, readExit, readTermination } from '../../lib/containers/checkpoints/read.js';
import { driverVolume } from '../../lib/isolators/gpu/driver-volume.js';
import { parseHolder } from '../../lib/isolators/gpu/holder.js';
import { useNvml } from '../support/nvml.js';
import {
  anyText,
  checkProperties,
  nearly,
  nearlyData,
  numbersIn,
  scratchTree,
  unlessRefused,
} from './support.js';

const { root, write } = scratchTree();

const FIXTURES = new URL('../containers/fixtures/work-directory-v1/containers/', import.meta.url);
const fixture = (path: string) => JSON.parse(readFileSync(new URL(path, FIXTURES), 'utf8'));
const STORED = [
  ['running/container.json', readCheckpoint],
  ['gpu/container.json', readCheckpoint],
  ['exited/exit.json', readExit],
  ['finished/termination.json', readTermination],
];

const damagedText = (data) =>
  fc.oneof(
    nearly(fc.constant(JSON.stringify(data))),
    nearlyData(fc.constant(data)).map((other) => JSON.stringify(other)),
  );

const holder = fc.record({
  bootId: fc.constant(currentBootId()),
  cgroup: anyText,
  inode: fc.nat(),
  pid: fc.nat(),
  startTicks: fc.nat(),
});

const VERSION = '580.65.06';
const DRIVER = ['libcuda.so.1', 'libnvidia-ml.so.1', 'libnvcuvid.so'];
const OTHERS = ['libc.so.6', 'libcudart.so.12', 'libnvidia-gone.so.1'];

const journal = fc
  .array(fc.dictionary(fc.constantFrom('a', 'b', 'c'), fc.option(anyText)))
  .map((batches) => ({
    text: [{ format: 'isometer-broker', version: 1 }, ...batches]
      .map((line) => `${JSON.stringify(line)}\n`)
      .join(''),
    batches,
  }));

async function recordsIn(text: string) {
  const { store, records } = await Store.open(write('broker/state', text));
  await store.close();
  return Object.fromEntries(records);
}

checkProperties({
  "the broker's state is the sum of its whole lines, and a damaged one opens or is refused": fc.asyncProperty(
    journal.chain((valid) =>
      fc.tuple(fc.constant(valid), fc.option(nearly(fc.constant(valid.text)), { freq: 2 })),
    ),
    async ([{ text, batches }, damaged]) => {
      if (damaged !== null) return void (await unlessRefused(() => recordsIn(damaged)));
      const live = Object.entries(Object.assign({}, ...batches)).filter(([, record]) => record !== null);
      expect(await recordsIn(`${text}{"a":"cut sh`)).toEqual(Object.fromEntries(live));
    },
  ),

  'a checkpoint is read back': fc.asyncProperty(
    fc.record({
      id: anyText,
      command: fc.array(anyText),
      pid: fc.integer({ min: 2 }),
      startTicks: fc.maxSafeNat(),
    }),
    async (fields) => {
      const { version, ...checkpoint } = { ...fixture('running/container.json'), ...fields };
      write('container.json', JSON.stringify({ version, ...checkpoint }));
      expect(await readCheckpoint(root)).toEqual(checkpoint);
    },
  ),

  'a damaged one is refused, or gives only what it holds and a pid that is safe to signal': fc.asyncProperty(
    fc.oneof(
      ...STORED.map(([path, read]) => damagedText(fixture(path)).map((text) => ({ path, read, text }))),
    ),
    async ({ path, read, text }) => {
      write(basename(path), text);
      const found = await unlessRefused(() => read(root));
      if (!found) return;
      const content = JSON.parse(text.toWellFormed().replace(/^\ufeff/, ''));
      expect(numbersIn(content)).toEqual(expect.arrayContaining(numbersIn(found)));
      if (read !== readCheckpoint) return;
      for (const pid of [found.pid, found.launcherPid ?? 2])
        expect(Number.isInteger(pid) && pid > 1).toBe(true);
    },
  ),

  "a GPU's holder is read back, and a damaged one is nobody or has whole numbers": fc.property(
    holder.chain((valid) => fc.tuple(fc.constant(valid), damagedText(valid))),
    ([valid, text]) => {
      expect(parseHolder(JSON.stringify(valid))).toEqual(valid);
      const { inode = 0, pid = 0, startTicks = 0 } = parseHolder(text) ?? {};
      expect([inode, pid, startTicks].every(Number.isInteger)).toBe(true);
    },
  ),

  "the linker's cache gives the driver's libraries, whatever lies between its strings": () => {
    useNvml(`driver version=${VERSION}\ngpu 0`);
    for (const name of [...DRIVER, ...OTHERS.slice(0, 2)])
      symlinkSync(
        write(`usr/lib/${name.split('.')[0]}.so.${VERSION}`, '\x7fELF\x02'),
        `${root}/usr/lib/${name}`,
      );
    return fc.asyncProperty(
      fc.shuffledSubarray([...DRIVER, ...OTHERS]),
      fc.uint8Array({ size: 'medium' }),
      async (names, table) => {
        const strings = names.map((name) => `${name}\0/usr/lib/${name}\0`).join('');
        write(
          'etc/ld.so.cache',
          Buffer.concat([Buffer.from('glibc-ld.so.cache1.1'), table, Buffer.from(`\0${strings}`)]),
        );
        const { mounts } = await driverVolume(root, () => {});
        expect(Object.keys(mounts[0].links)).toEqual(
          names.filter((name) => DRIVER.includes(name)).map((name) => `lib64/${name}`),
        );
      },
    );
  },
});
