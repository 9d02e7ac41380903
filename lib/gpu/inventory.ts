import { ignore } from '../common/promises.js';
import { type GpuIdentity, openDriver, START_DEADLINE_MS } from './driver.js';

/** A GPU that has a device node. */
export interface Gpu extends GpuIdentity {
  minor: number;
}

const hasNode = (gpu: GpuIdentity | undefined): gpu is Gpu => gpu?.minor !== undefined;

/**
 * The GPUs that answer, by index. One that is lost, hung or closed to us is left out.
 * Rejects with GPU_UNAVAILABLE if there is no driver.
 */
export function listGpus(): Promise<readonly Gpu[]>;
/** @internal */
export function listGpus(options: { deadlineMs?: number }): Promise<readonly Gpu[]>;
export async function listGpus({ deadlineMs = START_DEADLINE_MS } = {}): Promise<readonly Gpu[]> {
  const driver = await openDriver({ deadlineMs });
  const gpus = driver.indexes.map((index) => driver.identify(index, { deadlineMs }).catch(ignore));
  return (await Promise.all(gpus)).filter(hasNode);
}

/** Such as `580.65.06`. Rejects with GPU_UNAVAILABLE if there is no driver. */
export async function driverVersion({ deadlineMs = START_DEADLINE_MS } = {}): Promise<string> {
  return (await openDriver({ deadlineMs })).version;
}
