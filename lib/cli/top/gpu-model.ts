import { isWithin } from '../../cgroup/layout.js';
import { GpuAccount } from '../../gpu/account.js';
import type { DeviceState } from '../../gpu/device-reader.js';
import type { GpuFigure } from '../../gpu/figure.js';
import { isProcess, type Membership } from '../../gpu/membership.js';
import type { GpuSnapshot } from '../../gpu/snapshot.js';
import { watchGpus } from '../../gpu/watch.js';
import { describeReason, isReason } from '../../metrics/reasons.js';
import { SHOWS_GPUS, shortBytes } from './columns.js';
import type { TopEntry, TopFigures } from './entry.js';

const LONGEST_POLL_MS = 500;

function membershipOf({ path, pid = 0 }: TopEntry): Membership {
  if (path === undefined) return ({ lineage }) => lineage.includes(pid);
  return ({ cgroups }) => cgroups.split('\n').some((line) => isWithin(line.replace(/^\d+:[^:]*:/, ''), path));
}

/** One line on a whole GPU. */
export function describeGpu(state: DeviceState): string {
  if ('failure' in state) return describeReason(state.failure);
  const { utilizationPercent, memoryUsedBytes, memoryTotalBytes, powerWatts, temperatureCelsius } =
    state.levels;
  const show = (figure: GpuFigure, format: (value: number) => string) =>
    typeof figure === 'number' ? format(figure) : '-';
  return [
    `GPU ${state.index} ${state.gpu.name ?? state.gpu.uuid}${state.gpu.migEnabled ? ' (MIG)' : ''}`,
    `busy ${show(utilizationPercent, (percent) => `${percent}%`)}`,
    `memory ${show(memoryUsedBytes, shortBytes)} of ${show(memoryTotalBytes, shortBytes)}`,
    `${show(powerWatts, (watts) => watts.toFixed(0))} W`,
    `${show(temperatureCelsius, String)} C`,
  ].join('  ');
}

/** The latest reading of the GPUs. Nothing waits for it. */
export class GpuModel {
  #snapshot: GpuSnapshot = { kind: 'gpu-not-read' };
  readonly close: (() => void) | undefined;

  constructor(intervalMs: number) {
    const keep = (snapshot: GpuSnapshot) => {
      this.#snapshot = snapshot;
    };
    if (SHOWS_GPUS) this.close = watchGpus(Math.min(intervalMs, LONGEST_POLL_MS), keep);
  }

  get devices(): readonly DeviceState[] {
    return isReason(this.#snapshot) ? [] : this.#snapshot;
  }

  /** Sets each entry's GPU figures. */
  annotate(entries: readonly TopEntry[]): void {
    for (const entry of entries) {
      this.#fill(entry.total, membershipOf(entry));
      if (entry.own) this.#fill(entry.own, isProcess(entry.pid ?? 0));
    }
  }

  #fill(figures: TopFigures, isMember: Membership): void {
    const account = new GpuAccount(isMember);
    account.note(this.#snapshot);
    const { utilizationPercent, memoryBytes } = account.levels;
    figures.gpu = { gpuPercent: utilizationPercent, gpuMemoryBytes: memoryBytes };
  }
}
