import { IsometerError, messageOf } from '../common/errors.js';
import { describeReason, type Reason } from '../metrics/reasons.js';

/** Carries its reason to those who report an absent value in place of an error. */
export class GpuError extends IsometerError {
  readonly #reason: Reason;

  constructor(reason: Reason, cause?: unknown) {
    super('GPU_UNAVAILABLE', describeReason(reason), { cause });
    this.#reason = reason;
  }

  static reasonOf(error: unknown): Reason {
    return error instanceof GpuError ? error.#reason : { kind: 'error', message: messageOf(error) };
  }
}

/** Not supported, not allowed, and not in this library: these never change. */
const LASTING_CODES = [3, 4, 13];

/** Whether something went wrong, as opposed to a figure that this machine never gives. */
export const isFault = (reason: Reason) => reason.kind !== 'nvml' || !LASTING_CODES.includes(reason.nvmlCode);

/** By bit, as nvidia-smi names them. */
const THROTTLE_REASONS = [
  'gpu_idle',
  'applications_clocks_setting',
  'sw_power_cap',
  'hw_slowdown',
  'sync_boost',
  'sw_thermal_slowdown',
  'hw_thermal_slowdown',
  'hw_power_brake_slowdown',
  'display_clock_setting',
];

export function throttleReasonsOf(mask: number): string[] {
  const bits = [...mask.toString(2)].reverse();
  return bits.flatMap((isSet, bit) => (isSet === '1' ? [THROTTLE_REASONS[bit] ?? `bit_${bit}`] : []));
}
