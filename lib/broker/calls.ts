// What a framework or an operator gives the broker. docs/broker.md explains each field.
import type { LaunchConfig } from '../containers/launch-config.js';
import type { Duration } from '../metrics/units.js';
import type { Label } from '../resources/resource.js';
import type { ResourcesInput } from '../resources/resources.js';

export const CAPABILITIES = [
  'MULTI_ROLE',
  'SHARED_RESOURCES',
  'GPU_RESOURCES',
  'TASK_KILLING_STATE',
  'PARTITION_AWARE',
] as const;

export type Capability = (typeof CAPABILITIES)[number];

export interface FrameworkInfo {
  name: string;
  /** To take over an earlier subscription, with its tasks. */
  id?: string;
  /** `*` by default. */
  role?: string;
  /** In place of `role`, with the MULTI_ROLE capability. */
  roles?: readonly string[];
  suppressedRoles?: readonly string[];
  capabilities?: readonly Capability[];
  /** Whom its tasks run as. By default, the broker's user. */
  user?: string;
  /** Its reservations and volumes must name it. */
  principal?: string;
  /** How long its tasks run on once it has disconnected. 0 by default. */
  failoverTimeout?: Duration;
  labels?: readonly Label[];
  /** @internal These three are only recorded. */
  checkpoint?: boolean;
  /** @internal */
  hostname?: string;
  /** @internal */
  webuiUrl?: string;
}

export interface TaskInfo {
  id: string;
  /** The id by default. */
  name?: string;
  /** A program and its arguments, or a line for `/bin/sh -c`. */
  command: string | readonly string[];
  resources: ResourcesInput;
  /** How far it may go beyond its resources. `mem` is in MB, or text such as `'2GiB'`. `Infinity` is no limit. */
  limits?: { readonly cpus?: number; readonly mem?: number | string };
  env?: Readonly<Record<string, string | undefined>>;
  /** The framework's by default. */
  user?: string;
  /** The time between SIGTERM and SIGKILL. 3 s by default. */
  killGrace?: Duration;
  maxCompletionTime?: Duration;
  /** In a group, `false` gives the task cgroups and limits of its own. */
  shareCgroups?: boolean;
  labels?: readonly Label[];
  /** @internal Checked if it is given. */
  agentId?: string;
  /** @internal Why the caller found it invalid. It is refused with this message. */
  fault?: string;
  /** @internal More for `Containerizer.launch`. */
  launchOptions?: Omit<LaunchConfig, 'command' | 'env' | 'user' | 'requests' | 'limits' | 'rootfs'>;
}

/** The container that holds a group of tasks. */
export interface ExecutorInfo {
  id: string;
  name?: string;
  /** Its own, on top of its tasks': at least 0.01 cpus, 32 MB of memory and some disk. */
  resources: ResourcesInput;
}

export type Operation = (
  | { type: 'reserve' | 'unreserve'; resources: ResourcesInput; id?: string }
  | { type: 'create' | 'destroy'; volumes: ResourcesInput; id?: string }
  | { type: 'launch'; tasks: readonly TaskInfo[] }
  | { type: 'launchGroup'; executor: ExecutorInfo; tasks: readonly TaskInfo[] }
) & {
  /** @internal Why the caller found it invalid. It is refused with this message. */
  fault?: string;
};

export interface Filters {
  /** How long what is left unused is not offered to this framework again. 5 s by default. */
  refuseFor?: Duration;
}

export interface NewVolume {
  role: string;
  id: string;
  /** In MB, or text such as `'10GiB'`. */
  size: number | string;
  /** Where tasks get it unless they say otherwise. The id by default. */
  containerPath?: string;
  shared?: boolean;
  principal?: string;
}
