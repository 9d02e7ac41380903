import { type CgroupBatch, type CgroupReader, cgroupBinding } from '../native/cgroup.js';

/** Few enough that a scrape which runs out of time, on a starved host, has most of what was read. */
const MOST_IN_BATCH = 256;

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

let round: { readonly pending: Pending[]; readonly sent: Promise<Promise<CgroupBatch>[]> } | undefined;

function beginRound(): NonNullable<typeof round> {
  const pending: Pending[] = [];
  const sent = Promise.resolve().then(() => {
    round = undefined;
    return cgroupBinding().readCgroupBatches(pending.map(({ readers }) => readers));
  });
  return { pending, sent };
}

function batchWithRoom(): Pending {
  round ??= beginRound();
  const { pending, sent } = round;
  const last = pending.at(-1);
  if (last && last.readers.length < MOST_IN_BATCH) return last;
  const index = pending.length;
  const next = {
    readers: [],
    batch: sent.then((batches) => batches[index] as Promise<CgroupBatch>),
    width: 0,
  };
  pending.push(next);
  return next;
}

/** Reads that are asked for together go to the threads in a few jobs. `width` is the reader's number of metrics. */
export function readInBatch(reader: CgroupReader, width: number): Place {
  const pending = batchWithRoom();
  const place = { batch: pending.batch, index: pending.readers.push(reader) - 1, offset: pending.width };
  pending.width += width;
  return place;
}
