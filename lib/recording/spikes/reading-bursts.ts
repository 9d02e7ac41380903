// The bursts in a recording's readings: which series are searched, and what is worth listing in each.

import { formatBytes, formatCount } from '../../metrics/format.js';
import type { ProcessSpan } from '../../metrics/process-table.js';
import { stalenessOf } from '../../metrics/rates.js';
import { lengthOf } from '../../processes/spans.js';
import type { Entry, Header, RecordedColumn, RecordedTarget } from '../entries.js';
import { CPU_COLUMNS, type Series } from '../series.js';
import type { SpanSink } from '../span-sink.js';
import { Tracker } from '../tracks.js';
import { formatShare, largestOf } from './finding.js';
import type { SampleKind } from './sample-spikes.js';
import { type Floors, type SeriesBurst, SeriesScan } from './series-scan.js';
import { LEAST_CPU_SECONDS } from './thread-scans.js';

const MIB = 2 ** 20;
/** Shorter bins would hold a few scheduler ticks each. */
const SHORTEST_BIN_SECONDS = 0.02;
/** The longest tick of any kernel, for a recording that does not give its own. */
const LONGEST_TICK_SECONDS = 0.01;
const MOST_BURSTS = 1000;

export interface Measure {
  readonly name: 'cpu' | 'system' | 'user' | 'memory' | 'other';
  readonly floors: Floors;
  readonly describe: (burst: SeriesBurst) => string;
  /** Which samples, and which figure of the process table, can say whose burst it is. */
  readonly samples?: SampleKind;
  readonly figure?: keyof Pick<ProcessSpan, 'cpuSeconds' | 'readBytes' | 'writeBytes' | 'rssBytes'>;
}

export interface ReadingBurst extends SeriesBurst {
  readonly measure: Measure;
  readonly target: RecordedTarget;
  /** Each of its ends can be off by this much. */
  readonly binSeconds: number;
  /** Other threads whose bursts were in step with this one's, and are counted in it. */
  readonly helpers?: number;
}

const rose =
  (label: string, format: (rate: number) => string) =>
  ({ usualRate, rate }: SeriesBurst) =>
    `${label} rose from ${format(usualRate)} to ${format(rate)}`;
const grew = (label: string) => (burst: SeriesBurst) =>
  `${label} grew by ${formatBytes(burst.rate * lengthOf(burst))}`;
const bytesPerSecond = (rate: number) => `${formatBytes(rate)}/s`;
const perSecond = (rate: number) => `${formatCount(rate)}/s`;

const CPU = { rate: 0.08, growth: 0.4, amount: LEAST_CPU_SECONDS, step: 0 };
const IO = { rate: MIB, growth: 2, amount: 4 * MIB, step: 4096 };
const MEMORY: Measure = {
  name: 'memory',
  floors: { rate: 4 * MIB, growth: 2, amount: 16 * MIB, step: 4096 },
  describe: grew('memory'),
  samples: 'fault',
  figure: 'rssBytes',
};

/** By series. `user` is searched for falls, which only say whether system time took its place. */
const MEASURES = new Map<string, Measure>([
  [
    'cpu',
    { name: 'cpu', floors: CPU, describe: rose('CPU', formatShare), samples: 'any', figure: 'cpuSeconds' },
  ],
  [
    'cpu.systemSeconds',
    {
      name: 'system',
      floors: { ...CPU, rate: 0.04 },
      describe: rose('system time', formatShare),
      samples: 'kernel',
    },
  ],
  [
    'cpu.userSeconds',
    { name: 'user', floors: { ...CPU, growth: 0.2 }, describe: () => 'user time gave way' },
  ],
  // After a fork, the pages that two processes share count twice.
  ['memory.rssBytes', { ...MEMORY, describe: grew('summed RSS') }],
  ['memory.anonBytes', MEMORY],
  [
    'faults.minor',
    {
      name: 'other',
      floors: { rate: 1000, growth: 2, amount: 4096, step: 1 },
      describe: rose('page faults', perSecond),
      samples: 'fault',
    },
  ],
  [
    'faults.major',
    {
      name: 'other',
      floors: { rate: 20, growth: 2, amount: 32, step: 1 },
      describe: rose('major page faults', perSecond),
    },
  ],
  [
    'io.readBytes',
    { name: 'other', floors: IO, describe: rose('reads', bytesPerSecond), figure: 'readBytes' },
  ],
  [
    'io.writeBytes',
    { name: 'other', floors: IO, describe: rose('writes', bytesPerSecond), figure: 'writeBytes' },
  ],
]);
/** It includes the page cache, so it is searched only where there is nothing better. */
const CHARGED_MEMORY = 'memory.currentBytes';

