import { withDeadline } from '../../common/deadline.js';
import { IsometerError, messageOf } from '../../common/errors.js';
import { formatCount } from '../../metrics/format.js';
import { describeReason, type Reason } from '../../metrics/reasons.js';
import { CounterFlag } from '../../native/perf.js';
import {
  type OpenedSampler,
  type StackSamplerHandle,
  stackSamplerBinding,
} from '../../native/stack-sampler.js';
import { machineCatalog } from '../../perf/catalog.js';
import { EventType, type PerfEvent } from '../../perf/event.js';
import type { ProfileChunk, ProfileMethod } from '../../profile/model.js';
import { JavaScriptNames } from './javascript.js';
import type { StackOptions } from './options.js';
import { unpackStacks } from './unpack.js';

/** Trees, the directories of cgroups that have the perf_event controller, or the host. A launcher is not sampled. */
export type StackScope =
  | { readonly pids: readonly number[]; readonly rootIsLauncher?: boolean }
  | { readonly cgroups: readonly string[] }
  | { readonly host: true };

export interface SampledStacks {
  /** Its times count from the sampler's `epochNs`. */
  readonly chunk: ProfileChunk;
  /** Each is given once. */
  readonly warnings: readonly string[];
}

/** Reading a binary can hang, as on a network file system. */
const DEADLINE_MS = 20_000;

/** The software events `cpu-clock` and `task-clock`, whose periods are nanoseconds. */
const isClock = ({ encodings: [first] }: PerfEvent) =>
  first?.type === EventType.software && first.config[0] <= 1n;

function whyRefused({ event, eventName }: StackOptions, code: string, isOnCpus: boolean): string {
  const refusal = { kind: 'event-refused', code } as Reason;
  return describeReason(machineCatalog.find(eventName).diagnose(refusal, event, isOnCpus)).replace(
    /^counting( a cgroup)?/,
    isOnCpus ? 'sampling a cgroup or the host' : 'sampling',
  );
}

function whyFailed(
  options: StackOptions,
  { what, code }: NonNullable<OpenedSampler['failure']>,
  isOnCpus: boolean,
) {
  if (what.startsWith('mmap') && code === 'EPERM')
    return 'its rings would lock more memory than is allowed. Raise ulimit -l or kernel.perf_event_mlock_kb.';
  if (code === 'ESRCH') return 'the process has ended.';
  if (code === 'EMFILE') return 'too many files are open. Raise ulimit -n.';
  return what === 'perf_event_open'
    ? `${whyRefused(options, code, isOnCpus)}.`
    : `${what} failed with ${code}.`;
}

/** Samples stacks. A native thread unwinds and names them, and goes on while JavaScript is blocked. */
export class StackSampler {
  readonly method: ProfileMethod;
  readonly epochNs: bigint;
  readonly #handle: StackSamplerHandle;
  readonly #names = new JavaScriptNames();
  readonly #waiting: string[] = [];
  readonly #warned = new Set<string>();

  /** Resolves once the kernel samples the scope. Rejects with PROFILE_FAILED. */
  static async open(scope: StackScope, options: StackOptions): Promise<StackSampler> {
    const { event, eventName, rateHz, ringBytes = 0 } = options;
    const failed = (why: string) => new IsometerError('PROFILE_FAILED', `cannot sample ${eventName}: ${why}`);
    if (event.unavailable) throw failed(`${describeReason(event.unavailable)}.`);
    const binding = stackSamplerBinding();
    const epochNs = process.hrtime.bigint();
    const handle = binding.createStackSampler({
      pids: 'pids' in scope ? scope.pids : [],
      rootIsLauncher: 'pids' in scope && scope.rootIsLauncher === true,
      cgroups: 'cgroups' in scope ? scope.cgroups : [],
      encodings: BigUint64Array.from(
        event.encodings.flatMap(({ type, config }) => [BigInt(type), ...config, BigInt(event.flags)]),
      ),
      rateHz,
      ringBytes,
      epochNs,
    });
    const opened = await withDeadline(
      binding.openStackSampler(handle),
      DEADLINE_MS,
      'opening its events',
    ).catch((error) => Promise.reject(failed(`${messageOf(error)}.`)));
    if (opened.failure) throw failed(whyFailed(options, opened.failure, !('pids' in scope)));
    return new StackSampler(handle, epochNs, scope, options, opened);
  }

