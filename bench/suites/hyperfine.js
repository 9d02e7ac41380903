import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { bench } from 'isometer';
import { interleave, median } from '../support/interleave.js';
import { BIN, program } from '../support/programs.js';
import { needPeer } from '../support/skip.js';

const HYPERFINE = ['hyperfine'];
const ISOMETER = [BIN, 'bench'];
/** Some 10 ms of work. */
const ROUNDS = 8_000_000;

const needHyperfine = () => needPeer(['hyperfine', '--version'], 'apt-get install hyperfine');
const crunch = (share) => `${program('crunch')} ${Math.round(ROUNDS * share)}`;

/** Both tools take the same flags and write the same fields. */
async function resultsOf([path, ...args], flags) {
  const directory = mkdtempSync(join(tmpdir(), 'isometer-bench-'));
  try {
    const file = join(directory, 'results.json');
    await promisify(execFile)(path, [...args, '-N', '--style', 'none', '--export-json', file, ...flags]);
    return JSON.parse(readFileSync(file, 'utf8')).results;
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** hyperfine gives no verdict, so this is the one that a reader would draw from its figures: Welch's test. */
async function hyperfineVerdict(commands, runs) {
  const [first, second] = await resultsOf(HYPERFINE, ['--runs', `${runs}`, ...commands]);
  const margin = (2 * Math.hypot(first.stddev, second.stddev)) / Math.sqrt(runs);
  if (Math.abs(second.mean - first.mean) <= margin) return 'no-difference-detected';
  return second.mean > first.mean ? 'higher' : 'lower';
}

async function ourVerdict([reference, command], options) {
  const { results } = await bench([command], { ...options, reference, shell: 'none' });
  return results[1].metrics.wallSeconds.versusReference.verdict;
}

export default {
  async 'a command against itself, 50 times: how often it is called different'(report) {
    needHyperfine();
    const commands = [crunch(0.25), crunch(0.25)];
    const wrong = { ours: 0, hyperfine: 0 };
    for (let trial = 0; trial < 50; trial++) {
      if ((await ourVerdict(commands, { runs: 20 })) !== 'no-difference-detected') wrong.ours++;
      if ((await hyperfineVerdict(commands, 20)) !== 'no-difference-detected') wrong.hyperfine++;
    }
    report({ ours: (100 * wrong.ours) / 50, unit: '%', target: { atMost: 10 } });
    report({ what: 'hyperfine', ours: (100 * wrong.hyperfine) / 50, unit: '%' });
  },

  async '5% more work, 5 times with 150 runs each: how often it is detected'(report) {
    needHyperfine();
    const commands = [crunch(1), crunch(1.05)];
    const found = { ours: 0, hyperfine: 0 };
    for (let trial = 0; trial < 5; trial++) {
      if ((await ourVerdict(commands, { runs: 150 })) === 'higher') found.ours++;
      if ((await hyperfineVerdict(commands, 150)) === 'higher') found.hyperfine++;
    }
    report({ ours: (100 * found.ours) / 5, unit: '%', target: { atLeast: 100 } });
    report({ what: 'hyperfine', ours: (100 * found.hyperfine) / 5, unit: '%' });
  },

  async '1,000 runs of true'(report) {
    needHyperfine();
    const times = new Map([ISOMETER, HYPERFINE].map((tool) => [tool, []]));
    const secondsInAll = (tool) => async () => {
      const start = performance.now();
      const [result] = await resultsOf(tool, ['--runs', '1000', 'true']);
      times.get(tool).push(...result.times);
      return (performance.now() - start) / 1000;
    };
    const { ours, value } = await interleave(3, {
      ours: secondsInAll(ISOMETER),
      value: secondsInAll(HYPERFINE),
    });
    report({ what: 'in all', ours, unit: 's', peer: { name: 'hyperfine', value }, target: { atMost: 7 } });
    const [reported, theirs] = [...times.values()].map((seconds) => median(seconds) * 1000);
    report({ what: 'median', ours: reported, unit: 'ms', peer: { name: 'hyperfine', value: theirs } });
    report({ what: 'difference', ours: Math.abs(reported - theirs), unit: 'ms', target: { atMost: 0.2 } });
  },
};
