// What recording-page.ts hands to the browser.
import type { Spike } from '../profile/spike.js';
import type { OverlayData } from './overlay-data.js';
import type { ProcessData } from './process-columns.js';
import type { ProfileData } from './profile-columns.js';
import type { WallClock } from './quantity.js';

/** A segment is these five numbers. Times are in seconds. */
export const [START, END, LOW, HIGH, MEAN, STRIDE] = [0, 1, 2, 3, 4, 5];

export interface LineData {
  readonly mean: number;
  readonly p99: number;
  readonly peak: number;
  readonly peakAtSeconds: number;
  /** Only for a rate: how much its counter grew. */
  readonly total?: number;
  /** The peak of a whole run, where its result has a higher one than any reading. */
  readonly knownPeak?: number;
  /** The first segment, and the one after the last. */
  readonly read: readonly [number, number];
  readonly bridged: readonly [number, number];
}

export interface TargetData {
  readonly label: string;
  readonly caveats: readonly string[];
  /** In the order of its group's `series`. */
  readonly lines: readonly (LineData | null)[];
  readonly children: readonly GroupData[];
}

export interface SeriesData {
  /** As in `--json`. Writes have one series for each thing that they count, under one name. */
  readonly name: string;
  readonly title: string;
  /** For `formatQuantity`. */
  readonly unit: string;
  /** The same in words. */
  readonly shownUnit: string;
}

/** How a run ended. */
export interface OutcomeData {
  readonly verdict: string;
  readonly isSuccess: boolean;
  readonly message?: string;
  readonly totals: readonly (readonly [label: string, value: string])[];
  /** False if the page has only a range of the run. */
  readonly isAllShown: boolean;
}

/** Targets that share charts: those that are nobody's child, or one parent's children of one kind. */
export interface GroupData {
  readonly title: string;
  readonly series: readonly SeriesData[];
  /** The busiest first. */
  readonly targets: readonly TargetData[];
}

export interface RecordingData extends GroupData, WallClock {
  readonly outcome?: OutcomeData;
  readonly facts: readonly string[];
  readonly warnings: readonly string[];
  readonly notes: readonly string[];
  readonly fromSeconds: number;
  readonly toSeconds: number;
  /** The width of the finest detail. */
  readonly detailSeconds: number;
  /**
   * Deflated, in base 64: all the starts, then all the ends, and so on, as doubles. So that they compress, times
   * are whole microseconds since the time before, and values have a float's precision.
   */
  readonly segments: string;
  readonly processes?: ProcessData;
  readonly profile?: ProfileData;
  readonly spikes: readonly Spike[];
  readonly overlays: readonly OverlayData[];
}
