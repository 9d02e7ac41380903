import type { RecordingData } from '../../export/recording-data.js';
import type { ViewRange } from './segments.js';

const SHORTEST_ZOOM_SECONDS = 0.001;
/** A wheel that has been still for this long has stopped. */
const WHEEL_REST_MS = 150;

type Listener = () => void;

function listen(listeners: Set<Listener>, listener: Listener): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** The range of time that all charts share, and the cursor within it. */
export class TimeView {
  readonly whole: ViewRange;
  /** It is `whole` itself while everything is in view. */
  range: ViewRange;
  /** Within `range`. It is undefined while there is no cursor. */
  cursorSeconds: number | undefined;
  #wheelTimer: ReturnType<typeof setTimeout> | undefined;
  readonly #detailSeconds: number;
  readonly #zoomListeners = new Set<Listener>();
  readonly #cursorListeners = new Set<Listener>();

  constructor({ fromSeconds, toSeconds, detailSeconds }: RecordingData) {
    this.whole = [fromSeconds, Math.max(toSeconds, fromSeconds + SHORTEST_ZOOM_SECONDS)];
    this.range = this.whole;
    this.#detailSeconds = detailSeconds;
  }

  /** While the wheel turns, a listener may draw roughly. It is called once more when that has stopped. */
  get isWheeling(): boolean {
    return this.#wheelTimer !== undefined;
  }

  /** Call it before each zoom that the wheel makes. */
  noteWheel(): void {
    clearTimeout(this.#wheelTimer);
    this.#wheelTimer = setTimeout(() => {
      this.#wheelTimer = undefined;
      for (const listener of this.#zoomListeners) listener();
    }, WHEEL_REST_MS);
  }

  /** Calls `listener` after each change of `range`, until the function that it returns is called. */
  onZoom(listener: Listener): () => void {
    return listen(this.#zoomListeners, listener);
  }

  /** The same for `cursorSeconds`. */
  onCursor(listener: Listener): () => void {
    return listen(this.#cursorListeners, listener);
  }

  /** Without a time, or with one that is out of view, it takes the cursor away. */
  moveCursor(seconds = Number.NaN): void {
    const next = seconds >= this.range[0] && seconds <= this.range[1] ? seconds : undefined;
    if (next === this.cursorSeconds) return;
    this.cursorSeconds = next;
    for (const listener of this.#cursorListeners) listener();
  }

  /** A step is a reading, or a pixel if that is longer. The view follows a cursor that leaves it. */
  stepCursor(steps: number, widthPixels: number): void {
    const [from, to] = this.range;
    const step = Math.max(Math.min(this.#detailSeconds, (to - from) / 4), (to - from) / widthPixels);
    // It starts half a step outside, so that it lands within readings and not between them.
    const start = this.cursorSeconds ?? (steps > 0 ? from - step / 2 : to + step / 2);
    const seconds = Math.min(Math.max(start + steps * step, this.whole[0]), this.whole[1]);
    if (seconds < from || seconds > to) this.zoom([seconds - (to - from) / 2, seconds + (to - from) / 2]);
    this.moveCursor(seconds);
  }

  zoom([from, to]: ViewRange): void {
    const [first, last] = this.whole;
    const seconds = Math.max(to - from, SHORTEST_ZOOM_SECONDS);
    const start = Math.min(Math.max(from, first), last - seconds);
    this.range = seconds < last - first ? [start, start + seconds] : this.whole;
    for (const listener of this.#zoomListeners) listener();
    this.moveCursor(this.cursorSeconds);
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
