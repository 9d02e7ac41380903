import { formatOffset, formatSpan } from '../../export/quantity.js';
import { formatCount } from '../../metrics/format.js';
import { lengthOf } from '../../processes/spans.js';
import { fullNameOf, shortenName } from '../../profile/names.js';
import type { Spike } from '../../profile/spike.js';
import { element, shortened } from '../dom.js';
import { type ChosenTask, threadTitleOf } from './subject.js';
import type { TimeView } from './view.js';
import './spikes.css';

/** A chart that had more marks would be slow to zoom. The longest in view are drawn. */
const MOST_MARKS = 200;
/** The range in the address is rounded to this. */
const SAME_SECONDS = 2e-6;
const NAME_LETTERS = 60;

const functionOf = ({ function: frame }: Spike) =>
  frame ? shortened(shortenName(fullNameOf(frame).slice(0, 2000), NAME_LETTERS)) : '';

function whoOf({ process, thread, target = '' }: Spike): string {
  if (!process) return shortened(target);
  const ofThread = thread && threadTitleOf(process, thread);
  return [`${shortened(process.name)} (${process.pid})`, ofThread].filter(Boolean).join(', ');
}

/** Lists the spikes, and marks them on time axes. Choosing one selects its range, its thread and its function. */
export class Spikes {
  readonly #spikes: readonly Spike[];
  readonly #view: TimeView;
  readonly #subject: ChosenTask;

  constructor(spikes: readonly Spike[], view: TimeView, subject: ChosenTask) {
    this.#spikes = spikes;
    this.#view = view;
    this.#subject = subject;
  }

  /** `surface` is as for `steerTime`. Returns a function that stops following the view. */
  mark(surface: HTMLElement): () => void {
    if (this.#spikes.length === 0) return () => {};
    const marks = element('div', { className: 'spike-marks' });
    surface.append(marks);
    const draw = () => {
      const [from, to] = this.#view.range;
      const percentOf = (seconds: number) => `${(100 * Math.max(seconds, 0)) / (to - from)}%`;
      const inView = this.#spikes
        .filter(({ fromSeconds, toSeconds }) => toSeconds > from && fromSeconds < to)
        .sort((a, b) => lengthOf(b) - lengthOf(a));
      marks.replaceChildren(
        ...inView.slice(0, MOST_MARKS).map((spike) => {
          const title = [shortened(spike.what), whoOf(spike), functionOf(spike)];
          const mark = element('div', { title: title.join('\n').trim(), onclick: () => this.#choose(spike) });
          mark.style.left = percentOf(spike.fromSeconds - from);
          mark.style.right = percentOf(to - spike.toSeconds);
          return mark;
        }),
      );
    };
    draw();
    return this.#view.onZoom(draw);
  }

  list(): HTMLElement | '' {
    const { length } = this.#spikes;
    if (length === 0) return '';
    const rows = this.#spikes.map((spike) =>
      element(
        'button',
        { onclick: () => this.#choose(spike) },
        element('span', { className: 'link' }, formatOffset(spike.fromSeconds)),
        element('span', {}, formatSpan(lengthOf(spike))),
        element('span', {}, shortened(spike.what)),
        element('span', { className: 'muted' }, whoOf(spike)),
        element('b', {}, functionOf(spike)),
      ),
    );
    const markChosen = () => {
      const [from, to] = this.#view.range;
      this.#spikes.forEach(({ fromSeconds, toSeconds }, index) => {
        const isChosen = Math.abs(fromSeconds - from) + Math.abs(toSeconds - to) < SAME_SECONDS;
        (rows[index] as HTMLElement).ariaCurrent = isChosen ? 'true' : null;
      });
    };
    markChosen();
    this.#view.onZoom(markChosen);
    return element(
      'section',
      { className: 'card spikes', ariaLabel: 'Spikes' },
      element('h2', {}, `${formatCount(length)} spike${length === 1 ? '' : 's'}`),
      element('div', { className: 'rows' }, ...rows),
    );
  }

  #choose({ fromSeconds, toSeconds, process, thread, function: culprit }: Spike): void {
    this.#view.zoom([fromSeconds, toSeconds]);
    this.#subject.choose(process && { pid: process.pid, tid: thread?.tid }, culprit);
  }
}
