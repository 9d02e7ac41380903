// What else went on in the machine. It is read once before the runs and once after, so it disturbs none.
import { readdirSync, readFileSync } from 'node:fs';
import { currentLayout } from '../cgroup/layout.js';
import type { BenchWarning } from '../metrics/bench-report.js';
import { sum } from './statistics/describe.js';

const TICKS_PER_SECOND = 100;
/** /proc/stat is sampled at scheduler ticks, which says little of a shorter span. */
const SHORTEST_SECONDS = 0.5;
const NOTABLE_STEAL_SHARE = 0.02;

export interface Conditions {
  readonly seconds: number;
  readonly cpuCount: number;
  readonly busyTicks: number;
  readonly stolenTicks: number;
  /** Of this process, and of the runs and hooks that have ended. */
  readonly ownTicks: number;
  readonly heatThrottles: number;
  readonly quotaThrottles: number;
  readonly governors: readonly string[];
}

/** A machine without the file has nothing to warn of. */
function readOr<Value>(read: () => Value, fallback: Value): Value {
  try {
    return read();
  } catch {
    return fallback;
  }
}

export function readConditions(root = '', seconds = performance.now() / 1000): Conditions {
  const text = (path: string) => readOr(() => readFileSync(root + path, 'latin1'), '').trim();
  const stat = text('/proc/stat');
  const [user = 0, nice = 0, system = 0, , , , , steal = 0] = stat.split(/\s+/, 9).slice(1).map(Number);
  const self = text('/proc/self/stat');
  const cpuDirectory = '/sys/devices/system/cpu';
  const cpus = readOr(() => readdirSync(root + cpuDirectory), []).filter((name) => /^cpu\d+$/.test(name));
  const ofEachCpu = (file: string) => cpus.map((cpu) => text(`${cpuDirectory}/${cpu}/${file}`));
  const quotaThrottles = currentLayout().map(
    ({ own }) => /^nr_throttled (\d+)/m.exec(text(`${own}/cpu.stat`))?.[1],
  );
  return {
    seconds,
    cpuCount: stat.match(/^cpu\d/gm)?.length ?? 1,
    busyTicks: user + nice + system,
    stolenTicks: steal,
    ownTicks: sum(
      self
        .slice(self.lastIndexOf(')') + 2)
        .split(' ')
        .slice(11, 15)
        .map(Number),
    ),
    heatThrottles: sum(ofEachCpu('thermal_throttle/core_throttle_count').map(Number)),
    quotaThrottles: sum(quotaThrottles.map((count) => Number(count ?? 0))),
    governors: [...new Set(ofEachCpu('cpufreq/scaling_governor'))].filter(Boolean),
  };
}

export function* conditionWarnings(before: Conditions, after: Conditions): Generator<BenchWarning> {
  const grown = (key: Exclude<keyof Conditions, 'governors'>) => after[key] - before[key];
  if (grown('seconds') >= SHORTEST_SECONDS) {
    const otherCores = (grown('busyTicks') - grown('ownTicks')) / TICKS_PER_SECOND / grown('seconds');
    if (otherCores > Math.max(0.3, after.cpuCount / 10)) {
      const message = `Other programs kept ${otherCores.toFixed(1)} of ${after.cpuCount} CPUs busy. Stop them for steadier times.`;
      yield { code: 'other-load', message };
    }
    const stolen = grown('stolenTicks') / (grown('busyTicks') + grown('stolenTicks'));
    if (grown('stolenTicks') > 2 && stolen > NOTABLE_STEAL_SHARE) {
      const message = `The hypervisor took ${(stolen * 100).toFixed(0)}% of this machine's CPU time, which lengthens wall times.`;
      yield { code: 'steal-time', message };
    }
  }
  if (grown('heatThrottles') > 0)
    yield { code: 'throttled', message: 'The CPU slowed down because it was too hot. Let it cool.' };
  if (grown('quotaThrottles') > 0)
    yield {
      code: 'throttled',
      message: 'The cgroup that isometer runs in used up its CPU quota, which paused runs.',
    };
  const scaling = after.governors.filter((governor) => governor !== 'performance');
  if (scaling.length > 0) {
    const message = `The CPU frequency governor is ${scaling.join(', ')}, so speed follows load. "cpupower frequency-set -g performance" steadies it.`;
    yield { code: 'governor', message };
  }
}
