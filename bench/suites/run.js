import { fork } from 'node:child_process';
import { basename, dirname, join } from 'node:path';
import { run } from 'isometer';
import { interleave } from '../support/interleave.js';
import { BIN, figuresFrom, program, projectRoot, timeCommand } from '../support/programs.js';
import { needPeer, Skip } from '../support/skip.js';

const EVENTS = 'task-clock,page-faults,context-switches,cpu-migrations';
const PERF_STAT = ['perf', 'stat', '-e', EVENTS, 'true'];
const STATISTICS =
  /\/(cpu\.stat|cpuacct\.(usage|stat)|io\.stat|blkio\.throttle\.io_service_bytes_recursive|memory\.(peak|events|oom_control|max_usage_in_bytes))$/;
const PACES = {
  'back to back': { rounds: 20, count: 20, pauseMs: 0 },
  '100 ms apart': { rounds: 10, count: 4, pauseMs: 100 },
};

/** Lends `use` a function that times run(['true']) in a warmed-up process which holds `ballastBytes`. */
async function withHost(ballastBytes, use) {
  const host = fork(join(projectRoot, 'bench/programs/run-host.js'), [EVENTS, ballastBytes]);
  const died = new Promise((resolve) => host.on('exit', resolve));
  const time = (pace) =>
    new Promise((resolve, reject) => {
      host.once('message', resolve).send(pace);
      void died.then(() => reject(new Error('the process that calls run() died')));
    });
  try {
    await time({ count: 300, pauseMs: 0 });
    return await use(time);
  } finally {
    host.kill();
    await died;
  }
}

/** The files of the cgroups that run() makes here, as a workload sees them. */
async function surveyRun() {
  const list = ['find', '/sys/fs/cgroup', '-path', `*/isometer-*-${process.pid}-*/*`];
  const { stdout, perf, unavailable } = await run(list, { events: [EVENTS], stdio: 'pipe' });
  if (stdout === '') throw new Skip('run() can make no cgroup here: see isometer doctor');
  if (Object.keys(perf).length < 4) throw new Skip(`no perf counters: ${Object.values(unavailable)[0]}`);
  return stdout.trim().split('\n');
}

function stepsOfBareDriver(files) {
  const renamed = files.map((file) => join(file, '../..', `bare-run-${process.pid}`, basename(file)));
  return renamed.flatMap((file) => {
    if (basename(file) === 'cgroup.controllers') return ['join-v2', dirname(file)];
    if (basename(file) === 'tasks') return ['join-v1', dirname(file)];
    return STATISTICS.test(file) ? ['read', file] : [];
  });
}

async function compareAtEachPace(report, { name, timePeer, atMost }) {
  await withHost(0, async (time) => {
    for (const [what, pace] of Object.entries(PACES)) {
      const { ours, value } = await interleave(pace.rounds, {
        ours: () => time(pace),
        value: () => timePeer(pace),
      });
      report({ what, ours, unit: 'ms', peer: { name, value }, target: { atMost } });
    }
  });
}

export default {
  async "run(['true']) with a cgroup and 4 counters, against perf stat"(report) {
    needPeer(PERF_STAT, 'apt-get install linux-perf');
    await surveyRun();
    const timePeer = (pace) => timeCommand(PERF_STAT, pace);
    await compareAtEachPace(report, { name: 'perf stat', timePeer, atMost: 0.5 });
  },

  async 'the same, against a bare C driver of the same steps'(report) {
    const steps = [
      join(projectRoot, 'build/Release/isometer-launcher'),
      ...stepsOfBareDriver(await surveyRun()),
    ];
    const timePeer = ({ count, pauseMs }) => figuresFrom([program('bare-run'), count, pauseMs, ...steps]);
    await compareAtEachPace(report, { name: 'C driver', timePeer, atMost: 1.6 });
  },

  async 'the same, from a process that holds 2 GB'(report) {
    await surveyRun();
    const pace = PACES['back to back'];
    const { ours, value } = await withHost(2e9, (large) =>
      withHost(0, (small) => interleave(40, { ours: () => large(pace), value: () => small(pace) })),
    );
    // "No longer", with room for the difference between two processes of one size.
    report({ what: '2 GB', ours, unit: 'ms', peer: { name: 'small', value }, target: { atMost: 1.1 } });
  },

  async 'isometer run -- true'(report) {
    const { ours, value } = await interleave(30, {
      ours: () => timeCommand([BIN, 'run', '--', 'true']),
      value: () => timeCommand(['node', '-e', '0']),
    });
    report({ ours, unit: 'ms', peer: { name: 'node -e 0', value }, target: { atMost: 3 } });
  },

  async 'a CPU-bound workload, by its own clock'(report) {
    const command = [program('crunch'), '200000000'];
    const { ours, value } = await interleave(21, {
      ours: async () => Number((await run(command, { stdio: 'pipe' })).stdout),
      value: () => figuresFrom(command),
    });
    report({ what: 'measured', ours, unit: 'ms', peer: { name: 'alone', value }, target: { atMost: 1.01 } });
  },
};
