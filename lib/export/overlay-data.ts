// Packs a user's events for a page, and thins them where they would make it large.
import { formatCount } from '../metrics/format.js';
import type { Overlay } from '../profile/overlay.js';
import { figuresOf, type OverlayData, type PackedPoints } from './overlay-points.js';
import { formatSpan } from './quantity.js';

export type { OverlayData };

const MOST_POINTS = { ofSeries: 100_000, ofFile: 300_000 };
const MOST_LABELS = 10_000;

/** Times in order, and a value at each. */
interface Points {
  readonly seconds: readonly number[];
  readonly values: readonly number[];
}

/** Cuts the time into `slices` of one length, and gives the indexes that `pick` chooses of each one's extremes. */
function thin({ seconds, values }: Points, slices: number, pick: (low: number, high: number) => number[]) {
  const first = seconds[0] as number;
  const sliceSeconds = Math.max(((seconds.at(-1) as number) - first) / slices, 1e-6);
  const sliceOf = (at: number) =>
    Math.min(Math.floor(((seconds[at] as number) - first) / sliceSeconds), slices - 1);
  const kept: number[] = [];
  for (let start = 0, end = 0; start < seconds.length; start = end) {
    let [low, high] = [start, start];
    for (; end < seconds.length && sliceOf(end) === sliceOf(start); end++) {
      if ((values[end] as number) < (values[low] as number)) low = end;
      if ((values[end] as number) > (values[high] as number)) high = end;
    }
    kept.push(...new Set(pick(low, high).sort((a, b) => a - b)));
  }
  return { indexes: kept, slice: formatSpan(sliceSeconds) };
}

/** One digit more than the page shows. */
const rounded = (value: number) =>
  Math.abs(value) >= 1e6 ? Math.round(value) : Number(value.toPrecision(7));

function pack({ seconds, values }: Points): PackedPoints {
  const micros = seconds.map((time) => Math.round(time * 1e6));
  return { steps: micros.map((time, at) => time - (micros[at - 1] ?? 0)), values: values.map(rounded) };
}

function packLabels({ labels }: Overlay, notes: string[]): Pick<OverlayData, 'labels' | 'texts'> {
  const counts = new Map<string, number>();
  for (const { text } of labels) counts.set(text, (counts.get(text) ?? 0) + 1);
  const countOf = (text: string) => counts.get(text) as number;
  let kept = labels;
  if (labels.length > MOST_LABELS) {
    const all = {
      seconds: labels.map(({ seconds }) => seconds),
      values: labels.map(({ text }) => countOf(text)),
    };
    const { indexes, slice } = thin(all, MOST_LABELS, (rarest) => [rarest]);
    kept = indexes.map((at) => labels[at] as (typeof labels)[number]);
    notes.push(`Of ${formatCount(labels.length)} labels, this page holds the rarest of each ${slice}.`);
  }
  const texts = [...new Set(kept.map(({ text }) => text))].sort((a, b) => countOf(a) - countOf(b));
  const indexOf = new Map(texts.map((text, at) => [text, at]));
  const values = kept.map(({ text }) => indexOf.get(text) as number);
  return { texts, labels: pack({ seconds: kept.map(({ seconds }) => seconds), values }) };
}

export function packOverlay(overlay: Overlay): OverlayData {
  const thinnings: string[] = [];
  const total = overlay.series.reduce((sum, { values }) => sum + values.length, 0);
  const share = total > MOST_POINTS.ofFile ? MOST_POINTS.ofFile / overlay.series.length : Infinity;
  const most = Math.min(MOST_POINTS.ofSeries, share);
  const series = overlay.series.map((one) => {
    const { name, seconds, values } = one;
    if (values.length <= most) return { name, ...pack(one) };
    const { indexes, slice } = thin(one, Math.floor(most / 2), (low, high) => [low, high]);
    const only = (all: readonly number[]) => indexes.map((at) => all[at] as number);
    thinnings.push(
      `Of the ${formatCount(values.length)} values of ${name}, this page holds the lowest and the highest of each ${slice}.`,
    );
    return {
      name,
      ...pack({ seconds: only(seconds), values: only(values) }),
      thinnedFrom: figuresOf(seconds, values),
    };
  });
  const labels = packLabels(overlay, thinnings);
  if (thinnings.length > 0)
    thinnings.push('For every event, make a page of a shorter range with --from and --to.');
  return {
    title: overlay.title,
    notes: [...(overlay.notes ?? []), ...thinnings],
    series,
    ...labels,
  };
}
