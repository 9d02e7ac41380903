// `npm run test:gpu`: compares isometer with nvidia-smi on this machine's GPUs. It starts no GPU work, so run
// it beside a steady job to check the figures of processes too.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { listGpus, monitor, usage } from '../../dist/index.js';

const MiB = 2 ** 20;
const WATCH_SECONDS = 2;

/** nvidia-smi's field, our column, how many of our unit make one of its own, and the slack in its unit. */
const LEVELS = [
  ['memory.total', 'memoryTotalBytes', MiB, 1],
  ['memory.used', 'memoryUsedBytes', MiB, 16],
  ['memory.free', 'memoryFreeBytes', MiB, 16],
  ['utilization.gpu', 'utilizationPercent', 1, 10],
  ['power.draw', 'powerWatts', 1, 15],
  ['enforced.power.limit', 'powerLimitWatts', 1, 1],
  ['temperature.gpu', 'temperatureCelsius', 1, 2],
  ['clocks.sm', 'smClockHertz', 1e6, 60],
  ['clocks.mem', 'memoryClockHertz', 1e6, 60],
];
// The name goes last, because it may hold a comma.
const GPU_FIELDS = [
  'uuid',
  'index',
  'pci.bus_id',
  'mig.mode.current',
  ...LEVELS.map(([field]) => field),
  'name',
];

async function smi(...args) {
  return (await promisify(execFile)('nvidia-smi', args, { timeout: 60_000 })).stdout;
}

async function query(what, fields) {
  const text = await smi(`--query-${what}=${fields}`, '--format=csv,noheader,nounits');
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => {
      const cells = line.split(', ');
      const cellOf = (at) => (at === fields.length - 1 ? cells.slice(at).join(', ') : cells[at]);
      return Object.fromEntries(fields.map((field, at) => [field, cellOf(at)]));
    });
}

function report(isRight, what, ours, theirs) {
  console.log(
    `${isRight ? 'ok  ' : 'FAIL'} ${what}: isometer ${ours ?? 'absent'}, nvidia-smi ${theirs ?? 'absent'}`,
  );
  if (!isRight) process.exitCode = 1;
}

const expectSame = (what, ours, theirs) => report(`${ours}` === `${theirs}`, what, ours, theirs);

/** Ours must lie among theirs, and be absent only if theirs is. */
function expectAmong(what, ours, readings, slack) {
  const known = readings.map(Number).filter(Number.isFinite);
  if (known.length === 0) return report(Number.isNaN(ours), what, ours, undefined);
  const [least, most] = [Math.min(...known), Math.max(...known)];
  report(
    ours >= least - slack && ours <= most + slack,
    what,
    ours,
    least === most ? least : `${least} to ${most}`,
  );
}

/** Both tools' readings of the same few seconds. */
async function watchBoth(gpus) {
  const theirs = await query('gpu', GPU_FIELDS);
  const ours = [];
  const targets = gpus.map(({ uuid }) => ({ gpu: uuid }));
  for await (const batch of monitor(targets, { interval: '250ms', metrics: ['gpuDevice'] })) {
    ours.push(...batch.rows());
    theirs.push(...(await query('gpu', GPU_FIELDS)));
    if (ours.at(-1)?.timeSeconds >= WATCH_SECONDS) break;
  }
  return { ours, theirs };
}

function compareDevice(gpu, ours, theirs, details) {
  const label = `GPU ${gpu.index}`;
  expectSame(`${label} index`, gpu.index, theirs[0]?.index);
  expectSame(`${label} name`, gpu.name, theirs[0]?.name);
  expectSame(`${label} PCI id`, gpu.pciBusId, theirs[0]?.['pci.bus_id']);
  expectSame(`${label} MIG`, gpu.migEnabled, theirs[0]?.['mig.mode.current'] === 'Enabled');
  expectSame(`${label} minor`, gpu.minor, /Minor Number\s*: (\d+)/.exec(details)?.[1]);
  const [first, last] = [ours[0], ours.at(-1)];
  for (const [field, name, unit, slack] of LEVELS) {
    expectAmong(
      `${label} ${field}`,
      last?.gpuDevice[name] / unit,
      theirs.map((row) => row[field]),
      slack,
    );
  }
  const watts =
    (last?.gpuDevice.energyJoules - first?.gpuDevice.energyJoules) / (last?.timeSeconds - first?.timeSeconds);
  const draws = theirs.map((row) => row['power.draw']);
  if (Number.isFinite(Number(draws[0])))
    expectAmong(`${label} energy per second`, watts, draws, draws[0] / 4);
}

async function compareProcesses() {
  const list = () => query('compute-apps', ['pid', 'used_gpu_memory']);
  const mebibytesOf = (pid, rows) =>
    rows.filter((row) => row.pid === pid).reduce((sum, row) => sum + Number(row.used_gpu_memory), 0);
  const before = await list();
  if (before.length === 0) console.log('not checked: the figures of processes, because none is using a GPU');
  for (const pid of new Set(before.map((row) => row.pid))) {
    const ours = await usage(Number(pid), { metrics: ['gpu'], descendants: false }).catch((error) => {
      if (error.code !== 'NO_SUCH_PROCESS') throw error;
      console.log(`not checked: process ${pid}, which has ended or is in another pid namespace`);
    });
    const theirs = [mebibytesOf(pid, before), mebibytesOf(pid, await list())];
    if (ours) expectAmong(`process ${pid} memory`, ours.gpu?.memoryBytes / MiB, theirs, 16);
  }
}

try {
  const gpus = await listGpus();
  if (gpus.length === 0) throw new Error('there is no GPU to check');
  const { ours, theirs } = await watchBoth(gpus);
  const uuidsOf = (rows) => [...new Set(rows.map(({ uuid }) => uuid))].sort();
  expectSame('UUIDs', uuidsOf(gpus), uuidsOf(theirs));
  for (const gpu of gpus) {
    const rows = ours.filter((row) => row.target.name === gpu.uuid && row.gpuDevice);
    compareDevice(
      gpu,
      rows,
      theirs.filter(({ uuid }) => uuid === gpu.uuid),
      await smi('-q', '-i', gpu.uuid),
    );
  }
  await compareProcesses();
} catch (error) {
  console.error(`FAIL ${error.message}`);
  process.exitCode = 1;
}
