import { isatty } from 'node:tty';
import { withDeadline } from '../../common/deadline.js';
import { ignore } from '../../common/promises.js';
import { printable, quoteCommand } from '../../common/text.js';
import { formatSpan } from '../../export/quantity.js';
import { describeCost, describeLosses } from '../../export/wording.js';
import { counted, formatBytes, formatCount } from '../../metrics/format.js';
import { OutputFile } from '../../native/output-file.js';
import type { Cost } from '../../recording/entries.js';
import type { ProfileRecorder } from '../../recording/profile-recorder.js';
import type { Recorder } from '../../recording/recorder.js';
import type { RecordingWriter } from '../../recording/writer.js';
import { discardsOf } from './discards.js';

const PATIENCE_MS = 1000;
/** Lines are left out while more than this waits for a standard error that nobody reads. */
const MOST_BACKLOG_BYTES = 2 ** 20;

/** Without wrapping, so that the next one overwrites all of it. */
const inPlace = (line: string) => `\r\x1b[?7l${line}\x1b[K\x1b[?7h`;

/** Says on standard error how a recording is going, and what it costs. A pipe gets only the first and last lines. */
export class RecordProgress {
  readonly #recorder: Recorder;
  readonly #writer: RecordingWriter;
  readonly #profile: ProfileRecorder | undefined;
  readonly #path: string;
  /** A terminal can be stopped, and a pipe full, which must not stop the recording. */
  readonly #stderr = new OutputFile(2);
  readonly #isQuiet: boolean;
  readonly #isLive: boolean;
  /** Node's start-up is left out. */
  readonly #since = { cpu: process.cpuUsage(), ms: performance.now() };
  #seconds: number | undefined;
  #hasWarned = false;
  #profileWarningsSaid = 0;

  constructor(
    recorder: Recorder,
    writer: RecordingWriter,
    path: string,
    isQuiet: boolean,
    profile?: ProfileRecorder,
  ) {
    this.#profile = profile;
    this.#recorder = recorder;
    this.#writer = writer;
    this.#path = path;
    this.#isQuiet = isQuiet;
    this.#isLive = !isQuiet && isatty(2) && process.env.TERM !== 'dumb';
  }

  get cost(): Cost {
    const { user, system } = process.cpuUsage(this.#since.cpu);
    return {
      wallSeconds: (performance.now() - this.#since.ms) / 1000,
      cpuSeconds: (user + system) / 1e6,
      peakRssBytes: process.resourceUsage().maxRSS * 1024,
    };
  }

  begin(): void {
    if (this.#isQuiet) return;
    const targets = counted(this.#recorder.targetCount, 'target');
    this.#stderr.append(`Recording ${targets} to ${printable(this.#path)}. Ctrl-C stops.\n`);
  }

  update(): void {
    this.#sayProfileWarnings();
    if (this.#writer.discarded > 0 && !this.#hasWarned) {
      this.#hasWarned = true;
      this.#say(`isometer: ${printable(this.#path)} is not keeping up, so readings are being discarded.`);
    }
    if (this.#isLive && this.#stderr.state.backlogBytes === 0) this.#stderr.append(inPlace(this.#status()));
  }

  tell(line: string): void {
    if (!this.#isQuiet) this.#say(line);
  }

  warn(message: string): void {
    this.#say(`isometer: ${printable(message)}.`);
  }

  /** The time that the output takes after this is not part of the recording. */
  stop(): void {
    this.#seconds = this.#recorder.nowSeconds;
  }

  /** Resolves once standard error has taken all that was said, or has had its chance. */
  async clear(): Promise<void> {
    if (this.#isLive) this.#stderr.append(inPlace(''));
    await withDeadline(this.#stderr.flushed(), PATIENCE_MS, 'standard error').catch(ignore);
  }

  end(lostRecords = 0): void {
    this.#sayProfileWarnings();
    if (this.#profile?.lost)
      this.#say(
        `isometer: stacks came faster than they could be taken (${counted(this.#profile.lost, 'record')} lost), so the profile is incomplete. Give a larger --profile-buffer or a lower --profile-rate.`,
      );
    if (lostRecords > 0)
      this.#say(
        `isometer: processes came faster than they could be taken (${counted(lostRecords, 'record')} lost), so some rows may be missing.`,
      );
    for (const line of discardsOf(this.#writer, this.#path)) this.#say(line);
    if (this.#isQuiet) return;
    this.#say(
      `Recorded ${this.#status()}.\nRead it with: ${quoteCommand(['isometer', 'report', this.#path])}`,
    );
  }

  #sayProfileWarnings(): void {
    const warnings = this.#profile?.warnings.slice(this.#profileWarningsSaid) ?? [];
    this.#profileWarningsSaid += warnings.length;
    for (const warning of warnings) this.warn(warning);
  }

  #samples(): string[] {
    if (!this.#profile) return [];
    const { discardedSamples } = this.#writer;
    const lost = this.#profile.lost + discardedSamples;
    const samples = counted(this.#profile.samples - discardedSamples, 'stack');
    return [lost > 0 ? `${samples} (${formatCount(lost)} lost)` : samples];
  }

  #say(line: string): void {
    if (this.#stderr.state.backlogBytes > MOST_BACKLOG_BYTES) return;
    this.#stderr.append(`${this.#isLive ? inPlace('') : ''}${line}\n`);
  }

  #status(): string {
    const { nowSeconds, readings, lost } = this.#recorder;
    const { bytes, discarded } = this.#writer;
    const losses = describeLosses({ ...lost, discarded: lost.discarded + discarded });
    const parts = [counted(readings - discarded, 'reading'), formatBytes(bytes), losses];
    return `${formatSpan(this.#seconds ?? nowSeconds)}: ${[parts.join(', '), ...this.#samples(), describeCost(this.cost)].join('; ')}`;
  }
}
