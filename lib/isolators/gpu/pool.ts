import { invalidArgument } from '../../common/errors.js';
import { openDriver, START_DEADLINE_MS } from '../../gpu/driver.js';
import { type Gpu, listGpus } from '../../gpu/inventory.js';
import type { GpuSettings } from './options.js';

export interface GpuPool {
  /** Those that can be handed out, lowest minor first. */
  readonly usable: readonly Gpu[];
  /** Every GPU that answers, whether it is ours to hand out or not. */
  readonly present: readonly Gpu[];
}

/** Rejects with GPU_UNAVAILABLE if there is no driver. */
export async function discoverPool({ indices }: Pick<GpuSettings, 'indices'>): Promise<GpuPool> {
  const { indexes } = await openDriver({ deadlineMs: START_DEADLINE_MS });
  const unknown = indices?.find((index) => !indexes.includes(index));
  if (unknown !== undefined)
    throw invalidArgument(
      `gpu: devices names GPU ${unknown}, but the driver counts ${indexes.length}, from 0.`,
    );
  const present = await listGpus();
  // With MIG on, CUDA cannot use the whole device.
  const usable = present.filter(({ index, migEnabled }) => !migEnabled && (indices?.includes(index) ?? true));
  return { usable: usable.toSorted((a, b) => a.minor - b.minor), present };
}
