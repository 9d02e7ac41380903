import { loadAddon } from './addon.js';
import { requireOwnProc } from './proc.js';
import type { FeedFailure } from './process-watch.js';

export type StackSamplerHandle = { readonly brand: 'StackSamplerHandle' };

/** native/profile/profiler.h says what each field means. */
export interface OpenedSampler {
  /** The call that failed, and its errno. */
  readonly failure?: FeedFailure;
  readonly samplesKernel: boolean;
  readonly weighsByCount: boolean;
  readonly stackBytes: number;
  readonly ringBytes: number;
  readonly unfollowedThreads: number;
}

/** lib/sampling/stacks/unpack.ts reads it. */
export interface PackedStacks {
  readonly fromSeconds: number;
  readonly toSeconds: number;
  /** Every name and path, with a zero after each. */
  readonly texts: string;
  /** For each frame: its kind, and the indexes of its name and its file. */
  readonly frames: Float64Array;
  /** For each thread: its pid, its tid and its root's pid, and the indexes of its process's name, its own and its cgroup. */
  readonly threads: Float64Array;
  /** For each stack: its leaf, and 1 more than its caller's index. */
  readonly stacks: Float64Array;
  /** For each sample: microseconds since `fromSeconds`, its stack, its thread and its weight. */
  readonly samples: Float64Array;
  readonly lost: number;
  readonly isThrottled: boolean;
  readonly hidesKernelNames: boolean;
  readonly missesPrivilegedProgram: boolean;
  readonly lacksDescriptors: boolean;
}

/** No call keeps the process alive, and those that give a promise can hang. */
interface StackSamplerBinding {
  createStackSampler(options: {
    /** The roots of trees. With no cgroups either, the host is sampled. */
    pids: readonly number[];
    rootIsLauncher: boolean;
    cgroups: readonly string[];
    /** For each encoding of the event: its type, config, config1, config2 and `CounterFlag`s. */
    encodings: BigUint64Array;
    rateHz: number;
    /** 0 leaves it to the sampler. */
    ringBytes: number;
    epochNs: bigint;
  }): StackSamplerHandle;
  openStackSampler(sampler: StackSamplerHandle): Promise<OpenedSampler>;
  /** Stops sampling, and unwinds the samples that are left. */
  finishStackSampler(sampler: StackSamplerHandle): Promise<void>;
  takeStacks(sampler: StackSamplerHandle): PackedStacks;
}

export function stackSamplerBinding(): StackSamplerBinding {
  const addon = loadAddon<StackSamplerBinding>();
  requireOwnProc();
  return addon;
}
