import { isUserModeOnly } from '../metrics/format.js';
import type { PerfCount, Usage } from '../metrics/usage.js';
import type { EventFigures } from './workload.js';

/** cAdvisor gives clocks as the kernel counts them, in nanoseconds. */
const countOf = ({ value, unit }: PerfCount) => (unit === 'ms' ? Math.round(value * 1e6) : value);

/** Says why an event has no series, and whether kernel mode is left out of those that have one. */
export function eventAbsences({ method, unavailable = {} }: Usage): Record<string, string> {
  const absences = Object.entries(unavailable).filter(([path]) => /^perf\b/.test(path));
  if (isUserModeOnly(method))
    absences.push(['perf', 'events are counted in user mode only: see isometer doctor']);
  return Object.fromEntries(absences);
}

/** Turns a container's perf readings into totals that never fall, or rates where it is counted in windows. */
export class EventTotals {
  /** What was counted before a restart, which starts the kernel's counters again. */
  readonly #carried: ReadonlyMap<string, number>;
  #isContinuous: boolean | undefined;
  #figures: readonly EventFigures[];

  constructor(earlier: readonly EventFigures[]) {
    this.#carried = new Map(earlier.map(({ event, total = 0 }) => [event, total]));
    this.#figures = earlier;
  }

  /** Finds out whether events are counted continuously: if so, a second reading covers more time than the first. */
  async learnMode({ perfWindow: first }: Usage, readAgain: () => Promise<Usage>): Promise<void> {
    if (this.#isContinuous !== undefined || !first?.durationSeconds) return;
    const { perfWindow: second } = await readAgain();
    this.#isContinuous =
      second?.timestamp === first.timestamp && second.durationSeconds > first.durationSeconds;
  }

  figuresOf({ perf = {}, perfWindow }: Usage, isFinal = false): readonly EventFigures[] {
    if (this.#isContinuous === undefined || (isFinal && Object.keys(perf).length === 0)) return this.#figures;
    this.#figures = Object.entries(perf).map(([event, count]) => {
      const { coverage } = count;
      if (!this.#isContinuous)
        return { event, coverage, perSecond: countOf(count) / (perfWindow?.durationSeconds ?? 0) };
      // A multiplexed count is an estimate, which can be revised downwards.
      const floor = this.#figures.find((known) => known.event === event)?.total ?? 0;
      return { event, coverage, total: Math.max((this.#carried.get(event) ?? 0) + countOf(count), floor) };
    });
    return this.#figures;
  }
}
