import type { Controller } from '../cgroup/cgroups.js';
import { messageOf } from '../common/errors.js';
import { ignore } from '../common/promises.js';
import { mayCountCgroups } from '../perf/sysfs.js';
import type { ProfiledThread, ProfileMethod } from '../profile/model.js';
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

/** Looks after the files that the workload's JITs write for the sampler. */
export interface ProfileCompanion {
  begin(launcherPid: number): void;
  /** It is given the threads of each chunk, and may answer with a warning. */
  note(threads: readonly ProfiledThread[]): string | undefined;
  /** The sampler has closed, or never opened. */
  end(): void;
}

/** The stacks of a run. No failure of it fails the run. */
export class RunProfile {
  readonly controllers: readonly Controller[] = mayCountCgroups() ? ['perf_event'] : [];
  /** Why there is no profile, or why it ends early. */
  failure: string | undefined;
  readonly #options: StackOptions;
  readonly #companion: ProfileCompanion;
  readonly #ownWarnings: string[] = [];
  #stacks: ProfileRecorder | undefined;

  constructor(options: StackOptions, companion: ProfileCompanion) {
    this.#companion = companion;
    this.#options = options;
  }

  get warnings(): string[] {
    return [
      ...(this.failure === undefined ? [] : [this.failure]),
      ...this.#ownWarnings,
      ...(this.#stacks?.warnings ?? []),
    ];
  }

  /** The first process is held before exec. A launch that fails may be tried again, so this starts afresh. */
  async open(workload: WorkloadTarget): Promise<ProfileMethod | undefined> {
    this.failure = undefined;
    this.#stacks = undefined;
    this.#companion.begin(workload.pid as number);
    try {
      this.#stacks = new ProfileRecorder(await openSampler(workload, this.#options));
    } catch (error) {
      this.failure = `there is no profile: ${messageOf(error)}`;
    }
    return this.#stacks?.header;
  }

  take(recorder: Recorder): Note[] {
    try {
      return this.#noted(this.#stacks?.take(recorder));
    } catch (error) {
      return this.#failed(error, recorder);
    }
  }

  async close(recorder: Recorder): Promise<Note[]> {
    try {
      return this.#noted(await this.#stacks?.close(recorder));
    } catch (error) {
      return this.#failed(error, recorder);
    } finally {
      this.#companion.end();
    }
  }

  #noted(notes: readonly Note[] = []): Note[] {
    return notes.flatMap((note): Note[] => {
      const message = note.type === 'stacks' && this.#companion.note(note.threads);
      if (!message) return [note];
      this.#ownWarnings.push(message);
      return [{ type: 'profileWarning', timeSeconds: note.timeSeconds, message }, note];
    });
  }

  #failed(error: unknown, { nowSeconds }: Recorder): Note[] {
    if (this.failure !== undefined) return [];
    this.failure = `the profile is incomplete: ${messageOf(error)}`;
    return [{ type: 'profileWarning', timeSeconds: nowSeconds, message: this.failure }];
  }
}
