// `report --diff`: reads the older recording, and words the comparison.

import { invalidArgument } from '../../common/errors.js';
import { formatShare, formatSpan } from '../../export/quantity.js';
import { counted } from '../../metrics/format.js';
import { lengthOf } from '../../processes/spans.js';
import { alignProfiles, diffProfiles, type ProfileDiff, type WeightChange } from '../../profile/diff.js';
import type { RecordedProfile } from '../../profile/model.js';
import type { Header } from '../../recording/entries.js';
import { RecordingReader } from '../../recording/reader.js';
import { select } from '../../recording/select.js';
import { Summarizer, type Summary } from '../../recording/summary.js';
import { formatWeight, functionTable, subjectOf } from '../function-table.js';
import { paragraph } from '../top/fit.js';
import { rangeOf } from './moments.js';
import { isPrivateRecording, profileMethodOf } from './source.js';

const NOISE = '~';
/** Recordings whose lengths differ by more than this factor are not of the same amount of work. */
const SAME_LENGTH = 1.1;

interface DiffFlags {
  readonly from?: string;
  readonly to?: string;
  readonly target?: readonly string[];
  readonly html?: string;
  readonly pprof?: string;
}

export interface ProfileComparison {
  /** The old and the new, with the same names for the same functions. */
  readonly profiles: readonly [RecordedProfile, RecordedProfile];
  /** With only the largest changes. There is none if either profile has no samples. */
  readonly brief?: ProfileDiff;
  format(width: number): string;
}

function signed(
  change: Omit<WeightChange, 'isNoise'> & { isNoise?: boolean },
  format: (size: number) => string,
): string {
  const size = change.new - change.old;
  return `${change.isNoise ? NOISE : ''}${size < 0 ? '-' : '+'}${format(Math.abs(size))}`;
}

/** The older recording. `--from`, `--to` and `--target` choose from it as they would if it were reported alone. */
export class OldProfile {
  readonly isPrivate: boolean;
  readonly warnings: readonly string[];
  readonly #files: readonly [string, string];
  readonly #profile: RecordedProfile;

  /** `file` and `header` are those of the newer recording. */
  constructor(oldFile: string, flags: DiffFlags, file: string, header: Header) {
    const reader = new RecordingReader(oldFile);
    const old = profileMethodOf('--diff', oldFile, reader.header);
    const current = profileMethodOf('--diff', file, header);
    if (subjectOf(old) !== subjectOf(current))
      throw invalidArgument(
        `--diff: ${oldFile} is a profile of ${old.event}, and ${file} of ${current.event}. Record both with the same --profile-event.`,
      );
    const selection = { ...rangeOf(flags.from, flags.to, reader), targets: flags.target ?? [] };
    const summarizer = new Summarizer(reader.header, undefined, selection);
    for (const entry of select(reader.entries(), selection, reader.header)) summarizer.add(entry);
    reader.close();
    summarizer.finish();
    const { stacks, warnings } = summarizer.summary(reader.warning ? [reader.warning] : []);
    this.#profile = stacks as RecordedProfile;
    if (this.#profile.weights.length === 0)
      throw invalidArgument(
        (flags.from ?? flags.to ?? flags.target)
          ? `--diff: no sample of ${oldFile} matches --from, --to and --target, which apply to both recordings. Give names, and times such as 10s, in place of ids and times by the clock.`
          : `--diff: ${oldFile} has no samples. Record for longer, or with a higher --profile-rate.`,
      );
    const lacksKernel = [old, current].map(({ unavailable }) => unavailable.kernel !== undefined);
    this.#files = [oldFile, file];
    this.isPrivate = isPrivateRecording(oldFile, reader.header);
    this.warnings = [
      ...warnings.map((warning) => `${oldFile}: ${warning}`),
      ...(lacksKernel[0] !== lacksKernel[1]
        ? [
            `only ${lacksKernel[0] ? file : oldFile} has samples of kernel mode, so that seems to have changed.`,
          ]
        : []),
      ...(['html', 'pprof'] as const).flatMap((flag) =>
        flags[flag] === undefined ? [] : [`--${flag} holds ${file} alone, and no comparison.`],
      ),
    ];
  }

  compare(summary: Summary, top: number): ProfileComparison {
    const profiles = alignProfiles(this.#profile, summary.stacks as RecordedProfile);
    if (profiles[1].weights.length === 0) {
      const sentence = `Nothing to compare: there are no samples from ${this.#files[1]}.`;
      return { profiles, format: (width) => `${paragraph(sentence, width).join('\n')}\n` };
    }
    const diff = diffProfiles(profiles);
    return {
      profiles,
      brief: { ...diff, functions: diff.functions.slice(0, top) },
      format: (width) => this.#format(profiles, diff, { top, width, isRun: summary.command !== undefined }),
    };
  }

  #format(
    profiles: ProfileComparison['profiles'],
    { weight, functions }: ProfileDiff,
    { top, width, isRun }: { top: number; width: number; isRun: boolean },
  ): string {
    const [{ method }] = profiles;
    const amount = (size: number) => formatWeight(size, method);
    const sides = (['old', 'new'] as const).map((side, at) => {
      const profile = profiles[at] as RecordedProfile;
      const samples = counted(profile.weights.length, 'sample');
      return `${side}: ${this.#files[at]}, ${amount(weight[side])} in ${samples} over ${formatSpan(lengthOf(profile))}`;
    });
    const overall = `${signed(weight, amount)} (${signed(weight, (size) => formatShare(size / weight.old))})`;
    const rows = functions.slice(0, top).map((one) => {
      const { self, share } = one;
      const points = signed(share, (size) => (100 * size).toFixed(1));
      return [[signed(self, amount), amount(self.old), amount(self.new), points], one] as const;
    });
    const hidden = functions.slice(top).filter(({ self, share }) => !self.isNoise || !share.isNoise).length;
    const lengths = profiles.map(lengthOf);
    const notes = [
      `Figures are of each function itself, without what it calls, and "share" is the change in its part of the whole, in percentage points. ${NOISE} marks a change that is within sampling noise. Two runs of the same code can differ by more, which isometer bench measures.`,
      ...(hidden > 0
        ? [`Not shown: ${counted(hidden, 'smaller change')} beyond noise. See them with --top.`]
        : []),
      ...(!isRun && Math.max(...lengths) > SAME_LENGTH * Math.min(...lengths)
        ? ['The recordings differ in length, so go by the shares, or cut both with --to.']
        : []),
    ];
    const lines = [
      ...[...sides, `${subjectOf(method)}: ${overall}`].flatMap((line) => paragraph(line, width)),
      '',
      ...functionTable(['change', 'old', 'new', 'share'], rows, width),
      ...notes.flatMap((note) => paragraph(note, width, '  ')),
    ];
    return `${lines.join('\n')}\n`;
  }
}
