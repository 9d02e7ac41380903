import type { PerfProbe } from '../perf/index.js';
import { type Check, missing, ok } from './check.js';

function perfCheck(ability: Exclude<keyof PerfProbe, 'paranoid'>, title: string): Check {
  return {
    id: `perf.${ability}`,
    title,
    async examine({ perf }) {
      const found = (await perf())[ability];
      return found.available ? ok() : missing({ reason: found.reason, fix: found.fix });
    },
  };
}

export const COUNTING: readonly Check[] = [
  perfCheck('software', 'Software events'),
  perfCheck('hardware', 'Hardware events'),
  perfCheck('kernelMode', 'Kernel mode'),
  perfCheck('cgroup', 'Whole cgroups'),
  perfCheck('tracepoints', 'Tracepoints'),
];
