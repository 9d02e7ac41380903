// Draws the lanes that are in view. The work for a lane grows with its pixels, and with its bars only by a comparison.
import { printable } from '../../common/text.js';
import type { ViewRange } from '../recording/segments.js';
import type { Bar } from './bars.js';
import { firstWhere } from './bisect.js';
import type { BarLabels } from './labels.js';

export const LANE_PIXELS = 20;
const BAR_PIXELS = 18;
/** A narrower bar is a tick, with no shape of its own. */
const LEAST_SHAPED_PIXELS = 3;
const LEAST_LABELLED_PIXELS = 28;
const LABEL_INSET = 4;
const OPACITY = { waiting: 0.2, busy: 0.42, tick: 0.4, unmatched: 0.25 };
const LABEL_LETTERS = [96, 64, 48];
const LETTER_PIXELS = 7;
/** Making labels can take long, so those beyond this much time are left to the next frame. */
const MOST_LABELLING_MS = 6;
const FONT = '12px system-ui, sans-serif';

export interface Scene {
  readonly range: ViewRange;
  /** Where the range begins and how wide it is, in CSS pixels. Left of it are the names of the lanes. */
  readonly left: number;
  readonly width: number;
  readonly height: number;
  readonly lanes: readonly (readonly Bar[])[];
  readonly labels: BarLabels;
  /** The top of a bar's lane, which can be outside the canvas. It is undefined if that lane is not shown. */
  readonly topOf: (bar: Bar) => number | undefined;
  /** By the index of each bar, while there is a search. */
  readonly matches: Uint8Array | undefined;
  readonly hovered: Bar | undefined;
  readonly selected: Bar | undefined;
}

/** The first bar of a lane that is in `range`, and the one after the last. */
export const withinRange = (lane: readonly Bar[], [from, to]: ViewRange) =>
  [firstWhere(lane, (bar) => bar.to >= from), firstWhere(lane, (bar) => bar.from > to)] as const;

export class Painter {
  readonly #pen: CanvasRenderingContext2D;
  readonly #scene: Scene;
  readonly #pixelsPerSecond: number;
  readonly #theme: Record<'text' | 'muted' | 'failed' | 'match', string>;
  #labellingMs = 0;
  #lacksLabels = false;

