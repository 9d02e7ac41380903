// From the agent's options to the containerizer's, and to what this host has to share.
import { invalidArgument } from '../common/errors.js';
import type { ContainerizerOptions } from '../containers/containerizer.js';
import { countGpus } from '../isolators/gpu/count.js';
import type { GpuOptions } from '../isolators/gpu/options.js';
import { hostResources, readHostResources } from '../resources/host.js';
import { Resources } from '../resources/resources.js';
import type { AgentConfig } from './config/core-options.js';

/** Mesos wants these listed. Here their work is done without asking. */
const IMPLIED_ISOLATORS = ['filesystem/linux', 'filesystem/posix', 'cgroups/devices'];

const hasGpuIsolator = ({ isolation }: AgentConfig) => isolation?.includes('gpu/nvidia') ?? true;

function gpuOptions(config: AgentConfig): GpuOptions | undefined {
  const given = readHostResources(config.resources).filter(({ name }) => name === 'gpus');
  const count = given.length > 0 ? Resources.of(given).amount('gpus') : undefined;
  const devices = config.nvidiaGpuDevices;
  if (!devices && !count) return count === 0 && hasGpuIsolator(config) ? { count } : undefined;
  if (count === devices?.length) return { count, devices };
  throw invalidArgument(
    'the gpus resource and nvidia_gpu_devices must agree, as in --resources gpus:2 --nvidia-gpu-devices 0,1. Leave both out to use every GPU.',
  );
}

export function containerizerOptions(config: AgentConfig): ContainerizerOptions {
  const { workDir, cgroup, cgroupRoot, isolation, perfEvents } = config;
  if (isolation?.includes('cgroups/perf_event') && !perfEvents) {
    throw invalidArgument('isolation: cgroups/perf_event needs events to count. Give --perf-events.');
  }
  return {
    workDir,
    cgroup,
    cgroupRoot,
    isolation: isolation?.filter((name) => !IMPLIED_ISOLATORS.includes(name)),
    capCpuRequests: config.cgroupsEnableCfs,
    limitSwap: config.cgroupsLimitSwap,
    perf: perfEvents
      ? { events: perfEvents, interval: config.perfInterval, duration: config.perfDuration }
      : undefined,
    gpu: gpuOptions(config),
  };
}

export async function totalResources(config: AgentConfig): Promise<Resources> {
  const gpus = await countGpus(containerizerOptions(config));
  return hostResources({ given: config.resources, workDir: config.workDir, gpus });
}
