import { counters } from 'isometer';
import { interleave } from '../support/interleave.js';
import { Skip } from '../support/skip.js';

const CALLS = 2000;

function microsecondsPerCall(call) {
  const start = performance.now();
  for (let made = 0; made < CALLS; made++) call();
  return ((performance.now() - start) * 1000) / CALLS;
}

async function compare(report, threads) {
  const set = await counters('{task-clock,page-faults,context-switches,cpu-migrations}', { threads });
  try {
    const [reason] = Object.values(set.overhead.unavailable);
    if (reason) throw new Skip(reason);
    const figures = await interleave(15, {
      'start()': () => microsecondsPerCall(() => set.start()),
      'measure()': () => microsecondsPerCall(() => set.measure(() => {})),
      'in the span': () => Array.from({ length: 101 }, () => set.measure(() => {}).wallSeconds * 1e6),
      peer: () => microsecondsPerCall(() => process.cpuUsage()),
    });
    const { peer: value, ...rows } = { ...figures, overhead: set.overhead.wallSeconds * 1e6 };
    for (const [what, ours] of Object.entries(rows)) {
      report({ what, ours, unit: 'µs', peer: { name: 'process.cpuUsage()', value } });
    }
  } finally {
    await set.close();
  }
}

export default {
  'reading a group of 4 software counters on the calling thread': (report) => compare(report, 'calling'),
  'the same, on all threads': (report) => compare(report, 'all'),
};
