import { execFileSync } from 'node:child_process';
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { cpus, loadavg, totalmem } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startActor } from '../support/actor.js';
import { scratchDirectory } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { ownCgroup } from '../support/own-cgroups.js';
import { foreignCgroups } from '../support/scrapes.js';
import { startWatching } from '../support/watching.js';

const sh = (script: string, ...args: string[]) => ['sh', '-ec', script, 'sh', ...args];

test('each CPU, a disk and an interface agree with sar over the same seconds', async (context) => {
  need(context, 'sysstat', 'loop-device', 'veth', 'pid-namespace');
  const image = join(scratchDirectory(), 'disk');
  writeFileSync(image, '');
  truncateSync(image, 16 << 20);
  const device = execFileSync('losetup', ['--find', '--show', image], { encoding: 'utf8' }).trim();
  onTestFinished(() => void execFileSync('losetup', ['--detach', device]));
  const program = [process.execPath, join(import.meta.dirname, 'beside-sar.js'), device, '3', '5ms'];
  const { stdout, stderr } = await startProcess([
    ...['unshare', '--net', '--pid', '--kill-child', '--mount-proc'],
    ...sh('ip link set lo up; exec "$@"', ...program),
  ]).ended;
  expect(stderr).toBe('');
  const { percentages, rates, disagreements } = JSON.parse(stdout);
  expect(disagreements).toEqual([]);
  expect(Object.keys(percentages)).toHaveLength(6 * cpus().length);
  for (const name of ['rkB', 'wkB', 'rxkB']) expect(rates[name].sar, name).toBeGreaterThan(100);
});

test("the host's load and memory", async () => {
  const { nextRow } = startWatching({ host: true }, { interval: '20ms', metrics: ['load', 'memory', 'cpu'] });
  await eventually(async () => {
    const { load } = await nextRow();
    return [load.oneMinute, load.fiveMinutes, load.fifteenMinutes].join() === loadavg().join();
  });
  const { memory, cpu } = await nextRow();
  expect(memory.totalBytes).toBe(totalmem());
  expect(memory.availableBytes).toBeLessThan(totalmem() - process.memoryUsage.rss() / 4);
  expect(cpu.iowaitSeconds + cpu.stealSeconds).toBeGreaterThanOrEqual(0);
});

test("the host's working set is that of the root cgroup, as cAdvisor reads it", async (context) => {
  need(context, 'v1-memory-root');
  const read = (file: string) => readFileSync(join(ownCgroup(1, 'memory').hierarchy, file), 'utf8');
  const { nextRow } = startWatching({ host: true }, { interval: '5ms', metrics: ['memory.workingSetBytes'] });
  await eventually(async () => {
    const { memory } = await nextRow();
    const inactive = Number(/^total_inactive_file (\d+)/m.exec(read('memory.stat'))[1]);
    return Math.abs(memory.workingSetBytes / (Number(read('memory.usage_in_bytes')) - inactive) - 1) < 0.01;
  });
});

