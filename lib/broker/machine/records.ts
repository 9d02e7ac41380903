// What outlives a restart. Any change here is a change to the stored format, whose version runtime/store.ts has.
import type { Label, Resource } from '../../resources/resource.js';
import type { VolumeResource } from '../../resources/resources.js';
import type { Capability } from '../calls.js';
import type { TaskState, TaskStatus } from '../events.js';

export interface FrameworkRecord {
  readonly id: string;
  readonly name: string;
  readonly roles: readonly string[];
  readonly capabilities: readonly Capability[];
  readonly user?: string;
  readonly principal?: string;
  readonly checkpoint: boolean;
  readonly hostname?: string;
  readonly webuiUrl?: string;
  readonly labels?: readonly Label[];
  readonly failoverTimeoutMs: number;
  /** When its failover timeout ends, if it has disconnected. */
  readonly expiresAt?: number;
}

export interface VolumeRecord {
  /** Tells it from other volumes that have had its id. */
  readonly instance: string;
  readonly resource: VolumeResource;
  /** Its directory is its own. Until then, what is at its path may be a destroyed volume's. */
  readonly made: boolean;
  /** An operator's call reserved its disk only for it. */
  readonly ownsReservation?: boolean;
}

export interface VolumeUse {
  readonly role: string;
  readonly id: string;
  readonly containerPath: string;
  readonly readOnly: boolean;
}

/** Why the broker is ending a task. It outranks the exit status. */
export type Verdict =
  | { readonly cause: 'kill'; readonly message?: string }
  | { readonly cause: 'disk'; readonly message: string; readonly volume: Resource };

/** It has neither the command nor the environment, which may hold secrets. */
export interface TaskRecord {
  readonly frameworkId: string;
  readonly id: string;
  readonly name: string;
  readonly role: string;
  readonly executorId: string;
  readonly containerId: string;
  /** The same for tasks that were launched as one group. */
  readonly group?: string;
  readonly resources: readonly Resource[];
  /** In a group, the most memory that it may use, in MB. `null` is no limit. */
  readonly memoryCeiling?: number | null;
  readonly volumes: readonly VolumeUse[];
  readonly killGraceMs: number;
  readonly labels?: readonly Label[];
  state: TaskState;
  pid?: number;
  verdict?: Verdict;
  /** When SIGKILL is due. */
  killAt?: number;
  /** Not yet acknowledged, oldest first. */
  readonly updates: TaskStatus[];
}

export interface ExecutorRecord {
  readonly frameworkId: string;
  readonly id: string;
  readonly name: string;
  readonly role: string;
  readonly containerId: string;
  readonly resources: readonly Resource[];
  /** Those of its tasks that have ended. Its other tasks may have them open. */
  keptGpus: readonly Resource[];
  readonly sharesCgroups: boolean;
  /** One of its tasks has had limits. */
  hasLimits: boolean;
  ending: boolean;
}

export interface Records {
  broker: { readonly agentId: string };
  /** A role's dynamic ones, with the disk of their volumes. Version 1 has every role's in one record. */
  reservations: readonly Resource[];
  volume: VolumeRecord;
  /** A volume that is destroyed, and whose directory may still be at its path. */
  destroyed: VolumeRecord;
  framework: FrameworkRecord;
  removed: { readonly id: string };
  executor: ExecutorRecord;
  task: TaskRecord;
}

export type RecordKey = `${keyof Records}/${string}`;

/** In the order in which they were first stored. */
export function recordsOf<Kind extends keyof Records>(
  stored: ReadonlyMap<string, unknown>,
  kind: Kind,
): Records[Kind][] {
  return [...stored].flatMap(([key, record]) =>
    key.startsWith(`${kind}/`) ? [record as Records[Kind]] : [],
  );
}
