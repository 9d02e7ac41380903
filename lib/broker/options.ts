import { invalidArgument } from '../common/errors.js';
import { isRecord } from '../common/objects.js';
import type { ContainerizerOptions } from '../containers/containerizer.js';
import type { Duration } from '../metrics/units.js';
import { quoted } from '../resources/quoted.js';
import type { ResourcesInput } from '../resources/resources.js';
import { checkRole } from '../resources/roles.js';
import { parseWait } from './machine/check-task.js';

/** docs/broker.md explains each. */
export interface TuningOptions {
  /** By role. A role that has none has 1. */
  weights?: Readonly<Record<string, number>>;
  /** 1 s by default. */
  allocationInterval?: Duration;
  /** An offer that is not answered in this time is rescinded. None by default. */
  offerTimeout?: Duration;
  /** The least time that a framework has to subscribe again after a restart. 10 minutes by default. */
  recoveryTimeout?: Duration;
  /** The pause between checks of the volumes' sizes. 15 s by default. */
  diskCheckInterval?: Duration;
  /** How long a sandbox outlives its task. A week by default. */
  keepSandboxes?: Duration;
}

export interface BrokerOptions extends TuningOptions, ContainerizerOptions {
  workDir: string;
  /** What there is to share. `cpus`, `mem`, `disk`, `gpus` and `ports` are detected unless they are given. */
  resources?: ResourcesInput;
}

export interface Tuning {
  readonly weights: ReadonlyMap<string, number>;
  readonly allocationIntervalMs: number;
  readonly offerTimeoutMs?: number;
  readonly recoveryTimeoutMs: number;
  readonly diskCheckIntervalMs: number;
  readonly keepSandboxesMs: number;
}

export const TUNING_OPTIONS: readonly string[] = [
  'weights',
  'allocationInterval',
  'offerTimeout',
  'recoveryTimeout',
  'diskCheckInterval',
  'keepSandboxes',
] satisfies (keyof TuningOptions)[];

function parseInterval(duration: Duration, option: string): number {
  const milliseconds = parseWait(duration, option);
  if (milliseconds >= 1) return milliseconds;
  throw invalidArgument(`${option}: ${quoted(duration)} is too short. Give at least 1ms.`);
}

function parseWeights(weights: TuningOptions['weights'] = {}): Map<string, number> {
  if (!isRecord(weights) || weights instanceof Map)
    throw invalidArgument('weights must be an object, as in { ci: 2 }.');
  for (const [role, weight] of Object.entries(weights)) {
    checkRole(role);
    if (!Number.isFinite(weight) || weight < 1e-9)
      throw invalidArgument(`weights: ${quoted(weight)}, for role ${quoted(role)}, is not a number above 0.`);
  }
  return new Map(Object.entries(weights));
}

export function parseTuning(options: TuningOptions): Tuning {
  const { allocationInterval = '1s', offerTimeout, diskCheckInterval = '15s' } = options;
  return {
    weights: parseWeights(options.weights),
    allocationIntervalMs: parseInterval(allocationInterval, 'allocationInterval'),
    offerTimeoutMs: offerTimeout === undefined ? undefined : parseInterval(offerTimeout, 'offerTimeout'),
    recoveryTimeoutMs: parseWait(options.recoveryTimeout ?? '10m', 'recoveryTimeout'),
    diskCheckIntervalMs: parseInterval(diskCheckInterval, 'diskCheckInterval'),
    keepSandboxesMs: parseWait(options.keepSandboxes ?? '1w', 'keepSandboxes'),
  };
}
