import { cpus, machine, release } from 'node:os';
import type { Machine } from '../metrics/bench-report.js';
import { formatBytes } from '../metrics/format.js';
import { ownLimits } from '../resources/host.js';

/** CPUs and memory are what the runs can have: a small container on a large host is a small machine. */
export function thisMachine(): Machine {
  const usable = ownLimits();
  return {
    architecture: machine(),
    cpuModel: cpus()[0]?.model.trim() ?? 'unknown',
    cpuCount: Math.ceil(usable.cpus),
    memoryBytes: usable.memoryBytes,
    kernel: release(),
  };
}

/** What makes it another kind of machine. A kernel's patch level does not, nor the memory that it reserves. */
export function differencesBetween(then: Machine, now: Machine): string[] {
  const memoryDiffers = Math.abs(then.memoryBytes / now.memoryBytes - 1) > 0.1;
  const traits: ((machine: Machine) => string)[] = [
    ({ architecture }) => architecture,
    ({ cpuModel }) => cpuModel,
    ({ cpuCount }) => `${cpuCount} CPUs`,
    ({ memoryBytes }) => (memoryDiffers ? `${formatBytes(memoryBytes)} of memory` : ''),
    ({ kernel }) => `Linux ${/^\d+\.\d+/.exec(kernel)?.[0] ?? kernel}`,
  ];
  return traits.flatMap((trait) =>
    trait(then) === trait(now) ? [] : `${trait(then)} then, ${trait(now)} now`,
  );
}
