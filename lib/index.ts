export { type ErrorCode, IsometerError } from './common/errors.js';
export { type RunOptions, run } from './containers/run.js';
export type { RunResult } from './containers/run-result.js';
export type { Duration, Size } from './metrics/units.js';
export type { Usage } from './metrics/usage.js';
export type { Limits } from './resources/limits.js';
