import { type CgroupBatch, type CgroupReader, cgroupBinding } from '../../native/cgroup.js';

interface Pending {
  readonly readers: CgroupReader[];
  readonly batch: Promise<CgroupBatch>;
  width: number;
}

/** Where one reader's results will be. */
export interface Place {
  readonly batch: Promise<CgroupBatch>;
  readonly index: number;
  /** Of its first value. */
  readonly offset: number;
}

let pending: Pending | undefined;

function begin(): Pending {
  const readers: CgroupReader[] = [];
  const batch = Promise.resolve().then(() => {
    pending = undefined;
    return cgroupBinding().readCgroupBatch(readers);
  });
  return { readers, batch, width: 0 };
}

/** Reads that are asked for together go to a thread as one job. `width` is the reader's number of metrics. */
export function readInBatch(reader: CgroupReader, width: number): Place {
  pending ??= begin();
  const place = { batch: pending.batch, index: pending.readers.push(reader) - 1, offset: pending.width };
  pending.width += width;
  return place;
}
