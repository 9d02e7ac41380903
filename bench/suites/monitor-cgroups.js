import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { monitor } from 'isometer';
import { withCrowd } from '../support/crowd.js';
import { interleave } from '../support/interleave.js';
import { program } from '../support/programs.js';
import { cpuOf, sampleInC, sampleInJavaScript, sampleWithMonitor } from '../support/samplers.js';
import { withCgroups } from '../support/scratch-cgroups.js';
import { needPeer } from '../support/skip.js';

const ROUNDS = 3;
const EVENTS = 'task-clock,page-faults,context-switches,cpu-migrations';
const AT_10_HZ = { intervalMs: 100, warmTicks: 5, ticks: 20 };
const AT_20_HZ = { intervalMs: 50, warmTicks: 20, ticks: 40 };
const AT_1_KHZ = { intervalMs: 1, warmTicks: 500, ticks: 10_000 };

const asTargets = (all) => all.map((target) => ({ target }));

/** An empty cgroup is cheaper to read than any real one, so each gets a process. Of those, `busy` keep running. */
const withTenants = (count, { busy = count, ...options }, use) =>
  withCgroups(count, options, (all) =>
    withCrowd(count + 1, busy, (root) => {
      const pids = readFileSync(`/proc/${root}/task/${root}/children`, 'utf8').split(' ');
      all.forEach(({ cgroups }, index) => {
        for (const path of new Set(Object.values(cgroups).map(({ path }) => path)))
          writeFileSync(join(path, 'cgroup.procs'), pids[index]);
      });
      return use(all);
    }),
  );

const filesOf = ({ cgroups: { cpuacct, memory, io } }) => [
  join(cpuacct.path, 'cpu.stat'),
  join(memory.path, memory.version === 2 ? 'memory.current' : 'memory.usage_in_bytes'),
  join(io.path, io.version === 2 ? 'io.stat' : 'blkio.throttle.io_service_bytes_recursive'),
];

const usageOf = (all) => ({
  targets: asTargets(all),
  options: { metrics: ['cpu', 'memory.currentBytes', 'io'] },
  expect: { 'cpu.userSeconds': 0, 'memory.currentBytes': 0 },
});

async function sampleWithPerfStat({ intervalMs, ticks }, all) {
  const names = all.map(({ cgroups: { perf_event } }) => relative(perf_event.hierarchy, perf_event.path));
  const options = ['-a', '-x,', '-I', intervalMs, '-e', EVENTS, '--for-each-cgroup', names.join(',')];
  const perf = spawn('perf', ['stat', ...options, '--log-fd', 1], { stdio: ['ignore', 'pipe', 'ignore'] });
  const closed = once(perf, 'close');
  const cpuMs = () => Number(readFileSync(`/proc/${perf.pid}/schedstat`, 'utf8').split(' ')[0]) / 1e6;
  let lines = 0;
  let first;
  try {
    for await (const text of perf.stdout.setEncoding('utf8')) {
      lines += text.split('\n').length - 1;
      const samples = lines / (4 * all.length);
      if (samples >= 3) first ??= { samples, cpuMs: cpuMs() };
      if (samples >= 3 + ticks) return (cpuMs() - first.cpuMs) / (samples - first.samples);
    }
    throw new Error('perf stat ended early');
  } finally {
    perf.kill('SIGKILL');
    await closed;
  }
}

/** Microseconds for each context switch between a process in each of two cgroups. */
async function timeSwitches(pair, targetsOf = () => []) {
  const members = pair.map(({ cgroups }) => join(cgroups.perf_event.path, 'cgroup.procs'));
  const running = promisify(execFile)(program('ping-pong'), ['50000', ...members]);
  const watch = monitor(targetsOf(running.child.pid), { interval: '50ms', metrics: [], events: EVENTS });
  try {
    await sleep(300);
    running.child.stdin.end();
    const { stdout } = await running;
    return Number(stdout);
  } finally {
    watch.close();
    await sleep(300);
  }
}

