import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { CommandRuns } from '../../lib/bench/command-runs.js';
import { conditionWarnings, readConditions } from '../../lib/bench/conditions.js';
import { planJobs } from '../../lib/bench/plan.js';
import { parseSettings } from '../../lib/bench/settings.js';
import { runWarnings } from '../../lib/bench/warnings.js';
import { scratchDirectory } from '../support/containers.js';

function machineAt(seconds: number, { busy = 0, stolen = 0, own = 0, hot = 0, governor = 'performance' }) {
  const root = scratchDirectory();
  const files = {
    'proc/stat': `cpu  ${busy} 0 0 9000 50 0 0 ${stolen} 0 0\ncpu0 0\ncpu1 0\nintr 5\n`,
    'proc/self/stat': `7 (a) b) R 1 7 7 0 -1 0 900 900 0 0 0 0 ${own} 0 20 0 1 0 500\n`,
    'sys/devices/system/cpu/cpu1/cpufreq/scaling_governor': `${governor}\n`,
    'sys/devices/system/cpu/cpu1/thermal_throttle/core_throttle_count': `${hot}\n`,
  };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(`${root}/${path}`), { recursive: true });
    writeFileSync(`${root}/${path}`, text);
  }
  return readConditions(root, seconds);
}

test.for([
  [{ busy: 2000, own: 1950, stolen: 5 }, []],
  [{ busy: 1800, own: 1000 }, [/kept 0.8 of 2 CPUs busy/]],
  [{ busy: 900, own: 900, stolen: 100 }, [/hypervisor took 10%/]],
  [{ hot: 1 }, [/too hot/]],
  [{ governor: 'powersave' }, [/governor is powersave/]],
])('after 10 seconds with %j', ([change, messages]) => {
  const warnings = [...conditionWarnings(machineAt(0, {}), machineAt(10, change))];
  expect(warnings.map(({ message }) => message)).toEqual(
    messages.map((pattern) => expect.stringMatching(pattern)),
  );
});

test('a multiplexed counter is named', () => {
  const tally = new CommandRuns(planJobs([['true']], {})[0], 0);
  const perf = {
    cycles: { value: 9, unit: 'count', coverage: 0.5 },
    faults: { value: 9, unit: 'count', coverage: 1 },
  };
  tally.add({ exitCode: 0, perf, warnings: [] }, { round: 0, startSeconds: 0, counted: true });
  expect([...runWarnings([[tally]], parseSettings({}))]).toEqual([
    {
      code: 'multiplexed',
      label: 'true',
      message: expect.stringMatching(/^cycles: counted part of the time/),
    },
  ]);
});
