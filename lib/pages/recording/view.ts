import type { RecordingData, TargetData } from '../../export/recording-data.js';
import { COLORS } from '../chart.js';
import type { Range } from './segments.js';

const FIRST_SHOWN = 5;
const SHORTEST_ZOOM_SECONDS = 0.001;

/** What all charts share: the range of time, and the targets that are drawn. */
export class View {
  readonly whole: Range;
  range: Range;
  /** With the colour of each. */
  readonly shown = new Map<TargetData, string>();
  onZoom = () => {};
  onChoice = () => {};

  constructor({ fromSeconds, toSeconds, targets }: RecordingData) {
    this.whole = [fromSeconds, Math.max(toSeconds, fromSeconds + SHORTEST_ZOOM_SECONDS)];
    this.range = this.whole;
    for (const target of targets.slice(0, FIRST_SHOWN)) this.toggle(target);
  }

  zoom([from, to]: Range): void {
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

  toggle(target: TargetData): void {
    if (!this.shown.delete(target)) {
      const taken = [...this.shown.values()];
      const color = COLORS.find((one) => !taken.includes(one)) ?? COLORS[taken.length % COLORS.length];
      this.shown.set(target, color as string);
    }
    this.onChoice();
  }
}
