import { totalmem } from 'node:os';
import { dirname } from 'node:path';
import type { Cgroup, Controller } from '../cgroup/cgroups.js';
import { countOomKills, ranOutOfMemory, watchOom } from '../cgroup/limits/limit-events.js';
import {
  type MemoryCap,
  readMemoryLimit,
  setMemoryCap,
  setMemoryLow,
  setSoftLimit,
} from '../cgroup/limits/memory.js';
import { hasOwnProc } from '../common/process-identity.js';
import { ignore } from '../common/promises.js';
import { formatBytes } from '../metrics/format.js';
import { metricsOf } from '../metrics/table.js';
import { systemBinding } from '../native/system.js';
import { type Allotment, NO_ALLOTMENT } from '../resources/limits.js';
import { readUsage } from '../sampling/probe.js';
import { CgroupIsolator, type LimitSensor } from './cgroup-isolator.js';
import type { Limitation, RecoveredContainer, Warn } from './isolator.js';

const SMALLEST_REQUEST_BYTES = 32 * 2 ** 20;
const UNLIMITED = Number.POSITIVE_INFINITY;
const SIGKILL_STATUS = 9;

const protectedBytes = ({ requests }: Allotment) =>
  requests.memoryBytes && Math.max(requests.memoryBytes, SMALLEST_REQUEST_BYTES);

/** An explicit limit is set as given. Without one, the request is the limit. */
function hardLimitOf(allotment: Allotment): number {
  const { memoryBytes } = allotment.limits;
  return (memoryBytes === undefined ? protectedBytes(allotment) : memoryBytes) ?? UNLIMITED;
}

const OUT_OF_MEMORY: LimitSensor = {
  applies: (allotment) => hardLimitOf(allotment) < UNLIMITED,
  watch: watchOom,
  async check(cgroup, _, notified) {
    if (!(await ranOutOfMemory(cgroup, notified))) return undefined;
    const [limit, { memory }] = await Promise.all([
      readMemoryLimit(cgroup),
      readUsage(
        { kind: 'cgroup', name: cgroup.path, cgroups: { memory: cgroup } },
        metricsOf('cgroup', ['memory']),
      ),
    ]);
    const figures = { limit, peak: memory?.peakBytes, anon: memory?.anonBytes, file: memory?.fileBytes };
    const known = Object.entries(figures).flatMap(([name, bytes]) =>
      bytes === undefined || bytes === UNLIMITED ? [] : [`${name} ${formatBytes(bytes)}`],
    );
    return { resource: 'memory', message: `Memory limit exceeded: ${known.join(', ')}` };
  },
};

export class MemoryIsolator extends CgroupIsolator {
  readonly name = 'cgroups/mem';
  readonly enforces = ['memoryBytes', 'swapBytes'] as const;
  readonly measures = ['memory'] as const;
  protected readonly controller = 'memory';
  protected override readonly sensor = OUT_OF_MEMORY;
  readonly #limitSwap: boolean;
  /** Containers share a parent, so `memory.low` is set for one at a time. */
  #lastProtection: Promise<void> = Promise.resolve();
  #closed = false;

  /** `limitSwap` extends a limit that comes from a request to swap. An explicit limit always covers it. */
  constructor(warn: Warn, limitSwap = false) {
    super(warn);
    this.#limitSwap = limitSwap;
  }

  override controllers(): readonly Controller[] {
    return [this.controller];
  }

  /** An earlier owner may have died between two writes, or have been a release that set no parent's protection. */
  override async recover(containers: readonly RecoveredContainer[]): Promise<void> {
    super.recover(containers);
    for (const { cgroups, allotment } of containers) {
      // Its cgroup is gone if it ended meanwhile.
      if (cgroups.memory?.version === 2 && protectedBytes(allotment))
        await this.#protect(cgroups.memory).catch(ignore);
    }
  }

