// Gathers a recording's samples, limited to what `--from`, `--to` and `--target` ask for.
import { formatCount } from '../metrics/format.js';
import type { ProcessRow } from '../metrics/process-table.js';
import { ProfileBuilder } from '../profile/builder.js';
import type { Profile, ProfiledThread, ProfileMethod, RecordedProfile } from '../profile/model.js';
import type { Entry, Outcome, RecordedTarget } from './entries.js';
import { type Coverage, coverageOf, holds, type MeasuredTarget, weightOf } from './profile-coverage.js';
import { isNamedBy, type ReportSelection } from './select.js';

/** A row's start and end can be off by this much. Beyond it, a sample with its pid is of another process. */
const LIFE_SLACK_SECONDS = 1;

export const LOSS_FIX = 'Give a larger --profile-buffer, or a lower --profile-rate.';

export interface CollectedProfile extends RecordedProfile {
  /** Only if the CPU time of what was chosen was measured too. */
  readonly coverage?: Coverage;
}

/** What the rest of the recording says of the same selection. */
export interface ProfileContext {
  readonly targets?: readonly MeasuredTarget[];
  readonly rows?: readonly ProcessRow[];
  readonly outcome?: Outcome;
}

/** The same profile with only some of its samples, and only the frames and threads that those have. */
function partOf(profile: Profile, keeps: (seconds: number, thread: ProfiledThread) => boolean): Profile {
  const micros = profile.seconds.map((seconds) => Math.round(seconds * 1e6));
  const builder = new ProfileBuilder();
  const chunk = {
    ...profile,
    leaves: Array.from(profile.leaves),
    callers: Array.from(profile.callers),
    stepMicros: Array.from(micros, (time, sample) => time - (micros[sample - 1] ?? 0)),
    sampleStacks: Array.from(profile.sampleStacks),
    sampleThreads: Array.from(profile.sampleThreads),
    weights: Array.from(profile.weights),
  };
  builder.add({ ...chunk, fromSeconds: 0, toSeconds: Infinity, lost: 0 }, keeps);
  return builder.build();
}

export class ProfileCollector {
  readonly #method: ProfileMethod;
  readonly #selection: ReportSelection;
  readonly #builder = new ProfileBuilder();
  readonly #warnings = new Set<string>();
  /** The targets that `--target` matches, by id. */
  readonly #matched = new Map<number, RecordedTarget>();
  #fromSeconds = Infinity;
  #toSeconds = -Infinity;
  #lost = 0;

  constructor(method: ProfileMethod, selection: ReportSelection) {
    this.#method = method;
    this.#selection = selection;
  }

  /** After `build`. */
  get warnings(): string[] {
    const lost = `the profile is incomplete: ${formatCount(this.#lost)} of its samples and other records came too fast, and were lost. ${LOSS_FIX}`;
    return [...this.#warnings, ...(this.#lost > 0 ? [lost] : [])];
  }

  add(entry: Entry): void {
    const { fromSeconds, toSeconds, targets } = this.#selection;
    if (entry.type === 'profileWarning') this.#warnings.add(entry.message);
    if (entry.type === 'target' && entry.parent === undefined && isNamedBy(targets, entry.name, entry.pid))
      this.#matched.set(entry.id, entry);
    if (entry.type !== 'stacks') return;
    this.#builder.add(entry, (seconds) => seconds >= fromSeconds && seconds <= toSeconds);
    this.#fromSeconds = Math.min(this.#fromSeconds, Math.max(entry.fromSeconds, fromSeconds));
    this.#toSeconds = Math.max(this.#toSeconds, Math.min(entry.toSeconds, toSeconds));
    this.#lost += entry.lost;
  }

  /** `--target` is applied here, because a process's row, which names its parent, can come after its samples. */
  build({ targets = [], rows = [], outcome }: ProfileContext = {}): CollectedProfile {
    const [fromSeconds, toSeconds] =
      this.#fromSeconds <= this.#toSeconds ? [this.#fromSeconds, this.#toSeconds] : [0, 0];
    const all = this.#builder.build();
    const profile = this.#selection.targets.length > 0 ? this.#chosenOf(all, rows) : all;
    const isWhole =
      profile.weights.length === all.weights.length &&
      this.#selection.fromSeconds === -Infinity &&
      this.#selection.toSeconds === Infinity;
    const coverage = () =>
      isWhole && outcome?.cpuSeconds !== undefined
        ? { sampledSeconds: weightOf(profile) / 1e9, measuredSeconds: outcome.cpuSeconds }
        : coverageOf(profile, this.#method, targets);
    return {
      ...profile,
      method: this.#method,
      fromSeconds,
      toSeconds,
      lost: this.#lost,
      coverage: this.#method.unit === 'nanoseconds' ? coverage() : undefined,
    };
  }

  /** `rows` are those that `--target` chose, with their descendants. */
  #chosenOf(all: Profile, rows: readonly ProcessRow[]): Profile {
    const { targets } = this.#selection;
    const matched = [...this.#matched.values()];
    const named = new Set(
      all.threads.filter(
        (thread) =>
          isNamedBy(targets, thread.process, thread.pid) ||
          isNamedBy(targets, thread.name, thread.tid) ||
          matched.some((target) => holds(target, thread)),
      ),
    );
    const rowsByPid = new Map<number, ProcessRow[]>();
    for (const row of rows) rowsByPid.set(row.pid, [...(rowsByPid.get(row.pid) ?? []), row]);
    const hasRow = (seconds: number, pid: number) =>
      rowsByPid
        .get(pid)
        ?.some(
          ({ startSeconds, endSeconds = Infinity }) =>
            seconds >= startSeconds - LIFE_SLACK_SECONDS && seconds <= endSeconds + LIFE_SLACK_SECONDS,
        );
    let unplaced = 0;
    const chosen = partOf(all, (seconds, thread) => {
      if (named.has(thread) || hasRow(seconds, thread.pid)) return true;
      if (thread.cgroup === undefined) unplaced++;
      return false;
    });
    if (unplaced > 0 && this.#method.follows !== 'tasks' && matched.some(({ kind }) => kind === 'cgroup'))
      this.#warnings.add(
        `--target leaves out ${formatCount(unplaced)} of the samples, whose threads ended before their cgroup could be read.`,
      );
    return chosen;
  }
}
