import { deflateSync } from 'node:zlib';
import type { Entry, EntrySink, Header } from '../recording/entries.js';
import { type Series, seriesOf } from '../recording/series.js';
import type { Summary } from '../recording/summary.js';
import { Tracker } from '../recording/tracker.js';
import { renderPage } from './page.js';
import { formatSpan } from './quantity.js';
import { END, HIGH, LOW, MEAN, type RecordingData, START, STRIDE } from './recording-data.js';
import { type Segments, Timelines } from './timelines.js';
import { caveatsOf, factsOf, labelOf, resolutionNotes, titleOf } from './wording.js';

function pack(lists: readonly Segments[], count: number): string {
  const packed = new Float64Array(count * STRIDE);
  let index = 0;
  let micros = 0;
  for (const { cells } of lists) {
    for (let at = 0; at < cells.length; at += STRIDE, index++) {
      for (const field of [START, END]) {
        const next = Math.round((cells[at + field] as number) * 1e6);
        packed[field * count + index] = next - micros;
        micros = next;
      }
      for (const field of [LOW, HIGH, MEAN])
        packed[field * count + index] = Math.fround(cells[at + field] as number);
    }
  }
  return deflateSync(packed, { level: 3 }).toString('base64');
}

/** Gathers a recording's timelines, in bounded memory, for one offline page. */
export class RecordingPage implements EntrySink {
  readonly #series: readonly Series[];
  readonly #intervalSeconds: number;
  readonly #timelines: Timelines;
  readonly #tracker: Tracker;

  constructor(header: Header) {
    this.#series = seriesOf(header);
    this.#intervalSeconds = Math.min(...header.columns.map(({ intervalSeconds }) => intervalSeconds));
    this.#timelines = new Timelines(this.#intervalSeconds);
    this.#tracker = new Tracker(this.#series, (id, { name }) => this.#timelines.open(id, name));
  }

  add(entry: Entry): void {
    this.#tracker.add(entry);
  }

  finish(): void {
    this.#tracker.finish();
  }

  render(summary: Summary): string {
    const { all, widthSeconds } = this.#timelines;
    const timelines = new Map(all.map((timeline) => [`${timeline.targetId} ${timeline.series}`, timeline]));
    const lists: Segments[] = [];
    let count = 0;
    const place = (segments: Segments) => {
      lists.push(segments);
      count += segments.count;
      return [count - segments.count, count] as const;
    };
    const targets = summary.targets.map((target) => ({
      label: labelOf(target),
      caveats: caveatsOf(target),
      lines: this.#series.map(({ name }) => {
        const [figures, timeline] = [target.series[name], timelines.get(`${target.id} ${name}`)];
        return figures && timeline
          ? { ...figures, read: place(timeline.read), bridged: place(timeline.bridged) }
          : null;
      }),
    }));
    const thinned = `This page holds the lowest, mean and highest value of each ${formatSpan(widthSeconds)}. For every reading, make one of a shorter range with --from and --to.`;
    const data: RecordingData = {
      title: titleOf(summary),
      facts: factsOf(summary),
      warnings: summary.warnings,
      notes: [...resolutionNotes(summary), ...(widthSeconds > 0 ? [thinned] : [])],
      startedAt: summary.startedAt,
      fromSeconds: summary.fromSeconds ?? 0,
      toSeconds: summary.toSeconds ?? 0,
      detailSeconds: widthSeconds || this.#intervalSeconds,
      series: this.#series.map(({ name, unit }) => ({ name, unit })),
      targets,
      segments: pack(lists, count),
    };
    return renderPage({ name: 'recording', title: `${data.title} - isometer`, data });
  }
}
