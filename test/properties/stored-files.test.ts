// Checkpoints, terminations, served metrics, the broker's state, a GPU's holder, and the linker's cache.
import { readFileSync, symlinkSync } from 'node:fs';
import { basename } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { Terminations } from '../../lib/agent/terminations.js';
import { Store } from '../../lib/broker/runtime/store.js';
import { Ledger, restore } from '../../lib/collector/ledger.js';
import { USER } from '../../lib/collector/values.js';
import { Workload } from '../../lib/collector/workload.js';
import { currentBootId } from '../../lib/common/process-identity.js';
import { CpuFloor } from '../../lib/containers/checkpoints/cpu-floor.js';
import { CPU_FLOOR_FILE } from '../../lib/containers/checkpoints/format.js';
import { readCheckpoint, readExit, readTermination } from '../../lib/containers/checkpoints/read.js';
import { driverVolume } from '../../lib/isolators/gpu/driver-volume.js';
import { parseHolder } from '../../lib/isolators/gpu/holder.js';
import { useNvml } from '../support/nvml.js';
import {
  accepted,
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

const seconds = fc.nat(1e9).map((microseconds) => microseconds / 1e6);
const split = fc.record({ userSeconds: seconds, systemSeconds: seconds });

function raiseFrom(floorText: string, cpu) {
  write(CPU_FLOOR_FILE, floorText);
  return new CpuFloor(root).raise(cpu);
}

const SERVED = {
  ...JSON.parse(readFileSync(new URL('../formats/fixtures/served-metrics-v1.json', import.meta.url), 'utf8')),
  bootId: currentBootId(),
};

function workloadsIn(path: string, warn) {
  return new Ledger(path, warn).load().map((entry) => {
    const workload = new Workload(entry.description, 60);
    restore(workload, entry);
    return workload;
  });
}

const ENDING = { status: 9, limitation: 'memory', message: 'killed', peakMemoryBytes: 4096 };

function endingIn(text: string) {
  write('terminations/job.json', text);
  return new Terminations(root, { peek: async () => undefined }).wait('job', new Promise(() => {}));
}

checkProperties({
  'neither part of CPU time falls below its stored floor, and the total is kept': fc.asyncProperty(
    split,
    split,
    async (floor, cpu) => {
      const total = ({ userSeconds, systemSeconds }) => userSeconds + systemSeconds;
      const raised = await raiseFrom(JSON.stringify({ version: 1, ...floor }), cpu);
      expect(raised.userSeconds).toBeGreaterThanOrEqual(floor.userSeconds);
      expect(raised.systemSeconds).toBeGreaterThanOrEqual(floor.systemSeconds);
      expect(total(raised)).toBeCloseTo(Math.max(total(floor), total(cpu)), 9);
    },
  ),

  'a damaged floor gives times that are finite and not negative': fc.asyncProperty(
    damagedText({ version: 1, userSeconds: 2.5, systemSeconds: 1 }),
    split,
    async (text, cpu) => {
      const times = Object.values(await raiseFrom(text, cpu));
      expect(times.map((time) => Number.isFinite(time) && time >= 0)).toEqual([true, true]);
    },
  ),

  'served metrics are read back': fc.asyncProperty(
    anyText,
    seconds,
    fc.nat(255),
    async (id, userSeconds, exitStatus) => {
      const saved = new Workload({ kind: 'own', containerId: id, names: { id } }, 60);
      saved.floors[USER] = userSeconds;
      saved.exitStatus = exitStatus;
      const ledger = new Ledger(write('served.json', ''), expect.unreachable);
      ledger.save([saved]);
      await ledger.settled();
      const [{ description, values, ...rest }] = workloadsIn(`${root}/served.json`, expect.unreachable);
      expect([description, values[USER], rest.exitStatus]).toEqual([
        saved.description,
        userSeconds,
        exitStatus,
      ]);
    },
  ),

  'damaged ones are dropped with a warning, or give only numbers that the file holds': fc.property(
    damagedText(SERVED),
    (text) => {
      const warnings = [];
      const workloads = workloadsIn(write('served.json', text), (warning) => warnings.push(warning));
      if (!accepted('served metrics', warnings.length === 0)) return void expect(workloads).toEqual([]);
      const found = workloads.flatMap(({ values }) => [...values].filter((value) => !Number.isNaN(value)));
      expect(numbersIn(JSON.parse(text.toWellFormed()))).toEqual(expect.arrayContaining(found));
    },
  ),

  "the agent's termination is read back, and a damaged one is refused or keeps its types": fc.asyncProperty(
    fc.record(
      { status: fc.nat(65535), message: anyText, peakMemoryBytes: fc.maxSafeNat() },
      { requiredKeys: [] },
    ),
    damagedText({ version: 1, ending: ENDING }),
    async (ending, damaged) => {
      expect(await endingIn(JSON.stringify({ version: 1, ending }))).toEqual(ending);
      const found = await unlessRefused(() => endingIn(damaged));
      for (const [key, value] of Object.entries(found ?? {})) expect(value).toBeTypeOf(typeof ENDING[key]);
    },
  ),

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
      if (!accepted('a checkpoint', read === readCheckpoint)) return;
      for (const pid of [found.pid, found.launcherPid ?? 2])
        expect(Number.isInteger(pid) && pid > 1).toBe(true);
    },
  ),

  "a GPU's holder is read back, and a damaged one is nobody or has whole numbers": fc.property(
    holder.chain((valid) => fc.tuple(fc.constant(valid), damagedText(valid))),
    ([valid, text]) => {
      expect(parseHolder(JSON.stringify(valid))).toEqual(valid);
      const { inode = 0, pid = 0, startTicks = 0 } = parseHolder(text) ?? {};
      accepted('parseHolder', parseHolder(text) !== undefined);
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