  override cleanup(id: string): Promise<void> | undefined {
    const tracked = this.containers.get(id);
    const cgroup = tracked?.container.cgroups.memory;
    const cleaned = super.cleanup(id);
    if (cgroup?.version !== 2 || !tracked || !protectedBytes(tracked.allotment)) return cleaned;
    return this.#protect(cgroup)
      .catch(ignore)
      .then(() => cleaned);
  }

  /** Containers that outlive their owner keep their protection. */
  override close(): Promise<void> {
    this.#closed = true;
    return super.close();
  }

  /** When the host runs out, a container that may go beyond its request is killed before one that may not. */
  async isolate(id: string, pid: number): Promise<void> {
    const { allotment } = this.containers.require(id);
    const request = allotment.requests.memoryBytes;
    if (
      request === undefined ||
      allotment.limits.memoryBytes === undefined ||
      hardLimitOf(allotment) <= request
    )
      return;
    if (!hasOwnProc())
      return this.warn('its oom_score_adj was not set, because /proc is not that of this pid namespace', id);
    const adjustment = Math.max(1000 - Math.floor((1000 * request) / totalmem()), 0);
    await systemBinding().writeKernelFile(`/proc/${pid}/oom_score_adj`, `${adjustment}`);
  }

  override async finalLimitation(id: string): Promise<Limitation | undefined> {
    const own = await super.finalLimitation(id);
    const { cgroups, supervision } = this.containers.require(id).container;
    if (own || !cgroups.memory || supervision?.exit?.status !== SIGKILL_STATUS) return own;
    if ((await countOomKills(cgroups.memory)) === 0) return undefined;
    return { resource: 'memory', message: 'Memory limit exceeded: the host or an enclosing cgroup ran out' };
  }

  protected override limitNeedingController(allotment: Allotment) {
    return hardLimitOf(allotment) < UNLIMITED ? 'memoryBytes' : undefined;
  }

  protected async apply(cgroup: Cgroup, previous: Allotment, next: Allotment): Promise<void> {
    const isChanged = protectedBytes(next) !== protectedBytes(previous);
    if (cgroup.version === 1 && isChanged) await setSoftLimit(cgroup, protectedBytes(next));
    // The first nested container gives its parent's leaf a `memory.low`, even if it has no request itself.
    if (
      cgroup.version === 2 &&
      (isChanged || (previous === NO_ALLOTMENT && this.#requests().get(dirname(cgroup.path))))
    )
      await this.#protect(cgroup);
    const [before, cap] = [this.#capOf(previous), this.#capOf(next)];
    if (cap.memoryBytes === before.memoryBytes && cap.swapBytes === before.swapBytes) return;
    // A limit that comes from a request is only ever raised, so that shrinking a request kills nothing.
    const fromRequests = [previous, next].every(({ limits }) => limits.memoryBytes === undefined);
    if (fromRequests && before.memoryBytes < UNLIMITED && cap.memoryBytes <= (await readMemoryLimit(cgroup)))
      return;
    await setMemoryCap(cgroup, cap);
  }

  /** The protection that each container asks for, by the path of its cgroup. */
  #requests(): Map<string, number> {
    const requests = new Map<string, number>();
    for (const { container, allotment } of this.containers.values())
      if (container.cgroups.memory)
        requests.set(container.cgroups.memory.path, protectedBytes(allotment) ?? 0);
    return requests;
  }

  #protect(cgroup: Cgroup): Promise<void> {
    const written = this.#lastProtection.then(() =>
      this.#closed ? undefined : setMemoryLow(cgroup, this.#requests()),
    );
    this.#lastProtection = written.catch(ignore);
    return written;
  }

  #capOf(allotment: Allotment): MemoryCap {
    const { memoryBytes: explicit, swapBytes = 0 } = allotment.limits;
    const memoryBytes = hardLimitOf(allotment);
    const coversSwap = memoryBytes < UNLIMITED && (explicit !== undefined || this.#limitSwap);
    return { memoryBytes, swapBytes: coversSwap ? (swapBytes ?? UNLIMITED) : UNLIMITED };
  }
}
