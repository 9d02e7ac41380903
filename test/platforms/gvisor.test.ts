import { expect, test } from 'vitest';
import { scratchDirectory } from '../support/containers.js';
import { need } from '../support/needs.js';
import { nodeProgram, startProcess } from '../support/node-process.js';
import { workload } from '../support/programs.js';

const MIB = 2 ** 20;
const REASON = 'gVisor does not count it';

/** The JSON that a command prints in a sandbox, which sees the host's files and discards what it writes. */
async function underGvisor(command: string[]) {
  const runsc = ['runsc', '--root', scratchDirectory(), '--network=none', '--ignore-cgroups', 'do'];
  const { code, stdout, stderr } = await startProcess([...runsc, ...command]).ended;
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

test('under gVisor, placeholders are absent with the reason, and what it does count is given', async (context) => {
  need(context, 'gvisor');
  const { run, tree, host, hostTarget, children } = await underGvisor(
    nodeProgram(`
      import { spawn } from 'node:child_process';
      import { once } from 'node:events';
      const run = await isometer.run(['dd', 'if=/dev/zero', 'of=/tmp/written', 'bs=1M', 'count=8', 'conv=fsync', 'status=none']);
      const script = 'hold 32 thread [ name 776f726b6572 burn 200 vfork [ say stay ] ] stay';
      const actor = spawn(${JSON.stringify(workload('actor'))}, script.split(' '));
      const clone = Number((await once(actor.stdout, 'data'))[0]);
      const tree = await isometer.usage(actor.pid, { metrics: ['cpu', 'memory', 'io', 'faults', 'scheduler'] });
      const metrics = ['cpu', 'memory', 'memory.workingSetBytes', 'pids', 'load', 'network', 'perCpu', 'perInterface', 'perThread'];
      const watch = isometer.monitor([{ host: true }, { pid: actor.pid }], { metrics, interval: '50ms', batchInterval: '50ms' });
      const rows = [];
      for await (const batch of watch) {
        rows.push(...batch.rows());
        // Each family comes in a batch of its own, so all of one tick have come once a later tick has.
        if (['host', 'interface', 'thread'].every((kind) => new Set(rows.filter(({ target }) => target.kind === kind).map(({ tick }) => tick)).size > 2)) break;
      }
      const host = rows.find(({ target }) => target.kind === 'host');
      const children = rows.filter(({ target }) => target.parent !== undefined);
      console.log(JSON.stringify({ run, tree, host, hostTarget: host.target, children }));
      for (const pid of [clone, actor.pid]) process.kill(pid);`),
  );
  expect(run).toMatchObject({ exitCode: 0, unavailable: { io: REASON } });
  expect(run.io).toBeUndefined();

  expect(tree.unavailable).toEqual({ io: REASON, faults: REASON, scheduler: REASON });
  expect([tree.io, tree.faults, tree.scheduler]).toEqual([undefined, undefined, undefined]);
  expect(tree.cpu.userSeconds + tree.cpu.systemSeconds).toBeGreaterThan(0.19);
  expect(tree.memory.rssBytes / MIB).toBeGreaterThan(32);
  expect(tree.memory.rssBytes / MIB).toBeLessThan(48);

  const lacking = [
    'cpu.userSeconds',
    'memory.workingSetBytes',
    'threads',
    'load.oneMinute',
    'network.sendDrops',
  ];
  expect(host.unavailable).toMatchObject(Object.fromEntries(lacking.map((name) => [name, REASON])));
  expect(hostTarget.unavailable.perCpu).toBe(REASON);
  expect(host.memory.currentBytes / MIB).toBeGreaterThan(32);
  expect(host.processes).toBeGreaterThanOrEqual(3);

  expect(children.filter(({ target }) => target.kind === 'cpu')).toEqual([]);
  const loopback = children.find(({ target }) => target.name === 'lo');
  expect(loopback.network).toEqual({ receivedBytes: 0, sentBytes: 0, receivedPackets: 0, sentPackets: 0 });
  expect(loopback.unavailable['network.sendDrops']).toBe(REASON);
  const worker = children.find(({ target }) => target.name === 'worker');
  expect(worker.cpu.userSeconds + worker.cpu.systemSeconds).toBeGreaterThan(0.17);
  expect(worker.unavailable).toEqual({ 'scheduler.waitSeconds': REASON });
});
