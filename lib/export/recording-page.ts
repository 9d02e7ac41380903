import { deflateSync } from 'node:zlib';
import type { Overlay } from '../profile/overlay.js';
import type { Spike } from '../profile/spike.js';
import type { Header } from '../recording/entries.js';
import { type Series, seriesOf } from '../recording/series.js';
import type { SpanSink } from '../recording/span-sink.js';
import { childrenByParent, type Summary, type TargetSummary } from '../recording/summary.js';
import { totalsOf, verdictOf } from './outcome.js';
import { packOverlay } from './overlay-data.js';
import { renderPage } from './page.js';
import { packProcesses, rangeWithProcesses } from './process-data.js';
import { packProfile, rangeWithSamples } from './profile-data.js';
import { formatQuantity, formatSpan, localClock } from './quantity.js';
import {
  END,
  type GroupData,
  HIGH,
  LOW,
  MEAN,
  type OutcomeData,
  type RecordingData,
  type SeriesData,
  START,
  STRIDE,
} from './recording-data.js';
import { shownUnitOf, titleOfSeries } from './series-titles.js';
import { type Segments, Timelines } from './timelines.js';
import { caveatsOf, countedChildren, factsOf, labelOf, notesOf, parentsOf, titleOf } from './wording.js';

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

/** One for each series that any target has. Writes get one for each thing that they count. */
function chartsOf(all: readonly Series[], targets: readonly TargetSummary[]): SeriesData[] {
  return all.flatMap((one) => {
    const { name, unit } = one;
    const titles = targets.flatMap(({ series }) => (series[name] ? titleOfSeries(name, series[name]) : []));
    return [...new Set(titles)].map((title) => ({ name, title, unit, shownUnit: shownUnitOf(one) }));
  });
}

/** A run's result has peaks that the kernel kept, which its readings can miss. */
function knownPeakOf({ outcome }: Summary, name: string, highestReading: number): number | undefined {
  const known =
    { 'memory.currentBytes': outcome?.peakBytes, 'memory.rssBytes': outcome?.peakRssBytes }[name] ?? 0;
  const readsAlike = () => formatQuantity(known, 'bytes') === formatQuantity(highestReading, 'bytes');
  return known > Math.max(highestReading, 0) && !readsAlike() ? known : undefined;
}

function outcomeOf({ outcome, fromSeconds = 0, toSeconds = 0 }: Summary): OutcomeData | undefined {
  if (!outcome) return undefined;
  const { exitCode, limitation, message, wallSeconds = Infinity } = outcome;
  return {
    verdict: `${verdictOf(outcome)}${limitation ? ` (limit reached: ${limitation})` : ''}`,
    isSuccess: exitCode === 0 && !limitation,
    message,
    totals: totalsOf(outcome),
    // The first reading of a run comes before its start, and the last after its end.
    isAllShown: toSeconds - fromSeconds >= 0.99 * wallSeconds,
  };
}

export interface PageExtras {
  readonly spikes?: readonly Spike[];
  readonly overlays?: readonly Overlay[];
}

/** Gathers a recording's timelines, in bounded memory, for one offline page. */
export class RecordingPage {
  readonly #intervalSeconds: number;
  readonly #timelines: Timelines;

  constructor(header: Header) {
    this.#intervalSeconds = Math.min(
      ...[header, ...(header.children ?? [])]
        .flatMap(({ columns }) => columns)
        .map(({ intervalSeconds }) => intervalSeconds),
    );
    this.#timelines = new Timelines(this.#intervalSeconds);
  }

  /** Give it to the `Summarizer` whose summary `render` gets. */
  readonly open = (targetId: number, { name }: Series): SpanSink => this.#timelines.open(targetId, name);

  render(summary: Summary, { spikes = [], overlays = [] }: PageExtras = {}): string {
    const { all, widthSeconds } = this.#timelines;
    const timelines = new Map(all.map((timeline) => [`${timeline.targetId} ${timeline.series}`, timeline]));
    const lists: Segments[] = [];
    let count = 0;
    const place = (segments: Segments) => {
      lists.push(segments);
      count += segments.count;
      return [count - segments.count, count] as const;
    };
    const children = childrenByParent(summary.targets);
    const groupOf = (title: string, targets: readonly TargetSummary[], childKind?: string): GroupData => {
      const charts = chartsOf(seriesOf(summary, childKind), targets);
      return {
        title,
        series: charts,
        targets: targets.map((target) => ({
          label: labelOf(target),
          caveats: caveatsOf(target, childKind ? undefined : summary),
          lines: charts.map(({ name, title }) => {
            const [figures, timeline] = [target.series[name], timelines.get(`${target.id} ${name}`)];
            if (!figures || !timeline || titleOfSeries(name, figures) !== title) return null;
            const knownPeak = childKind ? undefined : knownPeakOf(summary, name, figures.peak);
            return { ...figures, knownPeak, read: place(timeline.read), bridged: place(timeline.bridged) };
          }),
          children: [...(children.get(target.id) ?? [])].map(([kind, siblings]) =>
            groupOf(`${countedChildren(siblings.length, kind)} of ${labelOf(target)}`, siblings, kind),
          ),
        })),
      };
    };
    const thinned = `This page holds the lowest, mean and highest value of each ${formatSpan(widthSeconds)}, so the figures of a zoomed view are rough (≈) and have no p99. For every reading, make one of a shorter range with --from and --to.`;
    const data: RecordingData = {
      ...groupOf(titleOf(summary), parentsOf(summary)),
      facts: factsOf(summary),
      outcome: outcomeOf(summary),
      warnings: summary.warnings.filter((text) => text !== summary.outcome?.message),
      notes: [...notesOf(summary), ...(widthSeconds > 0 ? [thinned] : [])],
      ...localClock(summary.startedAt, summary.fromSeconds ?? 0),
      ...rangeWithSamples(rangeWithProcesses(summary), summary.stacks),
      detailSeconds: widthSeconds || this.#intervalSeconds,
      segments: pack(lists, count),
      processes: summary.processes && packProcesses(summary.processes),
      profile: summary.stacks && packProfile(summary.stacks),
      spikes,
      overlays: overlays.map(packOverlay),
    };
    return renderPage({
      name: data.profile ? 'profile' : 'recording',
      title: `${data.title} - isometer`,
      data,
    });
  }
}
