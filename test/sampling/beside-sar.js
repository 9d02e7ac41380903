// Watches the host while sadc takes two samples, with work for a CPU, a disk and the loopback between them.
// `node beside-sar.js DEVICE SECONDS INTERVAL` overwrites the device, and prints sar's figures beside ours.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { monitor } from 'isometer';

const [device, seconds, interval] = process.argv.slice(2);
const directory = mkdtempSync(join(tmpdir(), 'isometer-sar-'));
const file = join(directory, 'sa');
const shell = async (script) =>
  (await promisify(execFile)('sh', ['-ec', script], { maxBuffer: 2 ** 24 })).stdout;
const sadc = () => shell(`/usr/lib/sysstat/sadc -S DISK 1 1 ${file}`);

const watch = monitor({ host: true }, { interval, metrics: ['perCpu', 'perDisk', 'perInterface'] });
const now = () => Number(process.hrtime.bigint() - watch.startedAtMonotonicNs) / 1e9;
const uptimeAtStart = Number.parseFloat(readFileSync('/proc/uptime', 'utf8')) - now();
const batches = [];
const watching = (async () => {
  for await (const batch of watch) batches.push(batch);
})();
async function nextReading() {
  for (const since = now(); !(batches.at(-1)?.timeSeconds.at(-1) > since); ) await sleep(20);
}

async function sendThroughLoopback() {
  const server = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  await once(
    connect(server.address().port, '127.0.0.1')
      .end(Buffer.alloc(8 << 20))
      .resume(),
    'close',
  );
  server.close();
}

await nextReading();
await sadc();
await nextReading();
await Promise.all([
  sleep(seconds * 1000),
  sendThroughLoopback(),
  shell(`timeout ${seconds / 3} sh -c 'while :; do :; done' || true`),
  shell(
    `dd if=/dev/zero of=${device} bs=256K count=64 oflag=direct; dd if=${device} of=/dev/null bs=64K count=96 iflag=direct`,
  ),
]);
await nextReading();
await sadc();
await nextReading();
watch.close();
await watching;

const activities = '-u ALL -P ALL -d -n DEV';
const [sar] = JSON.parse(await shell(`sadf -j ${file} -- ${activities}`)).sysstat.hosts[0].statistics;
const uptimes = [...(await shell(`sadf -r -O debug ${file} -- -u`)).matchAll(/uptime_cs; (\d+)/g)];
const [from, to] = [uptimes[0], uptimes.at(-1)].map(([, hundredths]) => hundredths / 100 - uptimeAtStart);
rmSync(directory, { recursive: true });

const rows = batches.flatMap((batch) => batch.rows());

/** What each counter of one group of a child gained for each second between sadc's samples. */
function ratesOf(name, group) {
  const own = rows.filter(({ target }) => target.name === name && target.parent !== undefined);
  const valueAt = (time, field) => {
    const next = own.findIndex((row) => row.timeSeconds > time);
    const [before, after] = [own[next - 1], own[next]];
    const share = (time - before.timeSeconds) / (after.timeSeconds - before.timeSeconds);
    return before[group][field] + share * (after[group][field] - before[group][field]);
  };
  return Object.fromEntries(
    Object.keys(own[0][group]).map((field) => [
      field,
      (valueAt(to, field) - valueAt(from, field)) / (to - from),
    ]),
  );
}

const percentages = {};
for (const { cpu, usr, nice, guest, gnice, sys, irq, soft, iowait, steal, idle } of sar['cpu-load']) {
  if (cpu === 'all') continue;
  const ours = ratesOf(`cpu${cpu}`, 'cpu');
  // sar's percentages are shares of the time that the kernel accounted for.
  const all =
    ours.userSeconds + ours.systemSeconds + ours.iowaitSeconds + ours.stealSeconds + ours.idleSeconds;
  const theirs = {
    user: usr + nice + guest + gnice,
    system: sys + irq + soft,
    interrupt: irq + soft,
    iowait,
    steal,
    idle,
  };
  for (const [state, percent] of Object.entries(theirs))
    percentages[`cpu${cpu} ${state}`] = { sar: percent, ours: (100 * ours[`${state}Seconds`]) / all };
}

const disk = sar.disk.find((one) => one['disk-device'] === basename(device));
const io = ratesOf(basename(device), 'io');
const loopback = sar.network['net-dev'].find(({ iface }) => iface === 'lo');
const network = ratesOf('lo', 'network');
const rates = {
  tps: { sar: disk.tps, ours: io.reads + io.writes },
  rkB: { sar: disk.rkB, ours: io.readBytes / 1024 },
  wkB: { sar: disk.wkB, ours: io.writeBytes / 1024 },
  await: {
    sar: disk.await,
    ours: (1000 * (io.readWaitSeconds + io.writeWaitSeconds)) / (io.reads + io.writes),
  },
  util: { sar: disk['util-percent'], ours: 100 * io.busySeconds },
  rxpck: { sar: loopback.rxpck, ours: network.receivedPackets },
  txpck: { sar: loopback.txpck, ours: network.sentPackets },
  rxkB: { sar: loopback.rxkB, ours: network.receivedBytes / 1024 },
  txkB: { sar: loopback.txkB, ours: network.sentBytes / 1024 },
};

// sar rounds to two decimals.
const disagreements = [
  ...Object.entries(percentages).filter(([, { sar, ours }]) => !(Math.abs(ours - sar) <= 2)),
  ...Object.entries(rates).filter(([, { sar, ours }]) => !(Math.abs(ours - sar) <= 0.02 * sar + 0.005)),
];
console.log(JSON.stringify({ percentages, rates, disagreements }));
