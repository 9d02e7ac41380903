import { loadavg, totalmem } from 'node:os';
import { absentIfShort } from '../../common/errors.js';
import { readOrEmpty } from '../../common/kernel-text.js';
import type { ContainerState } from '../../containers/container.js';
import type { ContainerOverview } from '../../containers/containerizer.js';
import { parentOf } from '../../containers/ids.js';
import { isGvisor } from '../../metrics/gvisor.js';
import { BYTES_PER_MB } from '../../resources/resource.js';
import type { AgentContext } from '../feature.js';
import { HttpError, type Route, sendJson } from '../http/exchange.js';
import { countHostCpus } from './statistics.js';

type Keys = Record<string, number | undefined>;

const TIMEOUT = /^(\d+\.?\d*|\.\d+)(ns|us|ms|secs|mins|hrs|days|weeks)$/;

/** What a container was given. No disk is set aside for one that no framework launched. */
const ALLOTTED: Record<string, (container: ContainerOverview) => number | undefined> = {
  cpus: ({ allotment }) => allotment.requests.cpus,
  mem: ({ allotment }) => (allotment.requests.memoryBytes ?? 0) / BYTES_PER_MB,
  gpus: ({ allotment }) => allotment.limits.gpus,
  disk: () => 0,
};

/** What the agent counts as it goes. */
export interface AgentCounters {
  recoverySeconds: number;
  launchErrors: number;
  terminated: number;
}

/** Node's `freemem` gives what is available, and Mesos what is free. */
function freeBytes(): number {
  return Number(/^MemFree: *(\d+)/m.exec(readOrEmpty('/proc/meminfo'))?.[1]) * 1024;
}

function systemKeys(): Keys {
  const [load1, load5, load15] = isGvisor() ? [] : loadavg();
  return {
    'system/cpus_total': countHostCpus(),
    'system/load_1min': load1,
    'system/load_5min': load5,
    'system/load_15min': load15,
    'system/mem_free_bytes': absentIfShort(freeBytes),
    'system/mem_total_bytes': totalmem(),
  };
}

function resourceKeys({ resources }: AgentContext, containers: readonly ContainerOverview[]): Keys {
  const entries = Object.entries(ALLOTTED).flatMap(([name, amountOf]) => {
    const total = resources.amount(name);
    const used = containers.reduce((sum, each) => sum + Math.round((amountOf(each) ?? 0) * 1000), 0) / 1000;
    return Object.entries({ total, used, percent: total > 0 ? used / total : 0 }).flatMap(([kind, value]) => [
      [`slave/${name}_${kind}`, value],
      [`slave/${name}_revocable_${kind}`, 0],
    ]);
  });
  return Object.fromEntries(entries);
}

export function coreSnapshot(
  context: AgentContext,
  tally: AgentCounters,
  maxSandboxAgeMs: number | undefined,
): Keys {
  const { containerizer, recovery, ownerOf } = context;
  const containers = containerizer.overview().filter(({ id }) => !parentOf(id));
  const count = (...states: ContainerState[]) =>
    containers.filter(({ state }) => states.includes(state)).length;
  return {
    ...systemKeys(),
    ...resourceKeys(context, containers),
    'slave/registered': 1,
    'slave/uptime_secs': process.uptime(),
    'slave/recovery_time_secs': tally.recoverySeconds,
    'slave/recovery_errors': recovery.damaged.length,
    'slave/frameworks_active': new Set(containers.flatMap(({ id }) => ownerOf(id)?.frameworkId ?? [])).size,
    'slave/executors_registering': count('preparing', 'isolating'),
    'slave/executors_running': count('running'),
    'slave/executors_terminating': count('destroying'),
    'slave/executors_terminated': tally.terminated,
    'slave/executor_directory_max_allowed_age_secs': maxSandboxAgeMs && maxSandboxAgeMs / 1000,
    'slave/container_launch_errors': tally.launchErrors,
    'containerizer/mesos/container_destroy_errors': containerizer.failedDestroys,
  };
}

/** A later source's key replaces an earlier one's. Every value is at hand, so a timeout leaves none out. */
export function snapshotRoute(sources: readonly ((earlier: Keys) => Keys | undefined)[]): Route {
  return {
    method: 'GET',
    path: '/metrics/snapshot',
    access: 'read',
    handle({ response, query }) {
      if (!query.getAll('timeout').every((timeout) => TIMEOUT.test(timeout))) {
        throw new HttpError(
          400,
          'Invalid timeout. Give a number and one of ns, us, ms, secs, mins, hrs, days, weeks.',
        );
      }
      const entries = Object.entries(
        sources.reduce<Keys>((keys, source) => Object.assign(keys, source(keys)), {}),
      );
      // One value that is not a number makes the whole reply unreadable to mesos_exporter.
      sendJson(response, Object.fromEntries(entries.filter(([, value]) => Number.isFinite(value))));
    },
  };
}
