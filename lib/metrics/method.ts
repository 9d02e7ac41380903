interface Traits {
  /** The kernel keeps the figure, so it is whole even if the container's owner was down for a while. */
  readonly survivesOwner?: true;
  /** Its CPU time includes what the first process spent on our set-up, before exec. */
  readonly includesSetUp?: true;
  /** Its CPU time is one counter of the kernel's, so no reading is below an earlier one. */
  readonly monotonic?: true;
  /** It is the largest of some samples, so it can miss a brief peak. */
  readonly sampled?: true;
  /** Its `io.writeBytes` counts pages as they are dirtied, and not bytes as they reach a disk. */
  readonly countsDirtied?: true;
}

/** Every way in which isometer measures, by the name that a result's `method` gives. */
const METHODS = {
  'cgroup-v2': { survivesOwner: true, includesSetUp: true, monotonic: true },
  'cgroup-v1': { survivesOwner: true },
  rusage: { includesSetUp: true, countsDirtied: true },
  'task-clock': {},
  'sampled-rss': { sampled: true },
  'largest-process': {},
  'process-tree': { countsDirtied: true },
  process: { countsDirtied: true },
  host: {},
  'network-namespace': {},
  ps: {},
  nvml: {},
  /** These two are perf's. */
  cgroup: {},
  'per-task': {},
} as const satisfies Record<string, Traits>;

export type Method = keyof typeof METHODS;

/** The method of each part of a `Usage`. */
export type Methods = Record<string, Method | `${Method} and ${Method}`>;

/** `method` is any text, because it may come from a user's isolator or a stored result. An unknown one has no trait. */
export function hasTrait(method: string | undefined, trait: keyof Traits): boolean {
  const known: Readonly<Record<string, Traits | undefined>> = METHODS;
  return known[method ?? '']?.[trait] === true;
}

/** The things that `io.writeBytes` can count. `label` follows an amount, as in "50 MiB dirtied". */
export const WRITES = {
  dirtied: {
    label: 'dirtied',
    meaning: 'Pages dirtied, and direct writes. A page counts even if it never reaches a disk.',
  },
  disk: {
    label: 'written to disk',
    meaning: 'Bytes that reached a disk. Pages that wait for write-back do not count yet.',
  },
  larger: {
    label: 'dirtied or written to disk',
    meaning: 'The larger of the pages dirtied and the bytes that reached a disk.',
  },
} as const;

export type WriteKind = keyof typeof WRITES;

/** What `io.writeBytes` counts under this `method.io`, which may name two methods, as in `rusage and cgroup-v2`. */
export function writeKindOf(method = ''): WriteKind {
  const dirtied = method.split(' and ').map((one) => hasTrait(one, 'countsDirtied'));
  if (!dirtied.includes(true)) return 'disk';
  return dirtied.includes(false) ? 'larger' : 'dirtied';
}
