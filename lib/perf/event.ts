import { IsometerError } from '../common/errors.js';
import type { Reason } from '../metrics/reasons.js';

/** The kernel's `perf_type_id`. Other PMUs give their numbers in sysfs. */
export const EventType = { hardware: 0, software: 1, tracepoint: 2, cache: 3, raw: 4 } as const;

/** One kind of core of a hybrid CPU. */
export interface CoreType {
  readonly pmu: string;
  readonly type: number;
}

export interface Encoding {
  readonly type: number;
  readonly config: readonly [bigint, bigint, bigint];
  readonly coreType?: CoreType;
  /** The `config` to give to the core type's own PMU, if the kernel does not know this encoding. */
  readonly fallback?: bigint;
}

/** What a name means on this machine. */
export interface EventDefinition {
  /** As it is reported. */
  readonly name: string;
  /** One for each core type that counts it. None if it is `unavailable`. */
  readonly encodings: readonly Encoding[];
  readonly unavailable?: Reason;
  /** What one count is worth. Without it, counts are whole numbers. */
  readonly measure?: { readonly unit: string; readonly scale: number };
  /** It would read 0 if only user mode were counted. */
  readonly kernelOnly?: boolean;
}

export interface PerfEvent extends EventDefinition {
  /** Of `CounterFlag`. */
  readonly flags: number;
  /** Events that were written in one pair of braces share this. */
  readonly group: number;
}

export const reportedName = (name: string) => name.toLowerCase().replaceAll('-', '_');

export function lacking(name: string, reason: Reason): EventDefinition {
  return { name, encodings: [], unavailable: reason };
}

export function unknownEvent(text: string, advice: string): IsometerError {
  return new IsometerError('UNKNOWN_EVENT', `unknown perf event "${text}".${advice}`);
}
