import { mkdirSync, openSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { types } from 'node:util';
import { confine, Misuser, pick } from './misuse.js';

const addon = createRequire(import.meta.url)(resolve('isometer.node'));
confine();

const cgroup = resolve('cgroup');
const file = `${cgroup}/memory.current`;
mkdirSync(cgroup);
for (const name of ['memory.current', 'memory.oom_control', 'cgroup.event_control'])
  writeFileSync(`${cgroup}/${name}`, '4096\n');
const descriptor = openSync(file);

const metrics = () => ['cpu.userSeconds', 'memory.currentBytes'];
const cgroups = () => ({ memory: { path: cgroup, version: pick([1, 2]), hierarchy: cgroup } });
/** One counter of task-clock, in user mode. */
const groups = () => [{ counters: BigUint64Array.of(0n, 1n, 1n, 0n, 0n, 6n), cpus: [0] }];
const tree = () => ({ pid: process.pid, descendants: true, rootIsLauncher: false });
const source = () =>
  pick([
    { kind: 'process', ...tree(), metrics: metrics(), columns: [0, 1] },
    { kind: 'cgroup', cgroups: cgroups(), directory: cgroup, metrics: metrics(), columns: [1, 0] },
    { kind: 'pid', pid: process.pid },
    { kind: 'host', metrics: metrics(), columns: [0, 1] },
    {
      kind: 'network',
      pidLists: pick([[], [resolve('no-such-list')]]),
      metrics: ['network.sentBytes'],
      columns: [0],
    },
    { kind: 'perf', ...tree(), groups: groups(), countsPerUnit: [1], firstColumn: 0 },
    { kind: 'posted', postbox: misuser.from('createPostbox'), columns: [0, 1] },
  ]);
const layout = () => ({
  columns: 2,
  families: [
    { family: pick(['perCpu', 'perDisk', 'perInterface', 'perThread', 'perFileSystem']), metrics: metrics() },
  ],
});
const only = (maker) => () => [misuser.from(maker)];
let targets = 0;

const recipes = {
  listCgroups: () => [process.cwd()],
  listCgroupsNow: () => [process.cwd()],
  loadNvml: () => [resolve('libnvidia-ml.so.1')],
  startNvml: only('loadNvml'),
  identifyGpu: () => [misuser.from('loadNvml'), 0],
  readGpu: () => [misuser.from('loadNvml'), 0, 0, true],
  treesMayUseGpu: () => [[process.pid]],
  setDeviceFilter: () => [cgroup, 195, 254, [0]],
  writeDeviceRules: () => [file, ['c 195:0 rw']],
  openProbe: () => [layout(), [source(), source()]],
  readProbes: () => [[[misuser.from('openProbe')], [misuser.from('openProbe')]], false],
  closeProbe: only('openProbe'),
  readProcesses: () => [[process.pid]],
  openCounters: () => [
    pick([{ tasks: [process.pid], startOnExec: false, follows: 'nothing' }, { cgroup }]),
    groups(),
    1,
  ],
  readCounters: () => [misuser.from('openCounters'), true],
  snapshotCounters: () => [misuser.from('openCounters'), new Float64Array(4)],
  scaleCounts: () => [
    misuser.from('openCounters'),
    new Float64Array(4).fill(pick([1, -1, 1e300, Number.NaN])),
  ],
  closeCounters: only('openCounters'),
  spawnLauncher: () => [resolve('isometer-launcher'), 'isometer-launcher', [-1, -2, -3], false],
  watchEventsFile: () => [file, () => {}],
  watchV1Oom: () => [cgroup, () => {}],
  createSampler: () => [
    {
      ...layout(),
      bufferBytes: 100,
      epochNs: 0n,
      intervalNs: 5e6,
      ticksPerBatch: 1,
      deadlineNs: 1e9,
      patienceNs: 2e7,
    },
  ],
  createProcessWatch: () => [
    {
      ...pick([
        { pid: process.pid, cgroup: '' },
        { pid: 0, cgroup },
      ]),
      rootIsLauncher: false,
      feeds: pick([[], [], ['bpf', 'perf'], ['perf']]),
      intervalNs: 5e7,
      firstIntervalNs: 1e7,
      epochNs: 0n,
      readsArguments: true,
      readsPeaks: true,
      isThrifty: true,
    },
  ],
  openProcessWatch: only('createProcessWatch'),
  readProcessWatch: only('createProcessWatch'),
  finishProcessWatch: only('createProcessWatch'),
  peakOfProcesses: only('createProcessWatch'),
  takeProcesses: only('createProcessWatch'),
  createStackSampler: () => [
    {
      ...pick([
        { pids: [process.pid], cgroups: [] },
        { pids: [], cgroups: [cgroup] },
      ]),
      rootIsLauncher: false,
      encodings: BigUint64Array.of(1n, 0n, 0n, 0n, 256n),
      rateHz: 199,
      ringBytes: 65536,
      epochNs: 0n,
    },
  ],
  openStackSampler: only('createStackSampler'),
  finishStackSampler: only('createStackSampler'),
  takeStacks: only('createStackSampler'),
  startSampler: only('createSampler'),
  addTarget: () => [misuser.from('createSampler'), ++targets, [source(), source()]],
  removeTarget: () => [misuser.from('createSampler'), targets],
  endedTargets: only('createSampler'),
  dropTargets: () => [misuser.from('createSampler'), [targets]],
  awaitSamples: only('createSampler'),
  takeSamples: only('createSampler'),
  samplerStats: only('createSampler'),
  closeSampler: only('createSampler'),
  post: () => [misuser.from('createPostbox'), [1, Number.NaN], [0, 1], 1000],
  openOutput: () => [
    resolve('output'),
    pick(['refuse', 'cut', 'unlink']),
    0,
    0o600,
    misuser.from('openOutput'),
  ],
  appendOutput: () => [misuser.from('openOutput'), new Uint8Array(6)],
  renameOutput: () => [misuser.from('openOutput'), resolve('renamed')],
  chmodOutput: () => [misuser.from('openOutput'), 0o600],
  syncOutput: only('openOutput'),
  closeOutput: only('openOutput'),
  awaitOutput: only('openOutput'),
  outputState: only('openOutput'),
  readKernelFile: () => [file],
  writeKernelFile: () => [file, '1'],
  tryLock: () => [descriptor],
  schedulerTickSeconds: () => [],
  reapOrphans: () => [],
  findUser: () => [`${process.getuid()}`],
  findGroup: () => ['no-such-group'],
};

function keep(maker, result) {
  if (maker === 'spawnLauncher') {
    // Hanging up ends the launcher.
    result.handOver(() => {});
    return result;
  }
  const made = result?.handle ?? result;
  return types.isExternal(made) || typeof made === 'function' ? made : undefined;
}

const RELEASES = {
  createSampler: addon.closeSampler,
  createProcessWatch: addon.finishProcessWatch,
  createStackSampler: addon.finishStackSampler,
  openCounters: addon.closeCounters,
  openOutput: addon.closeOutput,
  openProbe: addon.closeProbe,
  spawnLauncher: ({ reap }) => reap(),
  watchV1Oom: (stop) => stop(),
};

const misuser = new Misuser({
  recipes,
  keep,
  release: (maker, made) => RELEASES[maker]?.(made),
  patienceMs: (name) => (name === 'awaitSamples' ? 5 : 30_000),
});
const keepAlive = setInterval(() => {}, 60_000);
await misuser.run(addon, Number(process.argv[2]));
clearInterval(keepAlive);
console.log(JSON.stringify({ tally: misuser.tally, recipes: Object.keys(recipes) }));
