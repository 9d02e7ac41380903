import type { Controller } from '../cgroup/cgroups.js';
import { messageOf } from '../common/errors.js';
import { ignore } from '../common/promises.js';
import { mayCountCgroups } from '../perf/sysfs.js';
import type { ProfileMethod } from '../profile/model.js';
import type { StackOptions } from '../sampling/stacks/options.js';
import { StackSampler } from '../sampling/stacks/sampler.js';
import type { WorkloadTarget } from '../sampling/target.js';
import type { Note } from './entries.js';
import { ProfileRecorder } from './profile-recorder.js';
import type { Recorder } from './recorder.js';

/** A cgroup's timer runs on from one process to the next, so it also samples those that live less than a period. */
async function openSampler(workload: WorkloadTarget, options: StackOptions): Promise<StackSampler> {
  const { cgroups, pid, rootIsLauncher } = workload;
  const path = cgroups?.perf_event?.path;
  const onCgroup = path && (await StackSampler.open({ cgroups: [path] }, options).catch(ignore));
  return onCgroup || StackSampler.open({ pids: [pid as number], rootIsLauncher }, options);
}

/** The stacks of a run. No failure of it fails the run. */
export class RunProfile {
  readonly controllers: readonly Controller[] = mayCountCgroups() ? ['perf_event'] : [];
  /** Why there is no profile, or why it ends early. */
  failure: string | undefined;
  readonly #options: StackOptions;
  #stacks: ProfileRecorder | undefined;

  constructor(options: StackOptions) {
    this.#options = options;
  }

  get warnings(): string[] {
    return [...(this.failure === undefined ? [] : [this.failure]), ...(this.#stacks?.warnings ?? [])];
  }

  /** The first process is held before exec. A launch that fails may be tried again, so this starts afresh. */
  async open(workload: WorkloadTarget): Promise<ProfileMethod | undefined> {
    this.failure = undefined;
    this.#stacks = undefined;
    try {
      this.#stacks = new ProfileRecorder(await openSampler(workload, this.#options));
    } catch (error) {
      this.failure = `there is no profile: ${messageOf(error)}`;
    }
    return this.#stacks?.header;
  }

  take(recorder: Recorder): Note[] {
    try {
      return this.#stacks?.take(recorder) ?? [];
    } catch (error) {
      return this.#failed(error, recorder);
    }
  }

  async close(recorder: Recorder): Promise<Note[]> {
    return (await this.#stacks?.close(recorder).catch((error) => this.#failed(error, recorder))) ?? [];
  }

  #failed(error: unknown, { nowSeconds }: Recorder): Note[] {
    if (this.failure !== undefined) return [];
    this.failure = `the profile is incomplete: ${messageOf(error)}`;
    return [{ type: 'profileWarning', timeSeconds: nowSeconds, message: this.failure }];
  }
}
