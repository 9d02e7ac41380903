// The ways of exporting that several rows of the table share.

/** A metric under another system's name. Rows that give one name and the same labels are added up. */
export interface Exposure {
  readonly name: string;
  readonly labels?: Readonly<Record<string, string>>;
  /** Converts from the row's unit. */
  readonly scale?: number;
  /** Where the row's would mislead. */
  readonly help?: string;
  /** Where neither the name nor the row's unit tells it. */
  readonly unit?: string;
  /** What stands for a limit that is not set. By default nothing does. */
  readonly unlimited?: number;
  /** False for bytes or a count whose sum over workloads means nothing. */
  readonly isAdditive?: false;
  /** It is given only for each disk, which is also labelled with its major and minor number. */
  readonly hasDeviceNumbers?: true;
}

type Namespace = 'container' | 'process';

export const CPU_USAGE: Exposure = {
  name: 'container_cpu_usage_seconds_total',
  labels: { cpu: 'total' },
  help: 'CPU time',
};

export const IS_GPU = { 'hw.type': 'gpu' };

/** Both of cAdvisor's scopes include the cgroups beneath, as they do in cAdvisor on cgroup v2. */
export const failures = (type: string): Exposure[] =>
  ['container', 'hierarchy'].map((scope) => ({
    name: 'container_memory_failures_total',
    labels: { failure_type: type, scope },
  }));

export const dcgm = (field: string, unit: string, scale = 1): Exposure => ({
  name: `DCGM_FI_DEV_${field}`,
  unit,
  scale,
});

export const cpuTime = (namespace: Namespace, mode: string): Exposure => ({
  name: `${namespace}.cpu.time`,
  labels: { 'cpu.mode': mode },
  help: 'CPU time',
});

export const diskIo = (namespace: Namespace, direction: string): Exposure => ({
  name: `${namespace}.disk.io`,
  labels: { 'disk.io.direction': direction },
  help: namespace === 'process' ? 'Bytes read from storage, and pages dirtied' : 'Bytes to and from storage',
});

export const blkio = (operation: string): Exposure => ({
  name: 'container_blkio_device_usage_total',
  labels: { operation },
  help: 'Bytes to and from storage',
  hasDeviceNumbers: true,
});

export const traffic = (direction: string, what: string): Exposure => ({
  name: `container_network_${direction}_${what}_total`,
  help: `The ${what.replace('_', ' ')} of its network namespace, on ${direction}`,
});

export const networkIo = (direction: string): Exposure => ({
  name: 'container.network.io',
  labels: { 'network.io.direction': direction },
  help: 'Bytes through its network namespace',
});

export const faults = (namespace: Namespace, type: string): Exposure => ({
  name: `${namespace}.paging.faults`,
  labels: { 'system.paging.fault.type': type },
  unit: '{fault}',
});

export const switches = (type: string): Exposure => ({
  name: 'process.context_switches',
  labels: { 'process.context_switch.type': type },
  unit: '{context_switch}',
});

export const stall = (resource: string, type: string): Exposure => ({
  name: 'isometer.container.pressure.time',
  labels: { 'isometer.pressure.resource': resource, 'isometer.pressure.type': type },
  help: 'Time in which some tasks, or all, waited for a resource',
});
