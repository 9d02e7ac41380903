import type { Controller } from '../../cgroup/cgroups.js';
import { codeOf, IsometerError, messageOf } from '../../common/errors.js';
import type { Usage } from '../../metrics/usage.js';
import type { Allotment } from '../../resources/limits.js';
import { ContainerTable } from '../container-table.js';
import type { ContainerInfo, Isolator, LaunchAdditions, RecoveredContainer, Warn } from '../isolator.js';
import { Allocation } from './allocation.js';
import { ensureControlNodes, seemsToHaveDriver } from './device-nodes.js';
import { driverVolume } from './driver-volume.js';
import type { GpuGrant } from './holding.js';
import { type GpuOptions, type GpuSettings, parseGpuOptions } from './options.js';

interface Tracked {
  readonly container: ContainerInfo;
  /** Only for a top-level container. */
  readonly allocation?: Allocation;
}

const isNested = (id: string) => id.includes('.');

function notForNested(id: string): IsometerError {
  return new IsometerError(
    'NOT_SUPPORTED',
    `Not supported for nested containers: "${id}" shares the GPUs of "${id.split('.')[0]}".`,
  );
}

/** Gives containers whole NVIDIA GPUs, and closes the others to them. docs/gpus.md is its manual. */
export class GpuIsolator implements Isolator {
  readonly name = 'gpu/nvidia';
  readonly supportsNesting = true;
  readonly enforces = ['gpus'] as const;
  readonly #containers = new ContainerTable<Tracked>();
  readonly #settings: GpuSettings;
  readonly #warn: Warn;
  readonly #named: boolean;
  #warnedOfOpenAccess = false;

  /** `named` is whether the user chose it by name, which makes errors of what would be warnings. */
  constructor(options: GpuOptions | undefined, named: boolean, warn: Warn) {
    this.#settings = parseGpuOptions(options);
    this.#named = named;
    this.#warn = warn;
  }

  /** A nested container stays in its root's, because on v1 a grant does not spread to the cgroups beneath. */
  controllers(container: Omit<ContainerInfo, 'cgroups'>): readonly Controller[] {
    return !isNested(container.id) && this.#confines(container) ? ['devices'] : [];
  }

  async recover(containers: readonly RecoveredContainer[]): Promise<void> {
    for (const container of containers) {
      const { id, pid, supervision } = container;
      const { allocation } = this.#track(container, pid);
      if (!allocation || supervision?.exit) continue;
      const lost = await allocation.reassert().catch((error) => {
        throw new Error(`container "${id}": ${messageOf(error)}`, { cause: error });
      });
      for (const uuid of lost)
        this.#warn(`its claim on ${uuid} was deleted, and another container has that GPU too`, id);
    }
  }

  async prepare(id: string, container: ContainerInfo): Promise<LaunchAdditions | undefined> {
    const { allocation } = this.#track(container);
    const count = container.allotment.limits.gpus;
    if (!allocation && count !== undefined) throw notForNested(id);
    if (allocation && count !== undefined) await allocation.resize(count);
    else if (allocation && this.#confines(container)) await this.#closeAll(allocation);
    if (count) await this.#checkControlNodes();
    const grant = container.gpus?.grant;
    if (!grant) return undefined;
    if (count && grant.enforcement === 'environment')
      this.#warn('its GPUs are set by CUDA_VISIBLE_DEVICES alone, and it can open the others', id);
    const volume = container.rootfs && (await this.#volumeFor(id, grant));
    return { ...volume, env: { CUDA_VISIBLE_DEVICES: grant.uuids.join(',') } };
  }

  async isolate(id: string, pid: number): Promise<void> {
    const { allocation } = this.#containers.require(id);
    await allocation?.notePid(pid);
  }

  async update(id: string, allotment: Allotment): Promise<void> {
    const { allocation } = this.#containers.require(id);
    if (allocation) await allocation.update(allotment);
    else if (allotment.limits.gpus !== undefined) throw notForNested(id);
  }

  /** Another isolator measures the GPUs. */
  usage(id: string): Usage {
    const { container, allocation } = this.#containers.require(id);
    if (!allocation && container.gpus?.grant) throw notForNested(id);
    return {};
  }

  status(id: string): GpuGrant | undefined {
    return structuredClone(this.#containers.require(id).container.gpus?.grant);
  }

  async cleanup(id: string): Promise<void> {
    await this.#containers.take(id)?.allocation?.end();
  }

  #track(container: ContainerInfo, recoveredPid?: number): Tracked {
    const { id, gpus } = container;
    const allocation =
      gpus && !isNested(id) ? new Allocation(container, gpus, this.#settings, recoveredPid) : undefined;
    return this.#containers.add(id, { container, allocation });
  }

  /** A plain `run` keeps the caller's access. A containerizer's container has only the GPUs that it asks for. */
  #confines({ allotment, plan }: Omit<ContainerInfo, 'cgroups'>): boolean {
    if (allotment.limits.gpus !== undefined) return true;
    return !plan.foreground && (this.#named || seemsToHaveDriver(this.#settings.driverRoot));
  }

  /** One who has not asked for anything about GPUs is not refused because the machine has some. */
  async #closeAll(allocation: Allocation): Promise<void> {
    try {
      await allocation.confine();
    } catch (error) {
      if (this.#named || codeOf(error) !== 'LIMIT_UNENFORCEABLE') throw error;
      if (!this.#warnedOfOpenAccess) this.#warn(`containers can open every GPU: ${messageOf(error)}`);
      this.#warnedOfOpenAccess = true;
    }
  }

  async #checkControlNodes(): Promise<void> {
    const fault = await ensureControlNodes(this.#settings.driverRoot);
    if (fault && this.#named) throw new IsometerError('GPU_UNAVAILABLE', fault);
    if (fault) this.#warn(fault);
  }

  async #volumeFor(id: string, { uuids }: GpuGrant): Promise<LaunchAdditions | undefined> {
    const warn = (message: string) => this.#warn(message, id);
    try {
      return await driverVolume(this.#settings.driverRoot, warn);
    } catch (error) {
      if (uuids.length > 0) throw error;
      warn(`the GPU driver was not mounted: ${messageOf(error)}`);
      return undefined;
    }
  }
}
