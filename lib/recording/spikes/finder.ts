import type { Spike } from '../../profile/spike.js';
import type { Entry, Header } from '../entries.js';
import type { Summary } from '../summary.js';

/** Finds the bursts in a recording. Give it the entries that the `Summarizer` gets. */
export class SpikeFinder {
  readonly header: Header;

  constructor(header: Header) {
    this.header = header;
  }

  add(_entry: Entry): void {}

  /** After the last entry. They are in order of time. */
  find(_summary: Summary): Spike[] {
    return [];
  }
}