  constructor(pen: CanvasRenderingContext2D, scene: Scene) {
    const style = getComputedStyle(pen.canvas);
    const color = (name: string) => style.getPropertyValue(`--${name}`);
    this.#pen = pen;
    this.#scene = scene;
    this.#pixelsPerSecond = scene.width / (scene.range[1] - scene.range[0]);
    this.#theme = {
      text: color('text'),
      muted: color('muted'),
      failed: color('failed'),
      match: color('match'),
    };
  }

  /** Returns false if some labels are still to come. */
  paint(): boolean {
    const { left, width, height, lanes, hovered, selected } = this.#scene;
    const pen = this.#pen;
    pen.clearRect(0, 0, left + width, height);
    pen.font = FONT;
    pen.textBaseline = 'middle';
    pen.save();
    pen.translate(left, 0);
    for (const lane of lanes) this.#lane(lane);
    if (hovered) this.#mark(hovered, 1);
    if (selected) this.#mark(selected, 2);
    pen.restore();
    return !this.#lacksLabels;
  }

  #xOf(seconds: number): number {
    const { range, width } = this.#scene;
    return Math.round(Math.min(Math.max((seconds - range[0]) * this.#pixelsPerSecond, 0), width));
  }

  #fill(color: string, opacity: number, x: number, y: number, width: number, height: number): void {
    this.#pen.fillStyle = color;
    this.#pen.globalAlpha = opacity;
    this.#pen.fillRect(x, y, width, height);
  }

  #lane(lane: readonly Bar[]): void {
    const { range, matches, topOf, width } = this.#scene;
    const top = topOf(lane[0] as Bar) as number;
    const rankOf = (bar: Bar) => 2 * (matches?.[bar.index] ?? 0) + Number(bar.hasFailed);
    const pixelsByProgram = new Map<string, number>();
    const count = ({ row: { name } }: Bar, pixels: number) =>
      pixelsByProgram.set(name, (pixelsByProgram.get(name) ?? 0) + pixels);
    // Of the bars that share a pixel, a match or a failure is the one that is drawn.
    let tick: Bar | undefined;
    let tickX = 0;
    const drawTick = () => {
      if (!tick) return;
      const pixels = Math.max(this.#xOf(tick.to) - tickX, 1);
      count(tick, pixels);
      this.#tick(tick, tickX, top, pixels);
    };
    const [first, after] = withinRange(lane, range);
    for (let at = first; at < after; at++) {
      const bar = lane[at] as Bar;
      const x = Math.min(this.#xOf(bar.from), width - 1);
      const pixels = this.#xOf(bar.to) - x;
      if (pixels >= LEAST_SHAPED_PIXELS) {
        count(bar, pixels);
        this.#bar(bar, x, top, bar.to < range[1] ? pixels - 1 : pixels);
      } else if (x !== tickX || !tick) {
        drawTick();
        [tick, tickX] = [bar, x];
      } else if (rankOf(bar) >= rankOf(tick)) tick = bar;
    }
    drawTick();
    const [program = ''] = [...pixelsByProgram].sort((a, b) => b[1] - a[1])[0] ?? [];
    this.#name(program, top);
  }

  /** The program that fills most of a lane. */
  #name(program: string, top: number): void {
    const pen = this.#pen;
    const text = this.#fit(printable(program), this.#scene.left - 2 * LABEL_INSET);
    pen.globalAlpha = 1;
    pen.fillStyle = this.#theme.muted;
    pen.fillText(text, -pen.measureText(text).width - 2 * LABEL_INSET, top + LANE_PIXELS / 2);
  }

  #strengthOf(bar: Bar): number {
    return this.#scene.matches?.[bar.index] === 0 ? OPACITY.unmatched : 1;
  }

  #tick(bar: Bar, x: number, top: number, pixels: number): void {
    const strength = this.#strengthOf(bar);
    const isMatch = this.#scene.matches?.[bar.index] === 1;
    if (bar.hasFailed || isMatch) {
      const color = bar.hasFailed ? this.#theme.failed : this.#theme.match;
      this.#fill(color, strength, x - 1, top, pixels + 1, BAR_PIXELS);
      return;
    }
    const share = Math.min((bar.row.cpuSeconds ?? 0) / (bar.to - bar.from) || 0, 1);
    this.#fill(bar.color, strength * OPACITY.tick * (1 + share), x, top, pixels, BAR_PIXELS);
  }

  #bar(bar: Bar, x: number, top: number, pixels: number): void {
    const { matches, topOf } = this.#scene;
    const strength = this.#strengthOf(bar);
    const color = bar.hasFailed ? this.#theme.failed : bar.color;
    this.#fill(color, strength * OPACITY.waiting, x, top, pixels, BAR_PIXELS);
    this.#cpu(bar, color, x, top, pixels);
    if (bar.hasFailed) this.#outline(color, strength, x, top, pixels, 2);
    if (matches?.[bar.index]) this.#outline(this.#theme.match, 1, x, top, pixels, bar.hasFailed ? 1 : 2);
    // A rule says that the bar above is not its parent.
    if (top > LANE_PIXELS && top - LANE_PIXELS !== (bar.parent && topOf(bar.parent)))
      this.#fill(this.#theme.muted, 0.7 * strength, x, top - 1, pixels + 1, 1);
    if (pixels < LEAST_LABELLED_PIXELS) return;
    const pen = this.#pen;
    pen.globalAlpha = strength === 1 ? 1 : 0.45;
    pen.fillStyle = this.#theme.text;
    const text = this.#label(bar, pixels - 2 * LABEL_INSET);
    pen.fillText(text, x + LABEL_INSET, top + LANE_PIXELS / 2);
  }

  /** Fills each column of a bar from the bottom, to the share of one core that it used then. */
  #cpu(bar: Bar, color: string, x: number, top: number, pixels: number): void {
    const [from, to] = this.#scene.range;
    const shares = new Float32Array(pixels + 1);
    const placeOf = (seconds: number) =>
      Math.min(Math.max((seconds - from) * this.#pixelsPerSecond - x, 0), pixels);
    const { spans } = bar;
    for (let at = firstWhere(spans, (span) => span.toSeconds > from); at < spans.length; at++) {
      const { fromSeconds, toSeconds, cpuSeconds } = spans[at] as (typeof spans)[number];
      if (fromSeconds > to) break;
      const began = Math.max(fromSeconds, bar.row.startSeconds);
      const ended = Math.min(toSeconds, bar.row.endSeconds ?? toSeconds);
      if (!(cpuSeconds > 0 && ended > began)) continue;
      const [start, end] = [placeOf(began), placeOf(ended)];
      for (let column = Math.floor(start); column < end; column++) {
        const overlap = Math.min(end, column + 1) - Math.max(start, column);
        shares[column] = (shares[column] as number) + (overlap * cpuSeconds) / (ended - began);
      }
    }
    const heightAt = (column: number) => Math.round(Math.min(shares[column] as number, 1) * BAR_PIXELS);
    const opacity = this.#strengthOf(bar) * OPACITY.busy;
    for (let start = 0, end = 1; start < pixels; start = end++) {
      const height = heightAt(start);
      while (end < pixels && heightAt(end) === height) end++;
      if (height > 0) this.#fill(color, opacity, x + start, top + BAR_PIXELS - height, end - start, height);
    }
  }

  /** Command lines are shortened to a few fixed lengths, so that a zoom seldom has to make one anew. */
  #label(bar: Bar, pixels: number): string {
    const { labels } = this.#scene;
    const letters = LABEL_LETTERS.find((count) => count * LETTER_PIXELS <= pixels);
    let texts = labels.knownChoices(bar, letters);
    if (!texts && this.#labellingMs > MOST_LABELLING_MS) {
      this.#lacksLabels = true;
      return '';
    }
    const began = performance.now();
    texts ??= labels.choices(bar, letters);
    this.#labellingMs += performance.now() - began;
    const fitting = texts.find((text) => this.#pen.measureText(text).width <= pixels);
    return fitting ?? this.#fit(texts.at(-1) as string, pixels);
  }

  #fit(text: string, pixels: number): string {
    const pen = this.#pen;
    if (pen.measureText(text).width <= pixels) return text;
    const letters = [...text];
    const cut = (length: number) => `${letters.slice(0, length).join('')}…`;
    const length =
      firstWhere([...letters.keys()], (length) => pen.measureText(cut(length)).width > pixels) - 1;
    return length > 2 ? cut(length) : '';
  }

  #outline(color: string, opacity: number, x: number, top: number, pixels: number, line: number): void {
    const pen = this.#pen;
    pen.globalAlpha = opacity;
    pen.strokeStyle = color;
    pen.lineWidth = line;
    pen.strokeRect(x + line / 2, top + line / 2, pixels - line, BAR_PIXELS - line);
  }

  /** Outlines a bar, and shows which its parent is. */
  #mark(bar: Bar, line: number): void {
    const { topOf, range } = this.#scene;
    const { text } = this.#theme;
    const outline = (one: Bar, opacity: number, thickness: number) => {
      const top = topOf(one);
      if (top === undefined || one.to < range[0] || one.from > range[1]) return undefined;
      const x = this.#xOf(one.from);
      this.#outline(text, opacity, x - 1, top, Math.max(this.#xOf(one.to) - x + 1, 4), thickness);
      return top;
    };
    const top = outline(bar, 1, line);
    const parentTop = bar.parent && outline(bar.parent, 0.45, 1);
    if (top !== undefined && parentTop !== undefined)
      this.#fill(text, 0.8, this.#xOf(bar.from) - 1, parentTop + BAR_PIXELS, 1, top - parentTop - BAR_PIXELS);
  }
}
