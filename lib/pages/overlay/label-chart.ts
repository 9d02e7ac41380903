import { printable } from '../../common/text.js';
import type { OverlayData } from '../../export/overlay-points.js';
import { formatOffset } from '../../export/quantity.js';
import type { uPlot } from '../chart.js';
import { element } from '../dom.js';
import { announce } from '../recording/legend.js';
import type { TimeView } from '../recording/view.js';
import { Points } from './points.js';
import { shareOf, timePlot } from './time-plot.js';

const LANES = 3;
/** A text with more marks than this in view is written once, so that it does not hide the rare ones. */
const MOST_REPEATS = 30;
/** In pixels. overlay.css has the font, and the padding that `SPACE` allows for. */
const [LANE_HEIGHT, MARK_HEIGHT, AXES_HEIGHT, SPACE, WIDEST_TEXT] = [18, 10, 36, 12, 260];
const FONT = '12px system-ui, sans-serif';

/** A mark for each label, and the text of as many as there is room for, the rarest first. */
export class LabelChart {
  readonly #title: string;
  readonly #view: TimeView;
  readonly #color: string;
  readonly #points: Points;
  readonly #texts: readonly string[];
  readonly #flags = element('div', { className: 'overlay-flags' });
  readonly #readout = element('p', { className: 'overlay-readout' });

  constructor(
    parent: HTMLElement,
    title: string,
    { labels, texts }: OverlayData,
    color: string,
    view: TimeView,
  ) {
    this.#title = `Labels of ${title}`;
    this.#view = view;
    this.#color = color;
    this.#points = new Points(labels);
    this.#texts = texts.map(printable);
    const card = element(
      'section',
      { className: 'card panel', ariaLabel: this.#title },
      element('div', { className: 'overlay-head' }, element('h2', {}, this.#title), this.#readout),
    );
    parent.append(card);
    const plot = timePlot(card, view, {
      height: LANES * LANE_HEIGHT + MARK_HEIGHT + AXES_HEIGHT,
      paint: (plot) => {
        this.#paint(plot);
        this.#readOut(plot);
      },
    });
    this.#flags.style.setProperty('--mark', color);
    plot.over.prepend(this.#flags);
    view.onCursor(() => this.#readOut(plot));
  }

  #paint({ ctx, bbox }: uPlot): void {
    const { seconds, values: textIndexes } = this.#points;
    const width = bbox.width / devicePixelRatio;
    const [first, after] = this.#points.within(this.#view.range);
    const rarestAt = new Map<number, number>();
    for (let at = first; at < after; at++) {
      const x = Math.round(shareOf(seconds[at] as number, this.#view) * width);
      rarestAt.set(x, Math.min(rarestAt.get(x) ?? Infinity, textIndexes[at] as number));
    }
    ctx.save();
    ctx.translate(bbox.left, bbox.top + bbox.height);
    ctx.scale(devicePixelRatio, devicePixelRatio);
    ctx.fillStyle = this.#color;
    ctx.font = FONT;
    for (const x of rarestAt.keys()) ctx.fillRect(x - 1, -MARK_HEIGHT, 2, MARK_HEIGHT);

    const repeats = new Map<number, number>();
    for (const index of rarestAt.values()) repeats.set(index, (repeats.get(index) ?? 0) + 1);
    const written = new Set<number>();
    const lanes = Array.from({ length: LANES }, (): [number, number][] => []);
    const flags = [...rarestAt]
      .sort((a, b) => a[1] - b[1])
      .flatMap(([x, index]) => {
        if (written.has(index) && (repeats.get(index) as number) > MOST_REPEATS) return [];
        const text = this.#texts[index] as string;
        const length = Math.min(ctx.measureText(text).width + SPACE, WIDEST_TEXT, width / 2);
        const isLeftward = x + length > width;
        const [from, to] = isLeftward ? [x - length, x] : [x, x + length];
        const lane = lanes.findIndex((taken) => taken.every(([start, end]) => to < start || from > end));
        if (lane < 0) return [];
        lanes[lane]?.push([from, to]);
        written.add(index);
        const flag = element(
          'div',
          { className: isLeftward ? 'leftward' : '' },
          element('span', {}, element('bdi', {}, text)),
        );
        Object.assign(flag.style, {
          left: `${from}px`,
          width: `${length}px`,
          top: `${lane * LANE_HEIGHT}px`,
        });
        return flag;
      });
    ctx.restore();
    this.#flags.replaceChildren(...flags);
  }

  /** The whole text of the rarest label at the cursor. */
  #readOut({ over }: uPlot): void {
    const { seconds, values: textIndexes } = this.#points;
    const { cursorSeconds, range } = this.#view;
    const near = cursorSeconds === undefined ? [] : this.#points.near(cursorSeconds, range, over.clientWidth);
    const [at] = near.sort((a, b) => (textIndexes[a] as number) - (textIndexes[b] as number));
    const others = near.length > 1 ? ', among others' : '';
    const time = at === undefined ? '' : `at ${formatOffset(seconds[at] as number)}${others}: `;
    const text = this.#texts[textIndexes[at ?? -1] ?? -1] ?? '';
    this.#readout.replaceChildren(element('span', { className: 'muted' }, time), element('bdi', {}, text));
    announce(over, this.#title, shareOf(cursorSeconds ?? range[0], this.#view), [time + text]);
  }
}
