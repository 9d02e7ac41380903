import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { loadBaseline } from '../../lib/bench/baseline.js';
import { differencesBetween } from '../../lib/bench/machine.js';
import { bench } from '../../lib/index.js';
import { describeCheck } from '../../lib/metrics/bench-format.js';
import { actor, scratchDirectory } from '../support/containers.js';

/** Each holds five runs of `sleep 0.3`, named nap. */
const OURS = `${import.meta.dirname}/fixtures/baseline-v1.json`;
const HYPERFINE = `${import.meta.dirname}/fixtures/hyperfine-1.15.json`;

const saved = (path = OURS) => JSON.parse(readFileSync(path, 'utf8'));
const nap = (command, options) => bench([{ name: 'nap', command }], { runs: 5, baseline: OURS, ...options });
const edited = (edit: (report) => void) => {
  const report = saved();
  edit(report);
  return report;
};

test("our baseline and hyperfine's open, and hold a command to its time", async () => {
  const check = async (baseline: string) => {
    expect(loadBaseline(baseline).commands[0].estimates.wallSeconds).toMatchObject({
      count: 5,
      value: expect.closeTo(0.3, 1),
    });
    const [faster, slower] = await Promise.all([
      nap(['true'], { baseline }),
      nap(['sleep', '0.6'], { baseline }),
    ]);
    expect(faster.gate).toMatchObject({ passed: true, checks: [{ metric: 'wallSeconds', threshold: 0.05 }] });
    expect(slower.gate).toMatchObject({ passed: false, checks: [{ status: 'worse' }] });
  };
  await Promise.all([OURS, HYPERFINE].map(check));
});

test('only what is beyond the threshold fails, against a baseline or a reference', async () => {
  const baseline = await nap(actor('hold 40'), { baseline: undefined, runs: 3 });
  for (const against of [{ baseline }, { baseline: undefined, reference: actor('hold 40') }]) {
    const statusAt = async (rss) =>
      (await nap(actor('hold 60'), { ...against, runs: 3, gate: { rss } })).gate.checks[0].status;
    expect([await statusAt('30%'), await statusAt('70%')]).toEqual(['worse', 'within']);
  }
});

test('a difference within the noise of the baseline is inconclusive, and passes', async () => {
  const baseline = edited(({ results: [{ metrics }] }) =>
    Object.assign(metrics.wallSeconds, { trimmedMean: 1e-6, standardError: 10 }),
  );
  const { gate } = await nap(['true'], { baseline });
  expect(gate).toMatchObject({ passed: true, checks: [{ status: 'inconclusive' }] });
  expect(describeCheck(gate.checks[0])).toBe('wall time may be over the +5% allowed');
});

test.for([
  ['the metric is absent now', ['true'], { gate: { 'gpu-energy': '5%' } }, /not measured/],
  [
    'it is absent in the baseline',
    ['true'],
    { baseline: HYPERFINE, gate: { cpu: '5%' } },
    /baseline has no figure/,
  ],
  ['every run failed', ['false'], { ignoreFailure: true }, /5 of 5 runs failed/],
  ['every run timed out', ['sleep', '9'], { ignoreFailure: true, limits: { timeout: 10 } }, /5 of 5 runs/],
  ['there are too few runs', ['true'], { runs: 2 }, /needs 3 runs/],
  ['the command is new', ['true'], { parameters: { size: 1 } }, /no command of this name/],
  [
    "the baseline's runs failed",
    ['true'],
    { baseline: edited(({ results }) => Object.assign(results[0].runs[0], { outcome: 'timeout' })) },
    /in the baseline, 1 of 5 runs/,
  ],
])('the gate fails if %s', async ([, command, options, reason]) => {
  const { gate } = await nap(command, options);
  expect(gate).toMatchObject({
    passed: false,
    checks: [{ status: 'unmeasured', reason: expect.stringMatching(reason) }],
  });
});

test('an exit code that was listed is no failure', async () => {
  expect((await nap(['false'], { ignoreFailure: [1] })).gate.passed).toBe(true);
});

test('another kind of machine is named, and a patched kernel is not one', async () => {
  const baseline = edited(({ machine }) => Object.assign(machine, { cpuModel: 'Z80' }));
  const { warnings, machine } = await nap(['true'], { baseline });
  expect(warnings).toContainEqual({ code: 'baseline-machine', message: expect.stringContaining('Z80 then') });
  const patched = { ...machine, kernel: '6.1.9-x', memoryBytes: machine.memoryBytes - 4096 };
  expect(differencesBetween({ ...machine, kernel: '6.1.0' }, patched)).toEqual([]);
});

test.for([
  ['', /is not JSON/],
  [readFileSync(OURS, 'utf8').slice(0, 500), /is not JSON/],
  ['null', /not a result of isometer bench or hyperfine/],
  ['{"results": []}', /results: Too small/],
  ['{"results": [{"command": "x", "times": ["1"]}]}', /results.0.times.0/],
  [JSON.stringify({ ...saved(), schemaVersion: 2 }), /format version 2.*Upgrade/],
])('bad baseline %# is refused', ([text, message]) => {
  const path = `${scratchDirectory()}/baseline.json`;
  writeFileSync(path, text);
  expect(() => loadBaseline(path)).toThrow(
    expect.objectContaining({ code: 'INVALID_BASELINE', message: expect.stringMatching(message) }),
  );
});
