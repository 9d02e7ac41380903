import { formatClock, formatOffset, formatQuantity } from '../../export/quantity.js';
import type { LineData, RecordingData, SeriesData } from '../../export/recording-data.js';
import { element } from '../dom.js';
import type { FiguresInView } from './figures.js';
import { nameCell, titleCell } from './legend.js';

export interface FigureRow {
  readonly label: string;
  readonly color: string;
  /** It stands for all the targets that have no row, and has only a peak. */
  readonly isRest: boolean;
  readonly figures: FiguresInView | undefined;
  readonly knownPeak: LineData['knownPeak'];
  readonly showPeak: () => void;
}

/** The title of a chart, and the figures of each of its lines. */
export class FigureTable {
  readonly node = element('div', { className: 'figures' });
  readonly #data: RecordingData;
  readonly #unit: string;
  readonly #head: HTMLElement;
  readonly #cursorTime = element('th', { className: 'readout' });
  #readouts: HTMLElement[] = [];

  constructor(data: RecordingData, { name, title, unit, shownUnit }: SeriesData) {
    const headings = ['mean', 'p99', 'peak', 'when'].map((text) => element('th', {}, text));
    this.#data = data;
    this.#unit = unit;
    this.#head = element('tr', {}, titleCell(title, shownUnit, name), this.#cursorTime, ...headings);
  }

  draw(rows: readonly FigureRow[], isWholeRun: boolean): void {
    this.#readouts = rows.map(() => element('td', { className: 'readout' }));
    const lines = rows.map((row, index) =>
      element(
        'tr',
        {},
        nameCell(row.label, row.color),
        this.#readouts[index] ?? '',
        ...this.#cells(row, isWholeRun).map((content) => element('td', {}, content)),
      ),
    );
    const notes = rows.flatMap((row) => this.#peakNote(row, isWholeRun) ?? []);
    this.node.replaceChildren(element('table', {}, this.#head, ...lines), ...notes);
  }

  /** `values` has one for each row. Without a cursor, all are empty. */
  readOut(time: string, values: readonly string[]): void {
    this.#cursorTime.textContent = time;
    for (const [index, cell] of this.#readouts.entries()) cell.textContent = values[index] ?? '';
  }

  #cells({ figures, isRest, knownPeak, showPeak }: FigureRow, isWholeRun: boolean): (Node | string)[] {
    if (!figures) return ['no reading', '', '', ''];
    const { mean, p99, peak, isRough } = figures;
    const format = (value: number) => `${isRough ? '≈' : ''}${formatQuantity(value, this.#unit)}`;
    const levels = isRest ? ['', ''] : [format(mean), isRough ? '–' : format(p99)];
    if (knownPeak !== undefined && isWholeRun) return [...levels, format(knownPeak), 'unknown'];
    return [...levels, format(peak), peak === 0 ? '' : this.#when(figures, showPeak)];
  }

  #peakNote({ figures, knownPeak, showPeak }: FigureRow, isWholeRun: boolean): HTMLElement | undefined {
    if (knownPeak === undefined) return undefined;
    const format = (value: number) => formatQuantity(value, this.#unit);
    const words =
      figures && isWholeRun
        ? [
            `The peak fell between readings. The highest reading is ${format(figures.peak)}, at `,
            this.#when(figures, showPeak),
            '.',
          ]
        : [
            `These are the readings in view. The peak of the whole run, ${format(knownPeak)}, fell between two.`,
          ];
    return element('p', { className: 'muted' }, ...words);
  }

  #when({ peakAtSeconds, isRough }: FiguresInView, onclick: () => void): HTMLElement {
    const title = `Zoom to ${formatClock(this.#data, peakAtSeconds)}`;
    return element(
      'button',
      { className: 'link', title, onclick },
      isRough ? '≈' : '',
      formatOffset(peakAtSeconds),
    );
  }
}
