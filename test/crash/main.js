// Kills owners, agents and brokers at random points of their work, and counts what is lost. It needs a build.
//   node test/crash/main.js --kills 10000
// A seed fixes the choices of the test. Which moment a kill hits also depends on the scheduler.
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { precompiledProgramsOf, programsOf } from './programs.js';
import { Series } from './series.js';
import { Tally } from './tally.js';

const KILLS_IN_A_SERIES = 50;
const FEWEST_KILLS_TO_PRECOMPILE = 30;
const MOST_FAULTS_SHOWN = 30;

const { values } = parseArgs({
  options: {
    kills: { type: 'string', default: '300' },
    seed: { type: 'string', default: '1' },
    victims: { type: 'string', default: 'owner,agent,broker' },
    // How many work directories are in use at once.
    parallel: { type: 'string', default: `${availableParallelism() + 1}` },
    // The built checkout to test.
    checkout: { type: 'string', default: resolve(import.meta.dirname, '../..') },
    // For a user who can make no cgroups.
    'no-limits': { type: 'boolean', default: false },
    // A directory on a small file system of its own, which the test fills and empties. Use it with --parallel 1.
    'small-disk': { type: 'string' },
    json: { type: 'boolean', default: false },
  },
});

const victims = values.victims.split(',');
const kills = Number(values.kills);
const checkout = resolve(values.checkout);
const scratch = mkdtempSync(`${tmpdir()}/isometer-crash-`);
process.on('exit', () => rmSync(scratch, { recursive: true }));
const programs =
  kills < FEWEST_KILLS_TO_PRECOMPILE ? programsOf(checkout) : await precompiledProgramsOf(checkout, scratch);
const count = victims.length * Math.ceil(kills / victims.length / KILLS_IN_A_SERIES);
const plans = Array.from({ length: count }, (_, index) => ({
  victim: victims[index % victims.length],
  seed: Number(values.seed) + index,
  kills: Math.floor((kills + index) / count),
  checkout,
  programs,
  limited: !values['no-limits'],
  smallDisk: values['small-disk'],
}));

const tally = new Tally();
const began = performance.now();
const seconds = () => Math.round((performance.now() - began) / 1000);
const progress = setInterval(
  () => console.error(`${tally.totalKills} kills in ${seconds()} s, ${tally.faults.size} faults`),
  60_000,
);
const work = async () => {
  for (let plan = plans.shift(); plan; plan = plans.shift()) await new Series(plan, tally).run(plan.kills);
};
await Promise.all(Array.from({ length: Number(values.parallel) }, work));
clearInterval(progress);

const faults = [...tally.faults].slice(0, MOST_FAULTS_SHOWN);
console.log(
  values.json ? JSON.stringify({ ...tally, faults }) : [`${tally}, in ${seconds()} s`, ...faults].join('\n'),
);
const wasNeverFull = values['small-disk'] && tally.refused.count === 0;
if (wasNeverFull) console.error('No call met a full disk, so this has checked nothing of that.');
process.exitCode = faults.length > 0 || wasNeverFull ? 1 : 0;