export default {
  async '4 software counters in each of 200 cgroups at 20 Hz'(report) {
    needPeer(['perf', 'stat', '-a', '-e', EVENTS, 'true'], 'apt-get install linux-perf');
    const { ours, floor, value } = await withTenants(200, {}, (all) => {
      const work = {
        targets: asTargets(all),
        options: { metrics: [], events: EVENTS },
        expect: { 'perf.task_clock': Number.MIN_VALUE, 'perf.cpu_migrations': 0 },
      };
      const directories = all.map(({ cgroups }) => cgroups.perf_event.path);
      return interleave(ROUNDS, {
        ours: () => cpuOf(sampleWithMonitor(AT_20_HZ, work)),
        floor: () => cpuOf(sampleInC(AT_20_HZ, 'counters', ...directories)),
        value: () => sampleWithPerfStat(AT_20_HZ, all),
      });
    });
    report({ ours, unit: 'ms', peer: { name: 'perf stat', value }, target: { atMost: 0.333 } });
    report({ ours, unit: 'ms', peer: { name: 'C', value: floor } });
  },

  async 'CPU, memory and I/O of 200 cgroups at 10 Hz'(report) {
    const { ours, floor, value } = await withTenants(200, { withMemoryAndIo: true }, (all) =>
      interleave(ROUNDS, {
        ours: () => cpuOf(sampleWithMonitor(AT_10_HZ, usageOf(all))),
        floor: () => cpuOf(sampleInC(AT_10_HZ, 'files', ...all.flatMap(filesOf))),
        value: () => sampleInJavaScript(AT_10_HZ, 'files', ...all.flatMap(filesOf)),
      }),
    );
    report({ ours, unit: 'ms', peer: { name: 'readFileSync', value }, target: { atMost: 0.286 } });
    report({ ours, unit: 'ms', peer: { name: 'C', value: floor } });
  },

  async '2,000 cgroups against 200, 1% of them busy'(report) {
    const { ours, value } = await withTenants(2000, { withMemoryAndIo: true, busy: 20 }, (all) => {
      const tenth = all.filter((_, index) => index % 10 === 0);
      return interleave(ROUNDS, {
        ours: () => cpuOf(sampleWithMonitor(AT_10_HZ, usageOf(all))),
        value: () => cpuOf(sampleWithMonitor(AT_10_HZ, usageOf(tenth))),
      });
    });
    report({ what: '2,000', ours, unit: 'ms', peer: { name: '200', value }, target: { atMost: 12 } });
  },

  async 'one cgroup at 1 kHz for 10 s, with JavaScript blocked for 1 s'(report) {
    // Side by side, so that both meet the same stalls of the machine.
    const [ours, floor] = await withTenants(2, { withMemoryAndIo: true }, ([one, other]) =>
      Promise.all([
        sampleWithMonitor({ ...AT_1_KHZ, blockMs: 1000 }, usageOf([one])),
        sampleInC(AT_1_KHZ, 'files', ...filesOf(other)),
      ]),
    );
    report({
      ours: ours.ticks,
      unit: 'ticks',
      peer: { name: 'C', value: floor.ticks },
      target: { atLeast: 0.99 },
    });
    report({ ours: ours.cpuMs, unit: 'ms', peer: { name: 'C', value: floor.cpuMs }, target: { atMost: 2 } });
  },

  async 'what 4 software counters add to each context switch of a workload'(report) {
    needPeer(['perf', 'stat', '-a', '-e', EVENTS, 'true'], 'apt-get install linux-perf');
    const { alone, ...counted } = await withCgroups(2, {}, ([one, other]) =>
      interleave(5, {
        alone: () => timeSwitches([one, one]),
        'in a tree': () => timeSwitches([one, one], (pid) => [{ pid }]),
        'in a cgroup': () => timeSwitches([one, one], () => asTargets([one])),
        'across cgroups': () => timeSwitches([one, other], () => asTargets([one, other])),
      }),
    );
    for (const [what, ours] of Object.entries(counted)) {
      report({ what, ours, unit: 'µs', peer: { name: 'uncounted', value: alone } });
    }
  },
};
