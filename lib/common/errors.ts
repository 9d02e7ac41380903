export type ErrorCode =
  | 'ABORT_ERR'
  | 'ADDON_UNAVAILABLE'
  | 'AGENT_REFUSED'
  | 'AGENT_UNREACHABLE'
  | 'ALREADY_PREPARED'
  | 'BENCHMARK_FAILED'
  | 'CGROUP_FAILED'
  | 'CLOSED'
  | 'COMMAND_NOT_EXECUTABLE'
  | 'COMMAND_NOT_FOUND'
  | 'CONTAINER_DESTROYED'
  | 'CONTAINER_RUNNING'
  | 'DAMAGED_CHECKPOINT'
  | 'DEADLINE_EXCEEDED'
  | 'DESTROY_FAILED'
  | 'FRAMEWORK_REMOVED'
  | 'GPU_UNAVAILABLE'
  | 'GPUS_BUSY'
  | 'INSUFFICIENT_RESOURCES'
  | 'INVALID_ARGUMENT'
  | 'INVALID_BASELINE'
  | 'INVALID_SUITE'
  | 'LAUNCH_FAILED'
  | 'PROFILE_FAILED'
  | 'LIMIT_UNENFORCEABLE'
  | 'MONITOR_FAILED'
  | 'NEEDS_LINUX'
  | 'NOT_A_RECORDING'
  | 'NO_SUCH_CGROUP'
  | 'NO_SUCH_PROCESS'
  | 'NOT_SUPPORTED'
  | 'PROCESS_UNREADABLE'
  | 'RECORDING_EXISTS'
  | 'RECORDING_FAILED'
  | 'RECORDING_TOO_NEW'
  | 'RECORDING_TRUNCATED'
  | 'RECORDING_UNREADABLE'
  | 'RECOVERY_FAILED'
  | 'UNKNOWN_CONTAINER'
  | 'UNKNOWN_EVENT'
  | 'UNKNOWN_VOLUME'
  | 'UPDATE_FAILED'
  | 'VOLUME_EXISTS'
  | 'VOLUME_IN_USE'
  | 'WORK_DIR_FAILED'
  | 'WORK_DIR_IN_USE';

/** Every error that isometer raises. `code` is stable; the message names the cause and the fix. */
export class IsometerError extends Error {
  override name = 'IsometerError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function invalidArgument(message: string): IsometerError {
  return new IsometerError('INVALID_ARGUMENT', message);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** Keeps an error of ours as it is, and gives any other a code and a context. */
export function asIsometerError(error: unknown, code: ErrorCode, context: string): IsometerError {
  if (error instanceof IsometerError) return error;
  return new IsometerError(code, `${context}: ${messageOf(error)}`, { cause: error });
}

/** For `catch`: a missing file is an absent value, and any other error stands. */
export function absentIfMissing(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
}

/** Whether this process was short of descriptors or memory, which says nothing of what it asked for. */
export function isShortage(error: unknown): boolean {
  return ['EMFILE', 'ENFILE', 'ENOMEM'].includes(codeOf(error) ?? '');
}

/** For one figure among many, which must not take the others with it. */
export function absentIfShort<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!isShortage(error)) throw error;
    return undefined;
  }
}