function searchedColumns(columns: readonly RecordedColumn[]): RecordedColumn[] {
  const memory = ['memory.rssBytes', 'memory.anonBytes'];
  const hasOwnMemory = columns.some(({ name }) => memory.includes(name));
  return columns.filter(({ name }) => MEASURES.has(name) || (name === CHARGED_MEMORY && !hasOwnMemory));
}

export class ReadingBursts {
  readonly #tickSeconds: number;
  readonly #tracker: Tracker;
  /** Those that have not ended. */
  readonly #targets = new Map<number, RecordedTarget>();
  #bursts: ReadingBurst[] = [];

  constructor(header: Header) {
    this.#tickSeconds = header.tickSeconds ?? LONGEST_TICK_SECONDS;
    const children = header.children
      ?.filter(({ kind }) => kind === 'thread')
      .map(({ kind, columns }) => ({
        kind,
        columns: columns.filter(({ name }) => CPU_COLUMNS.includes(name)),
      }));
    const searched = { ...header, columns: searchedColumns(header.columns), children };
    this.#tracker = new Tracker(searched, (id, series) => this.#open(id, series));
  }

  add(entry: Entry): void {
    if (entry.type === 'target') this.#targets.set(entry.id, entry);
    this.#tracker.add(entry);
    if (entry.type === 'ended') this.#targets.delete(entry.id);
  }

  finish(): ReadingBurst[] {
    this.#tracker.finish();
    return largestOf(this.#bursts, MOST_BURSTS);
  }

  /** CPU time is read up to a tick late, and the kernel divides it into user and system time by ticks. */
  #floorsOf({ name, floors }: Measure, kind: string): Floors {
    if (name === 'memory' || name === 'other') return floors;
    const { lagSeconds, stepSeconds } = stalenessOf('cpu.', kind, this.#tickSeconds);
    const step = Math.max(name === 'cpu' ? 0 : lagSeconds, stepSeconds);
    return { ...floors, amount: Math.max(floors.amount, 3 * lagSeconds), step };
  }

  #open(id: number, series: Series): SpanSink {
    const measure = MEASURES.get(series.name) ?? MEMORY;
    const binSeconds = Math.max(series.intervalSeconds, SHORTEST_BIN_SECONDS);
    const scan = new SeriesScan(this.#floorsOf(measure, this.#targets.get(id)?.kind ?? ''), binSeconds);
    const finish = () => {
      const target = this.#targets.get(id) as RecordedTarget;
      for (const burst of scan.finish()) this.#bursts.push({ ...burst, measure, target, binSeconds });
      if (this.#bursts.length > 2 * MOST_BURSTS) this.#bursts = largestOf(this.#bursts, MOST_BURSTS);
    };
    if (series.isRate) {
      const sign = measure.name === 'user' ? -1 : 1;
      const span = (start: number, end: number, rate: number) => scan.add(start, end, sign * rate);
      return { span, gap: span, finish };
    }
    let [lastSeconds, lastLevel] = [Number.NaN, Number.NaN];
    const span = (seconds: number, _: number, level: number) => {
      scan.add(lastSeconds, seconds, (level - lastLevel) / (seconds - lastSeconds));
      lastSeconds = seconds;
      lastLevel = level;
    };
    return { span, gap: () => {}, finish };
  }
}
