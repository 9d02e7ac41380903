import { withCrowd } from '../support/crowd.js';
import { interleave } from '../support/interleave.js';
import { figuresFrom } from '../support/programs.js';
import {
  cpuOf,
  paceArguments,
  sampleInC,
  sampleInJavaScript,
  sampleWithMonitor,
  script,
} from '../support/samplers.js';
import { needBpf, needPeer } from '../support/skip.js';

const ROUNDS = 3;
const PACE = { intervalMs: 100, warmTicks: 5, ticks: 20 };
const PEER_PACE = { intervalMs: 100, warmTicks: 3, ticks: 6 };
const PYTHON = '/usr/bin/python3';

const monitorTree = (pid, processes, bpf = false) =>
  cpuOf(
    sampleWithMonitor(PACE, {
      targets: [{ pid }],
      options: { metrics: ['cpu', 'memory', 'processes'], bpf },
      expect: { processes, 'cpu.userSeconds': 0, 'memory.rssBytes': processes * 4096 },
    }),
  );

async function compare(report, { busy, timesCheaper, floorMode }) {
  needPeer([PYTHON, '-c', 'import psutil'], 'apt-get install python3-psutil');
  const { ours, floor, ...peers } = await withCrowd(1000, busy, (pid) =>
    interleave(ROUNDS, {
      ours: () => monitorTree(pid, 1000),
      floor: () => cpuOf(sampleInC(PACE, floorMode, pid)),
      pidusage: () => sampleInJavaScript(PEER_PACE, 'pidusage', pid),
      psutil: () => figuresFrom([PYTHON, script('psutil-sampler.py'), ...paceArguments(PEER_PACE), pid]),
    }),
  );
  for (const [name, value] of Object.entries(peers)) {
    report({
      ours,
      unit: 'ms',
      peer: { name, value },
      target: { atMost: Number((1 / timesCheaper).toFixed(3)) },
    });
  }
  report({ ours, unit: 'ms', peer: { name: `C, ${floorMode}`, value: floor } });
}

async function compareWithBpf(report, { busy, parents, timesCheaper }) {
  await needBpf();
  const { ours, polling, value } = await withCrowd(
    1000,
    busy,
    (pid) =>
      interleave(ROUNDS, {
        ours: () => monitorTree(pid, 1000, true),
        polling: () => monitorTree(pid, 1000),
        value: () => sampleInJavaScript(PEER_PACE, 'pidusage', pid),
      }),
    parents,
  );
  const peer = { name: 'pidusage', value };
  report({ what: 'with BPF', ours, unit: 'ms', peer, target: { atMost: 1 / timesCheaper } });
  report({ what: 'without', ours: polling, unit: 'ms', peer });
}

export default {
  'CPU and RSS of 1,000 processes at 10 Hz, 1% of them busy': (report) =>
    compare(report, { busy: 10, timesCheaper: 15, floorMode: 'clocks' }),

  'the same, when every process has run since the last sample': (report) =>
    compare(report, { busy: 1000, timesCheaper: 3.5, floorMode: 'tree' }),

  'with BPF: 1% busy, in a flat tree': (report) =>
    compareWithBpf(report, { busy: 10, parents: 1, timesCheaper: 100 }),

  'with BPF: ten busy parents of 99 sleepers each': (report) =>
    compareWithBpf(report, { busy: 10, parents: 10, timesCheaper: 100 }),

  'with BPF: all busy': (report) => compareWithBpf(report, { busy: 1000, parents: 1, timesCheaper: 20 }),

  async '10,000 processes against 1,000, 1% of them busy'(report) {
    const { ours, value } = await withCrowd(10_000, 100, (large) =>
      withCrowd(1000, 10, (small) =>
        interleave(ROUNDS, { ours: () => monitorTree(large, 10_000), value: () => monitorTree(small, 1000) }),
      ),
    );
    report({ what: '10,000', ours, unit: 'ms', peer: { name: '1,000', value }, target: { atMost: 12 } });
  },
};