  private constructor(
    handle: StackSamplerHandle,
    epochNs: bigint,
    scope: StackScope,
    options: StackOptions,
    { samplesKernel, weighsByCount, stackBytes, ringBytes, unfollowedThreads }: OpenedSampler,
  ) {
    const { event, eventName, rateHz } = options;
    const inKernelMode = { ...options, event: { ...event, flags: 0 } };
    const whyNoKernel = () =>
      event.flags & CounterFlag.excludeKernel
        ? `${eventName} asks for user mode alone`
        : whyRefused(inKernelMode, 'EACCES', false);
    this.#handle = handle;
    this.epochNs = epochNs;
    this.method = {
      event: eventName,
      unit: isClock(event) ? 'nanoseconds' : 'count',
      rateHz,
      follows: 'pids' in scope ? 'tasks' : 'cgroups' in scope ? 'cgroup' : 'cpus',
      stackBytes,
      unavailable: samplesKernel ? {} : { kernel: whyNoKernel() },
    };
    if (!weighsByCount && !isClock(event))
      this.#warn(
        `the counts of ${eventName} are rough, and too high for brief processes: they come from the kernel's estimates of each period. Exact ones need Linux 6.12, or the right to sample a cgroup`,
      );
    if (unfollowedThreads > 0)
      this.#warn(
        `the profile is incomplete: ${formatCount(unfollowedThreads)} of the threads could not be sampled, because they are another user's or too many files are open`,
      );
    if (options.ringBytes && ringBytes < options.ringBytes)
      this.#warn(
        `--profile-buffer was cut to ${formatCount(ringBytes / 1024)} KiB, to stay within ulimit -l and kernel.perf_event_mlock_kb`,
      );
  }

  /** The samples that have been unwound since the last call. The newest are about a tenth of a second old. */
  take(): SampledStacks {
    const packed = stackSamplerBinding().takeStacks(this.#handle);
    const { chunk, warnings } = this.#names.apply(unpackStacks(packed));
    for (const warning of warnings) this.#warn(warning);
    if (packed.isThrottled)
      this.#warn(
        'the kernel throttled sampling, so the profile lacks some of the time. Give a lower --profile-rate',
      );
    if (packed.hidesKernelNames)
      this.#warn(
        "the kernel's functions are one frame, [kernel], because /proc/kallsyms hides their addresses. That needs CAP_SYSLOG, and kernel.kptr_restrict at 1 or less",
      );
    if (packed.missesPrivilegedProgram)
      this.#warn(
        'the profile lacks a set-uid or unreadable program and all that it started, because the kernel stops sampling a thread that runs one. Sampling a cgroup or the host includes them',
      );
    if (packed.lacksDescriptors)
      this.#warn(
        'some programs have no names and broken stacks, because too many files are open. Raise ulimit -n',
      );
    return { chunk, warnings: this.#waiting.splice(0) };
  }

  /** Stops sampling, and gives the rest. It never rejects, and can be repeated. */
  async close(): Promise<SampledStacks> {
    const finished = stackSamplerBinding().finishStackSampler(this.#handle);
    await withDeadline(finished, DEADLINE_MS, 'unwinding the last samples').catch((error) =>
      this.#warn(`the profile lacks its end: ${messageOf(error)}`),
    );
    return this.take();
  }

  #warn(message: string): void {
    if (!this.#warned.has(message)) this.#waiting.push(message);
    this.#warned.add(message);
  }
}
