import { expect, test } from 'vitest';
import { toCommandReport } from '../../lib/bench/command-report.js';
import { CommandRuns } from '../../lib/bench/command-runs.js';
import { planJobs } from '../../lib/bench/plan.js';
import { parseSettings } from '../../lib/bench/settings.js';
import { runWarnings } from '../../lib/bench/warnings.js';

function tallyOf(name: string, times: number[], shell?: CommandRuns): CommandRuns {
  const tally = new CommandRuns(planJobs([name], {})[0], 0, shell);
  for (const [round, wallSeconds] of times.entries())
    tally.runs.push({
      round,
      startSeconds: round,
      counted: true,
      outcome: 'ok',
      exitCode: 0,
      values: { wallSeconds },
    });
  return tally;
}

const warningsOf = (...tallies: CommandRuns[]) =>
  [...runWarnings([tallies], parseSettings({}))].map(({ label, code }) => [label, code]);

test("what the shell's start-up dwarfs gets a verdict, but no ratio", () => {
  const shell = tallyOf('shell', [20, 21, 19, 20, 20]);
  const idle = tallyOf('idle', [22, 21, 18, 21, 23], shell);
  const [slow, slower] = [60, 100].map((time) => tallyOf(`${time}`, Array(5).fill(time), shell));
  const { times, metrics } = toCommandReport(idle, slow);
  expect(times).toEqual([2, 1, 0, 1, 3]);
  expect(metrics.wallSeconds.versusReference).toEqual({ verdict: 'lower' });
  expect(toCommandReport(slower, slow).metrics.wallSeconds.versusReference.ratio.value).toBe(2);
  expect(warningsOf(idle, slow)).toEqual([['idle', 'near-shell-start-up']]);
});

test('a cold first run is pointed out, and a slow later one is only an outlier', () => {
  const usual = [10, 11, 10, 12, 11, 10, 11, 12];
  const [cold, late] = [tallyOf('cold', [90, ...usual]), tallyOf('late', [...usual, 90])];
  expect(warningsOf(cold, late)).toEqual([['cold', 'cold-first-run']]);
  expect(toCommandReport(late, undefined).metrics.wallSeconds.outliers).toBe(1);
});
