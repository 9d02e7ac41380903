/** `setTimeout` takes a longer wait for 1 ms. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Seconds on a clock that every process of this boot shares, and that is never set. */
export const monotonicSeconds = () => Number(process.hrtime.bigint()) / 1e9;

/** Digits beyond the nanosecond are noise from arithmetic. */
export const toNanosecond = (seconds: number) => Math.round(seconds * 1e9) / 1e9;

/** For times that are stored as text, where further digits would take up most of the room. */
export const toMicrosecond = (seconds: number) => Math.round(seconds * 1e6) / 1e6;
