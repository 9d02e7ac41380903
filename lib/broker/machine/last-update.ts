import type { Termination } from '../../containers/termination.js';
import type { TaskReason } from '../events.js';
import type { TaskRecord } from './records.js';
import type { News } from './updates.js';

/** How a container ended. With neither field, the broker has no trace of it. */
export interface ContainerEnding {
  readonly termination?: Termination;
  /** Why it never ran. */
  readonly fault?: { readonly during: 'launch' | 'update'; readonly message: string; readonly code?: string };
}

const REASONS = new Map<string, TaskReason>([
  ['memory', 'REASON_CONTAINER_LIMITATION_MEMORY'],
  ['disk', 'REASON_CONTAINER_LIMITATION_DISK'],
  ['timeout', 'REASON_MAX_COMPLETION_TIME_REACHED'],
]);

function afterExit(task: TaskRecord, termination: Termination): News {
  const { exitCode, signal, limitation } = termination;
  if (limitation === null) {
    const message = signal ? `Command was ended by ${signal}` : `Command exited with status ${exitCode}`;
    return { state: exitCode === 0 ? 'TASK_FINISHED' : 'TASK_FAILED', message, termination };
  }
  return {
    state: 'TASK_FAILED',
    source: 'SOURCE_AGENT',
    reason: REASONS.get(limitation) ?? 'REASON_CONTAINER_LIMITATION',
    message: termination.message,
    termination,
    limitedResources:
      limitation === 'memory' ? task.resources.filter(({ name }) => name === 'mem') : undefined,
  };
}

/** The terminal update of a task whose container has ended. */
export function lastUpdate(
  task: TaskRecord,
  { termination, fault }: ContainerEnding,
  partitionAware: boolean,
): News {
  const { verdict } = task;
  const source = 'SOURCE_AGENT';
  const gone = partitionAware ? 'TASK_GONE' : 'TASK_LOST';
  if (verdict?.cause === 'kill') return { state: 'TASK_KILLED', message: verdict.message, termination };
  if (verdict?.cause === 'disk') {
    const { message, volume } = verdict;
    return {
      state: 'TASK_FAILED',
      source,
      reason: 'REASON_CONTAINER_LIMITATION_DISK',
      message,
      termination: termination && { ...termination, limitation: 'disk', message },
      limitedResources: [volume],
    };
  }
  if (fault) {
    const details = { source, message: fault.message, errorCode: fault.code } as const;
    return fault.during === 'update'
      ? { state: gone, reason: 'REASON_CONTAINER_UPDATE_FAILED', ...details }
      : { state: 'TASK_FAILED', reason: 'REASON_CONTAINER_LAUNCH_FAILED', ...details };
  }
  if (termination && (termination.status !== undefined || termination.limitation !== null))
    return afterExit(task, termination);
  const reason = termination ? 'REASON_EXECUTOR_TERMINATED' : 'REASON_SLAVE_RESTARTED';
  const message = termination?.message ?? 'The broker restarted, and found no container of this task';
  return { state: gone, source, reason, message, termination };
}
