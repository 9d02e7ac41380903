import type { Reason } from '../metrics/reasons.js';
import { DeviceReader, type DeviceState, READ_DEADLINE_MS } from './device-reader.js';
import { type Driver, openDriver, START_DEADLINE_MS } from './driver.js';
import { findGpuHost, type GpuHost } from './host.js';
import { GpuError } from './reasons.js';

/** Every GPU at about one moment, or why there is none to read. */
export type GpuSnapshot = readonly DeviceState[] | Reason;

export interface SnapshotOptions {
  /** The wait does not keep this process alive. */
  readonly background?: boolean;
  /** For the driver to start, and then for each GPU. */
  readonly deadlineMs?: number;
  readonly host?: GpuHost;
}

const readersOf = new WeakMap<Driver, DeviceReader[]>();

/** Never rejects. Once a GPU has hung for longer than the deadline, it is reported so at once. */
export async function takeSnapshot({
  background,
  deadlineMs,
  host,
}: SnapshotOptions = {}): Promise<GpuSnapshot> {
  try {
    const driver = await openDriver({ deadlineMs: deadlineMs ?? START_DEADLINE_MS, background });
    const readers =
      readersOf.get(driver) ??
      driver.indexes.map((index) => new DeviceReader(driver, index, host ?? findGpuHost()));
    readersOf.set(driver, readers);
    if (readers.length === 0) return { kind: 'no-gpus' };
    const patience = { deadlineMs: deadlineMs ?? READ_DEADLINE_MS, background };
    return await Promise.all(readers.map((reader) => reader.read(patience)));
  } catch (error) {
    return GpuError.reasonOf(error);
  }
}
