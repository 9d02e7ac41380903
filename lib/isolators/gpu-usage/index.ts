import { GpuAccount } from '../../gpu/account.js';
import { findGpuHost, type GpuHost } from '../../gpu/host.js';
import { isInCgroups } from '../../gpu/membership.js';
import { type GpuSnapshot, takeSnapshot } from '../../gpu/snapshot.js';
import { watchGpus } from '../../gpu/watch.js';
import { describeReason } from '../../metrics/reasons.js';
import type { Usage } from '../../metrics/usage.js';
import type { ProcessOrigin } from '../../native/nvml.js';
import type { Allotment } from '../../resources/limits.js';
import { ContainerTable } from '../container-table.js';
import type { ContainerInfo, Isolator, RecoveredContainer } from '../isolator.js';
import { pollForGpuUse } from './detect-use.js';

const INTERVAL_MS = 200;
/** The longest that a container's start or end waits for a reading of its GPUs. */
const EDGE_DEADLINE_MS = 500;

interface Measured {
  readonly container: ContainerInfo;
  readonly parent: Measured | undefined;
  readonly nested: Set<Measured>;
  readonly account: GpuAccount;
  pid?: number;
  endedUnwatched?: boolean;
}

/** The launcher adopts every orphan, so its tree is whole where the first process's is not. */
const rootOf = ({ container, pid }: Measured) => container.supervision?.launcherPid ?? pid;

/** Nested containers have launchers of their own. */
function hasInTree(measured: Measured, origin: ProcessOrigin): boolean {
  if (origin.lineage.includes(rootOf(measured) ?? -1)) return true;
  return [...measured.nested].some((child) => hasInTree(child, origin));
}

/** A nested container shares its root's GPUs, so only those that it uses are reported as its own. */
const grantedTo = ({ container, parent }: Measured) => (parent ? [] : (container.gpus?.uuids ?? []));

/** Measures what containers do on NVIDIA GPUs, granted or not. It limits nothing, and is idle without a driver. */
export class GpuUsageIsolator implements Isolator {
  readonly name = 'gpu/usage';
  readonly supportsNesting = true;
  readonly #host: GpuHost | undefined;
  readonly #containers = new ContainerTable<Measured>();
  #stopLooking: (() => void) | undefined;
  #stopWatching: (() => void) | undefined;

  constructor(host = findGpuHost()) {
    this.#host = host;
  }

  recover(containers: readonly RecoveredContainer[]): void {
    for (const container of containers) {
      const measured = this.#add(container);
      // Its GPUs may be another's by now.
      if (container.supervision?.exit) measured.endedUnwatched = true;
      else this.#begin(measured, container.pid);
    }
  }

  prepare(id: string, container: ContainerInfo): void {
    this.#add({ ...container, id });
  }

  isolate(id: string, pid: number): Promise<void> | void {
    const measured = this.#containers.require(id);
    this.#begin(measured, pid);
    if (this.#host && grantedTo(measured).length > 0) return this.#readEdge(measured);
  }

  update(id: string, { limits }: Allotment): void {
    this.#containers.require(id);
    if (this.#host && limits.gpus) this.#watch();
  }

  /** Only the last call waits for the driver, so a hung GPU holds up no other figure of a live container. */
  usage(id: string): Usage | Promise<Usage> {
    const measured = this.#containers.require(id);
    const { container, account } = measured;
    if (!this.#host) return {};
    if (measured.endedUnwatched)
      return { unavailable: { gpu: describeReason({ kind: 'gpu-ended-unwatched' }) } };
    if (!this.#stopWatching) return { unavailable: { gpu: describeReason({ kind: 'gpu-not-seen' }) } };
    if (!container.supervision?.exit || !account.isActive) return account.usageSoFar();
    return this.#readEdge(measured).then(() => account.usageSoFar());
  }

  cleanup(id: string): void {
    const measured = this.#containers.take(id);
    measured?.parent?.nested.delete(measured);
    if (this.#containers.size === 0) this.close();
  }

  close(): void {
    this.#containers.clear();
    this.#stopLooking?.();
    this.#stopWatching?.();
    this.#stopLooking = this.#stopWatching = undefined;
  }

  #add(container: ContainerInfo): Measured {
    const { id } = container;
    const parent = this.#containers.get(id.slice(0, Math.max(id.lastIndexOf('.'), 0)));
    // A nested container's cgroups may be its parent's.
    const inCgroups = this.#host && !parent ? isInCgroups(container.cgroups) : undefined;
    const account = new GpuAccount((origin) => inCgroups?.(origin) || hasInTree(measured, origin));
    const measured: Measured = this.#containers.add(id, { container, parent, nested: new Set(), account });
    parent?.nested.add(measured);
    return measured;
  }

  #begin(measured: Measured, pid: number): void {
    measured.pid = pid;
    if (!this.#host || this.#stopWatching) return;
    if (grantedTo(measured).length > 0) {
      this.#watch();
    } else {
      const roots = () => [...this.#containers.values()].flatMap((one) => rootOf(one) ?? []);
      this.#stopLooking ??= pollForGpuUse(this.#host, roots, () => this.#watch());
    }
  }

  #watch(): void {
    this.#stopLooking?.();
    this.#stopWatching ??= watchGpus(INTERVAL_MS, (snapshot) => this.#noteAll(snapshot), this.#host);
  }

  #noteAll(snapshot: GpuSnapshot): void {
    for (const measured of this.#containers.values()) {
      if (measured.pid !== undefined) measured.account.note(snapshot, grantedTo(measured));
    }
  }

  async #readEdge(measured: Measured): Promise<void> {
    const snapshot = await takeSnapshot({ deadlineMs: EDGE_DEADLINE_MS, host: this.#host });
    measured.account.note(snapshot, grantedTo(measured));
  }
}
