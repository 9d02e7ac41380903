import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Containerizer } from '../../dist/index.js';
import { median } from '../support/interleave.js';

const ROUNDS = 3;
const TIMER_RESOLUTION_MS = 1;

const PHASES = {
  launch: (owner, id) => owner.launch(id, { command: ['sleep', '600'] }),
  sample: (owner, id) => owner.usage(id),
  destroy: (owner, id) => owner.destroy(id),
};

/** Asks for each phase of all the containers at once. Gives the wall time for each, and the longest stall. */
async function lifeOf(count) {
  const owner = new Containerizer();
  await owner.recover();
  const ids = Array.from({ length: count }, (_, index) => `job-${index}`);
  const figures = { total: 0 };
  const delays = monitorEventLoopDelay({ resolution: TIMER_RESOLUTION_MS });
  delays.enable();
  for (const [name, phase] of Object.entries(PHASES)) {
    await sleep(20);
    const start = performance.now();
    await Promise.all(ids.map((id) => phase(owner, id)));
    figures[name] = (performance.now() - start) / count;
    figures.total += figures[name];
  }
  await sleep(5);
  delays.disable();
  await owner.close();
  // The kernel frees cgroups in the background, which would be charged to the next round.
  await sleep(1000);
  return { ...figures, stall: delays.max / 1e6 - TIMER_RESOLUTION_MS };
}

export default {
  async 'launch, sample and destroy: wall time for each container'(report) {
    await lifeOf(100);
    const [few, many] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      few.push(await lifeOf(100));
      many.push(await lifeOf(1000));
    }
    const typical = (rounds, name) => median(rounds.map((figures) => figures[name]));
    for (const name of [...Object.keys(PHASES), 'total']) {
      report({
        what: `${name}, of 1,000`,
        ours: typical(many, name),
        unit: 'ms',
        peer: { name: 'of 100', value: typical(few, name) },
        target: name === 'total' ? { atMost: 1.5 } : undefined,
      });
    }
    report({
      what: 'longest stall, of 1,000',
      ours: typical(many, 'stall'),
      unit: 'ms',
      target: { atMost: 10 },
    });
  },
};
