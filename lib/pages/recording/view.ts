import type { RecordingData, TargetData } from '../../export/recording-data.js';
import { COLORS } from '../chart.js';
import type { TimeRange } from './segments.js';

const FIRST_SHOWN = 5;
const SHORTEST_ZOOM_SECONDS = 0.001;

/** The range of time that all charts share. */
export class TimeView {
  readonly whole: TimeRange;
  range: TimeRange;
  onZoom = () => {};

  constructor({ fromSeconds, toSeconds }: RecordingData) {
    this.whole = [fromSeconds, Math.max(toSeconds, fromSeconds + SHORTEST_ZOOM_SECONDS)];
    this.range = this.whole;
  }

  zoom([from, to]: TimeRange): void {
    const [first, last] = this.whole;
    const seconds = Math.min(Math.max(to - from, SHORTEST_ZOOM_SECONDS), last - first);
    const start = Math.min(Math.max(from, first), last - seconds);
    this.range = [start, start + seconds];
    this.onZoom();
  }

  zoomBy(factor: number, aroundSeconds = (this.range[0] + this.range[1]) / 2): void {
    const [from, to] = this.range;
    this.zoom([
      aroundSeconds + (from - aroundSeconds) * factor,
      aroundSeconds + (to - aroundSeconds) * factor,
    ]);
  }

  panBy(share: number): void {
    const [from, to] = this.range;
    this.zoom([from + (to - from) * share, to + (to - from) * share]);
  }
}

/** The targets of one group that are drawn. At first they are the busiest. */
export class TargetChoice {
  /** With the colour of each. */
  readonly shown = new Map<TargetData, string>();
  onChoice = () => {};

  constructor(targets: readonly TargetData[]) {
    for (const target of targets.slice(0, FIRST_SHOWN)) this.toggle(target);
  }

  toggle(target: TargetData): void {
    if (!this.shown.delete(target)) {
      const taken = [...this.shown.values()];
      const color = COLORS.find((one) => !taken.includes(one)) ?? COLORS[taken.length % COLORS.length];
      this.shown.set(target, color as string);
    }
    this.onChoice();
  }
}
