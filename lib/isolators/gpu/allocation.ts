import { unenforceable } from '../../cgroup/limits/control-files.js';
import { restrictDevices } from '../../cgroup/limits/devices.js';
import { obstructed } from '../../cgroup/obstacles.js';
import { IsometerError, messageOf } from '../../common/errors.js';
import type { Allotment } from '../../resources/limits.js';
import type { ContainerInfo } from '../isolator.js';
import { Claims } from './claims.js';
import { GPU_DEVICES } from './device-nodes.js';
import type { GpuHolding } from './holding.js';
import { LockDirectory } from './lock-directory.js';
import type { GpuSettings } from './options.js';
import { discoverPool, type GpuPool } from './pool.js';

const OPT_IN =
  'To allocate by CUDA_VISIBLE_DEVICES alone, give --gpus-unenforced, or gpu: { allowUnenforced: true }';

/** One top-level container's GPUs. One is claimed, recorded, then opened; and closed, recorded, then freed. */
export class Allocation {
  readonly #holding: GpuHolding;
  readonly #claims: Claims;
  readonly #container: ContainerInfo;
  readonly #settings: GpuSettings;
  /** Remembered, so that a GPU that stops answering stays open to its holder. */
  readonly #minors = new Map<string, number>();
  #allotment: Allotment;
  #beforeUpdate: { allotment: Allotment; uuids: readonly string[] } | undefined;
  /** The device rules may differ from the record, because an update failed or a crash cut it short. */
  #rulesInDoubt = false;

  constructor(container: ContainerInfo, holding: GpuHolding, settings: GpuSettings, recoveredPid?: number) {
    this.#claims = new Claims(new LockDirectory(settings.lockDir), container, recoveredPid);
    this.#holding = holding;
    this.#container = container;
    this.#settings = settings;
    this.#allotment = container.allotment;
  }

  /** Closes every GPU to the container, unless that was done before. */
  async confine(): Promise<void> {
    if (this.#holding.enforcement) return;
    let enforcement: GpuHolding['enforcement'] = 'cgroup';
    try {
      await this.#restrictTo([]);
    } catch (error) {
      // The environment of a container that runs already cannot be changed.
      if (!this.#settings.allowUnenforced || this.#beforeUpdate)
        throw unenforceable(`${messageOf(error)} ${OPT_IN} at launch.`, error);
      enforcement = 'environment';
    }
    await this.#holding.record({ uuids: [], enforcement });
  }

  async update(next: Allotment): Promise<void> {
    const undone = next === this.#beforeUpdate?.allotment ? this.#beforeUpdate : undefined;
    const before = { allotment: this.#allotment, uuids: this.#holding.uuids };
    const count = next.limits.gpus;
    this.#beforeUpdate = before;
    this.#allotment = next;
    if (undone) {
      // The container gets back the very GPUs that it had before the update that failed.
      await this.#restore(undone.uuids);
    } else if (count !== undefined) {
      const recordedBeforeCrash = count === before.uuids.length && count !== before.allotment.limits.gpus;
      this.#rulesInDoubt ||= recordedBeforeCrash;
      await this.resize(count);
    }
    if (this.#holding.enforcement) await this.#claims.keepOnly(this.#holding.uuids);
  }

  async resize(count: number): Promise<void> {
    const held = this.#holding.uuids;
    // First, so that a machine with no driver says so.
    const pool = count > 0 && count !== held.length ? await this.#discover() : undefined;
    await this.confine();
    if (count < held.length) await this.#moveTo(this.#toKeep(count, pool));
    else await this.#moveTo([...held, ...(pool ? await this.#claim(count - held.length, pool) : [])]);
  }

  notePid(pid: number): Promise<void> {
    return this.#claims.notePid(pid, this.#holding.uuids);
  }

  /** After a restart. Returns the GPUs that another container has taken meanwhile. */
  async reassert(): Promise<string[]> {
    const { uuids } = this.#holding;
    return uuids.length > 0 ? this.#claims.reassert(uuids) : [];
  }

  /** Every process is dead. */
  end(): Promise<void> {
    return this.#claims.unlock(this.#holding.uuids);
  }

  async #discover(): Promise<GpuPool> {
    const pool = await discoverPool(this.#settings);
    for (const { uuid, minor } of pool.present) this.#minors.set(uuid, minor);
    return pool;
  }

  async #claim(count: number, { usable, present }: GpuPool): Promise<string[]> {
    const candidates = usable.map(({ uuid }) => uuid).filter((uuid) => !this.#holding.uuids.includes(uuid));
    if (count > candidates.length) {
      const mig = present.some(({ migEnabled }) => migEnabled)
        ? ', as a GPU in MIG mode cannot be handed out'
        : '';
      throw new IsometerError(
        'GPU_UNAVAILABLE',
        `cannot allocate ${count + this.#holding.uuids.length} GPUs: the pool has ${usable.length}${mig}. Ask for fewer.`,
      );
    }
    return this.#claims.take(count, candidates);
  }

  /** The lowest minors go, after any GPU that no longer answers. */
  #toKeep(count: number, pool: GpuPool | undefined): string[] {
    const { uuids, enforcement } = this.#holding;
    if (enforcement === 'environment') {
      throw unenforceable(
        `cannot take a GPU back from container "${this.#container.id}": its access is not enforced. Destroy it instead.`,
      );
    }
    const rank = (uuid: string) => pool?.present.find((gpu) => gpu.uuid === uuid)?.minor ?? -1;
    const dropped = uuids.toSorted((a, b) => rank(a) - rank(b)).slice(0, uuids.length - count);
    return uuids.filter((uuid) => !dropped.includes(uuid));
  }

  async #restore(uuids: readonly string[]): Promise<void> {
    if (!this.#holding.enforcement) return;
    const freed = uuids.filter((uuid) => !this.#holding.uuids.includes(uuid));
    if (freed.length > 0) await this.#claims.take(freed.length, freed);
    await this.#moveTo(uuids);
  }

  /** `uuids` are claimed, and are more or fewer than those held, or the same. */
  async #moveTo(uuids: readonly string[]): Promise<void> {
    const holding = this.#holding;
    const { enforcement } = holding;
    const growth = uuids.length - holding.uuids.length;
    if (growth === 0 && !this.#rulesInDoubt) return;
    this.#rulesInDoubt = true;
    if (growth > 0) await holding.record({ uuids, enforcement });
    if (enforcement === 'cgroup') await this.#restrictTo(uuids);
    if (growth < 0) await holding.record({ uuids, enforcement });
    this.#rulesInDoubt = false;
  }

  async #restrictTo(uuids: readonly string[]): Promise<void> {
    const { cgroups, obstacles } = this.#container;
    if (!cgroups.devices)
      throw obstructed('gpus', obstacles?.devices ?? { kind: 'no-cgroup', controller: 'devices' });
    if (!uuids.every((uuid) => this.#minors.has(uuid))) await this.#discover();
    const minors = uuids.map((uuid) => {
      const minor = this.#minors.get(uuid);
      if (minor !== undefined) return minor;
      throw new IsometerError(
        'GPU_UNAVAILABLE',
        `${uuid} does not answer, so its device is unknown. See nvidia-smi.`,
      );
    });
    await restrictDevices(cgroups.devices, GPU_DEVICES, minors);
  }
}
