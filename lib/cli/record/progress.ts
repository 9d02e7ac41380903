import { isatty } from 'node:tty';
import { printable, quoteCommand } from '../../common/text.js';
import { formatSpan } from '../../export/quantity.js';
import { counted, describeCost, describeLosses } from '../../export/wording.js';
import { formatBytes } from '../../metrics/format.js';
import type { Cost } from '../../recording/entries.js';
import type { Recorder } from '../../recording/recorder.js';
import type { RecordingWriter } from '../../recording/writer.js';
import { writeError } from '../output.js';

/** Without wrapping, so that the next one overwrites all of it. */
const inPlace = (line: string) => `\r\x1b[?7l${line}\x1b[K\x1b[?7h`;

/** Says on standard error how a recording is going, and what it costs. A pipe gets only the first and last lines. */
export class Progress {
  readonly #recorder: Recorder;
  readonly #writer: RecordingWriter;
  readonly #isQuiet: boolean;
  readonly #isLive: boolean;
  /** Node's start-up is left out. */
  readonly #since = { cpu: process.cpuUsage(), ms: performance.now() };

  constructor(recorder: Recorder, writer: RecordingWriter, isQuiet: boolean) {
    this.#recorder = recorder;
    this.#writer = writer;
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

  begin(path: string): void {
    if (this.#isQuiet) return;
    writeError(
      `Recording ${counted(this.#recorder.targetCount, 'target')} to ${printable(path)}. Ctrl-C stops.\n`,
    );
  }

  update(): void {
    if (this.#isLive) writeError(inPlace(this.#status()));
  }

  clear(): void {
    if (this.#isLive) writeError(inPlace(''));
  }

  end(path: string): void {
    if (!this.#isQuiet)
      writeError(
        `Recorded ${this.#status()}.\nRead it with: ${quoteCommand(['isometer', 'report', path])}\n`,
      );
  }

  #status(): string {
    const { nowSeconds, readings, lost } = this.#recorder;
    const parts = [counted(readings, 'reading'), formatBytes(this.#writer.bytes), describeLosses(lost)];
    return `${formatSpan(nowSeconds)}: ${parts.join(', ')}; ${describeCost(this.cost)}`;
  }
}
