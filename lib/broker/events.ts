// What the broker tells a framework. docs/broker.md explains each field.
import type { Termination } from '../containers/termination.js';
import type { Label, Resource } from '../resources/resource.js';
import type { Resources } from '../resources/resources.js';

export interface Offer {
  readonly id: string;
  readonly role: string;
  readonly resources: Resources;
}

export const LIVE_STATES = ['TASK_STAGING', 'TASK_STARTING', 'TASK_RUNNING', 'TASK_KILLING'] as const;

export type TaskState =
  | (typeof LIVE_STATES)[number]
  | 'TASK_FINISHED'
  | 'TASK_FAILED'
  | 'TASK_KILLED'
  | 'TASK_ERROR'
  | 'TASK_LOST'
  | 'TASK_DROPPED'
  | 'TASK_GONE'
  | 'TASK_UNKNOWN';

export const isTerminal = (state: TaskState): boolean => !LIVE_STATES.some((live) => live === state);

export type TaskReason =
  | 'REASON_CONTAINER_LAUNCH_FAILED'
  | 'REASON_CONTAINER_LIMITATION'
  | 'REASON_CONTAINER_LIMITATION_DISK'
  | 'REASON_CONTAINER_LIMITATION_MEMORY'
  | 'REASON_CONTAINER_UPDATE_FAILED'
  | 'REASON_EXECUTOR_TERMINATED'
  | 'REASON_INVALID_OFFERS'
  | 'REASON_MAX_COMPLETION_TIME_REACHED'
  | 'REASON_RECONCILIATION'
  | 'REASON_SLAVE_RESTARTED'
  | 'REASON_TASK_GROUP_INVALID'
  | 'REASON_TASK_INVALID';

export interface TaskStatus {
  readonly taskId: string;
  readonly state: TaskState;
  /** Whether the state is a last one. */
  readonly terminal: boolean;
  readonly reason?: TaskReason;
  readonly message?: string;
  /** Milliseconds since the epoch. */
  readonly timestamp: number;
  /** Only on an update that is sent until it is acknowledged. */
  readonly uuid?: string;
  /** The task's own id, unless it is in a group. */
  readonly executorId?: string;
  readonly containerId?: string;
  /** Its working directory, which holds `stdout` and `stderr`. */
  readonly sandbox?: string;
  readonly pid?: number;
  /** Its exit status, limitation and final usage, if it had a container. */
  readonly termination?: Termination;
  /** @internal */
  readonly source: 'SOURCE_MASTER' | 'SOURCE_AGENT' | 'SOURCE_EXECUTOR';
  /** @internal What it ran out of. */
  readonly limitedResources?: readonly Resource[];
  /** @internal The code of the error that stopped its launch, such as COMMAND_NOT_FOUND. */
  readonly errorCode?: string;
}

export interface OperationResult {
  id?: string;
  /** OPERATION_ERROR is an invalid one. OPERATION_FAILED is a volume whose directory could not be made. */
  state: 'OPERATION_FINISHED' | 'OPERATION_ERROR' | 'OPERATION_FAILED';
  message?: string;
  /** What its resources became. */
  converted?: Resources;
}

export type FrameworkEvent =
  | { readonly type: 'offer'; readonly offer: Offer }
  | { readonly type: 'rescind'; readonly offerId: string }
  | { readonly type: 'update'; readonly status: TaskStatus }
  /** Only for an operation that has an `id`. */
  | { readonly type: 'operation'; readonly result: OperationResult }
  /** A group's container has ended. */
  | { readonly type: 'executorEnded'; readonly executorId: string; readonly termination?: Termination }
  /** The last event. `error` is set if another subscription took this one's place. */
  | { readonly type: 'closed'; readonly error?: string };

export interface TaskView {
  readonly id: string;
  readonly name: string;
  readonly frameworkId: string;
  readonly executorId: string;
  readonly containerId: string;
  readonly role: string;
  readonly state: TaskState;
  readonly resources: Resources;
  readonly sandbox: string;
  readonly labels?: readonly Label[];
}
