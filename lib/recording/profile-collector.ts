import { ProfileBuilder } from '../profile/builder.js';
import type { ProfileMethod, RecordedProfile } from '../profile/model.js';
import type { Entry } from './entries.js';
import type { ReportSelection } from './select.js';

/** Gathers the chosen samples of a recording. */
export class ProfileCollector {
  readonly #method: ProfileMethod;
  readonly #selection: ReportSelection;
  readonly #builder = new ProfileBuilder();
  readonly #warnings = new Set<string>();
  #fromSeconds = Infinity;
  #toSeconds = -Infinity;
  #lost = 0;

  constructor(method: ProfileMethod, selection: ReportSelection) {
    this.#method = method;
    this.#selection = selection;
  }

  get warnings(): string[] {
    return [...this.#warnings];
  }

  add(entry: Entry): void {
    if (entry.type === 'profileWarning') this.#warnings.add(entry.message);
    if (entry.type !== 'stacks') return;
    const { fromSeconds, toSeconds } = this.#selection;
    this.#builder.add(entry, (seconds) => seconds >= fromSeconds && seconds <= toSeconds);
    this.#fromSeconds = Math.min(this.#fromSeconds, Math.max(entry.fromSeconds, fromSeconds));
    this.#toSeconds = Math.max(this.#toSeconds, Math.min(entry.toSeconds, toSeconds));
    this.#lost += entry.lost;
  }

  build(): RecordedProfile {
    const [fromSeconds, toSeconds] =
      this.#fromSeconds <= this.#toSeconds ? [this.#fromSeconds, this.#toSeconds] : [0, 0];
    return { ...this.#builder.build(), method: this.#method, fromSeconds, toSeconds, lost: this.#lost };
  }
}
