interface Traits {
  /** The kernel keeps the figure, so it is whole even if the container's owner was down for a while. */
  readonly survivesOwner?: true;
  /** Its CPU time includes what the first process spent on our set-up, before exec. */
  readonly includesSetUp?: true;
  /** Its CPU time is one counter of the kernel's, so no reading is below an earlier one. */
  readonly monotonic?: true;
  /** It is the largest of some samples, so it can miss a brief peak. */
  readonly sampled?: true;
}

/** Every way in which isometer measures, by the name that a result's `method` gives. */
const METHODS = {
  'cgroup-v2': { survivesOwner: true, includesSetUp: true, monotonic: true },
  'cgroup-v1': { survivesOwner: true },
  rusage: { includesSetUp: true },
  'task-clock': {},
  'sampled-rss': { sampled: true },
  'largest-process': {},
  'process-tree': {},
  process: {},
  host: {},
  ps: {},
  nvml: {},
  /** These two are perf's. */
  cgroup: {},
  'per-task': {},
} as const satisfies Record<string, Traits>;

export type Method = keyof typeof METHODS;

/** The method of each part of a `Usage`. */
export type Methods = Record<string, Method>;

/** `method` is any text, because it may come from a user's isolator or a stored result. An unknown one has no trait. */
export function hasTrait(method: string | undefined, trait: keyof Traits): boolean {
  const known: Readonly<Record<string, Traits | undefined>> = METHODS;
  return known[method ?? '']?.[trait] === true;
}