describe('network', () => {
  /** Sends `count` datagrams, which are 1,000 bytes each on the wire, to a neighbour that is not there. */
  const SEND = `send() { bash -c 'for _ in $(seq $0); do printf %958s >/dev/udp/$1/9; done' "$@"; }`;

  /** A namespace whose eth0 leads to another, and is beneath a bridge. It runs each line of its input. */
  async function startNamespace() {
    const outside = startProcess(['unshare', '-n', ...sh('echo ready; exec cat')]);
    await outside.printed(/ready/);
    const script = `
      echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6 || true
      ip link add eth0 type veth peer name far netns $1
      nsenter -t $1 -n ip link set far up
      ip link add br0 type bridge mcast_snooping 0
      ip link set eth0 master br0 up
      ip address add 192.0.2.1/24 dev br0
      ip link set br0 up
      ip link set lo up
      ip neighbour add 192.0.2.2 lladdr 02:00:00:00:00:02 dev br0
      until ip link show br0 | grep -q 'state UP'; do sleep 0.02; done
      ${SEND}
      echo ready
      while read -r line; do eval "$line"; done`;
    const inside = startProcess(['unshare', '-n', ...sh(script, String(outside.child.pid))]);
    await inside.printed(/ready/);
    let steps = 0;
    return {
      pid: inside.child.pid,
      run(line: string) {
        inside.child.stdin.write(`${line}; echo step ${++steps}.\n`);
        return inside.printed(new RegExp(`step ${steps}\\.`));
      },
    };
  }

  test('totals count a packet once, leave out the loopback, and stay when an interface goes', async (context) => {
    need(context, 'veth', 'bridge');
    const { pid, run } = await startNamespace();
    const { nextRow, ended } = startWatching(
      { pid },
      { interval: '20ms', metrics: ['network', 'perInterface'] },
    );
    const totals = async () => (await nextRow(({ target }) => target.parent === undefined)).network;
    await run('send 50 192.0.2.2; send 7 127.0.0.1');
    expect(await totals()).toMatchObject({ sentBytes: 50_000, sentPackets: 50 });
    for (const name of ['eth0', 'br0'])
      expect((await nextRow(({ target }) => target.name === name)).network.sentPackets).toBe(50);
    expect((await nextRow(({ target }) => target.name === 'lo')).network.sentBytes).toBeGreaterThan(6_000);

    await run('ip link set eth0 down; ip link set eth0 name wan');
    await nextRow(({ target }) => target.name === 'wan');
    expect((await totals()).sentBytes).toBe(50_000);
    await run('ip link delete wan');
    await eventually(() => ended.some(({ name, kind }) => name === 'wan' && kind === 'interface'));
    expect((await totals()).sentBytes).toBe(50_000);
  });

  test('every interface is listed, however many pages the list takes', async (context) => {
    need(context, 'veth', 'bridge');
    const { pid, run } = await startNamespace();
    await run(`seq 60 | sed 's/.*/link add a& type veth peer name b&/' | ip -batch -`);
    const { nextRow, began } = startWatching({ pid }, { interval: '50ms', metrics: ['perInterface'] });
    await nextRow();
    const listed = readFileSync(`/proc/${pid}/net/dev`, 'utf8').match(/\w+(?=:)/g);
    expect(listed.length).toBeGreaterThan(120);
    const names = began.filter(({ kind }) => kind === 'interface').map(({ name }) => name);
    expect(names.sort()).toEqual(listed.sort());
  });

  test('a cgroup has a network only while none of its processes is in the namespace of the host', async (context) => {
    need(context, 'veth', 'bridge');
    const cgroups = foreignCgroups(context);
    const { pid, run } = await startNamespace();
    await run('send 3 192.0.2.2');
    const firstRow = () =>
      startWatching({ cgroup: cgroups.directory }, { interval: '20ms', metrics: ['network'] }).nextRow();
    expect((await firstRow()).unavailable['network.sentBytes']).toMatch(/no live process/);
    cgroups.write('.', 'cgroup.procs', pid);
    expect((await firstRow()).network.sentBytes).toBe(3000);
    cgroups.write('.', 'cgroup.procs', await startActor('say stay').said());
    expect((await firstRow()).unavailable['network.sentBytes']).toMatch(/shares the host/);
  });

  test('a cgroup keeps to its namespace when a process of another comes first in its list', async (context) => {
    need(context, 'veth', 'bridge');
    const cgroups = foreignCgroups(context);
    const [own, sandbox] = await Promise.all([startNamespace(), startNamespace()]);
    await Promise.all([own.run('send 3 192.0.2.2'), sandbox.run('send 5 192.0.2.2')]);
    const members = [];
    for (const { pid } of [own, sandbox, own]) {
      const member = startProcess(['nsenter', '-t', `${pid}`, '-n', ...sh('echo ready; exec cat')]);
      await member.printed(/ready/);
      cgroups.write('.', 'cgroup.procs', member.child.pid);
      members.push(member);
    }
    const { nextRow } = startWatching(
      { cgroup: cgroups.directory },
      { interval: '20ms', metrics: ['network'] },
    );
    const before = (await nextRow()).network.sentBytes;
    members[0].child.kill();
    await members[0].ended;
    expect((await nextRow()).network.sentBytes).toBe(before);
  });

  test('without the right to enter a namespace, stacked interfaces have no totals', async (context) => {
    need(context, 'veth', 'bridge', 'drop-capabilities');
    const { pid, run } = await startNamespace();
    await run('send 5 192.0.2.2');
    const source = `
      for await (const batch of isometer.monitor({ pid: ${pid} }, { metrics: ['network'] })) {
        if (batch.length === 0) continue;
        console.log(JSON.stringify(batch.rows()[0]));
        break;
      }`;
    const { stdout } = await startProcess(['setpriv', '--bounding-set=-sys_admin', ...nodeProgram(source)])
      .ended;
    const { network, unavailable } = JSON.parse(stdout);
    expect(network).toBeUndefined();
    expect(unavailable['network.sentBytes']).toMatch(/stacked.*EPERM.*CAP_SYS_ADMIN/);
  });

  test("the host's interfaces are those of process 1, even from a namespace of our own", async (context) => {
    need(context, 'veth', 'pid-namespace');
    const source = `
      for await (const { began } of isometer.monitor({ host: true }, { metrics: ['perInterface'] })) {
        const names = began.filter(({ kind }) => kind === 'interface').map(({ name }) => name);
        if (names.length === 0) continue;
        console.log(names.join(' '));
        break;
      }`;
    const { stdout } = await startProcess([
      ...['unshare', '--net', '--pid', '--kill-child', '--mount-proc'],
      ...sh('ip link add uplink type veth; unshare --net "$@"; exit', ...nodeProgram(source)),
    ]).ended;
    expect(stdout).toMatch(/uplink/);
  });

  test("a process in the host's namespace has none, and the host has its own", async () => {
    const targets = [{ pid: process.pid }, { host: true }];
    const { nextRow } = startWatching(targets, { interval: '20ms', metrics: ['network', 'perInterface'] });
    const { network, target } = await nextRow((row) => row.target.kind === 'tree');
    expect(network).toBeUndefined();
    for (const name of ['network.sentBytes', 'perInterface'])
      expect(target.unavailable[name]).toMatch(/shares the host/);
    expect((await nextRow((row) => row.target.kind === 'host')).network.sentBytes).toBeGreaterThanOrEqual(0);
    expect((await nextRow((row) => row.target.name === 'lo')).target.kind).toBe('interface');
  });
});
