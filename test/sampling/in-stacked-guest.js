// Runs in the guest that scripts/guest/check-host-devices sets up.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { monitor } from 'isometer';

assert.ok(readdirSync('/run/guest').includes('job'), 'this overwrites disks, so it runs only in a guest');

const MIB = 2 ** 20;
const shell = (script) => execFileSync('sh', ['-ec', script], { encoding: 'utf8' });

/** One reading of a target and its children, by name. */
async function read(target, metrics) {
  const rows = new Map();
  for await (const batch of monitor(target, { metrics, interval: '200ms', deadline: '60s' })) {
    for (const row of batch.rows()) {
      const name = row.target.parent === undefined ? 'itself' : row.target.name;
      if (rows.has(name)) return rows;
      rows.set(name, row);
    }
  }
}

// For each device, the MiB that a write of 32 MiB counts as.
for (const [device, expected] of Object.entries({ md0: 32, 'dm-0': 32, md1: 64, bcache0: 32, vda1: 32 })) {
  const cgroup = `/sys/fs/cgroup/${device}`;
  mkdirSync(cgroup);
  shell(
    `echo $$ >${cgroup}/cgroup.procs; exec dd if=/dev/zero of=/dev/${device} bs=1M count=32 oflag=direct status=none`,
  );
  const written = (await read({ cgroup }, ['io'])).get('itself').io.writeBytes / MIB;
  console.log(`${device}: the cgroup wrote ${written} MiB\n${readFileSync(`${cgroup}/io.stat`, 'utf8')}`);
  assert.ok(Math.abs(written - expected) < 0.1, `expected ${expected} MiB`);
}

const writtenTo = (name) => readFileSync(`/sys/block/${name}/stat`, 'utf8').trim().split(/ +/)[6] * 512;
const used = readdirSync('/sys/block').filter((name) => readFileSync(`/sys/block/${name}/size`, 'utf8') > 0);
const before = used.map(writtenTo);
const disks = await read({ host: true }, ['perDisk']);
assert.deepEqual([...disks.keys()].sort(), used.toSorted());
for (const [at, name] of used.entries()) {
  const { writeBytes } = disks.get(name).io;
  assert.ok(writeBytes >= before[at] && writeBytes <= writtenTo(name), name);
}
for (const [name, mebibytes] of Object.entries({ md0: 64, 'dm-0': 32, md1: 32, vda: 32 }))
  assert.equal(disks.get(name).io.writeBytes, mebibytes * MIB, name);
console.log(`The host's ${disks.size} disks are as /sys/block has them`);

const cpuCount = Number(shell('nproc'));
const last = `cpu${cpuCount - 1}`;
const online = `/sys/devices/system/cpu/${last}/online`;
const steps = [];
for await (const batch of monitor(
  { host: true },
  { metrics: ['perCpu'], interval: '500ms', deadline: '60s' },
)) {
  if (batch.ended.some(({ name }) => name === last)) {
    steps.push('ended');
    writeFileSync(online, '1');
  }
  if (!batch.began.some(({ name }) => name === last)) continue;
  if (steps.push('began') > 1) break;
  writeFileSync(online, '0');
}
assert.deepEqual(steps, ['began', 'ended', 'began']);
console.log(`${last} ended when it went offline, and began again`);

const program = join(import.meta.dirname, 'beside-sar.js');
const { percentages, rates, disagreements } = JSON.parse(shell(`node ${program} /dev/dm-0 30 250ms`));
const widest = Math.max(...Object.values(percentages).map(({ sar, ours }) => Math.abs(sar - ours)));
console.log(`${cpuCount} CPUs are within ${widest.toFixed(2)} points of sar`, rates);
assert.deepEqual(disagreements, []);
assert.equal(Object.keys(percentages).length, 6 * cpuCount);
