import { formatShare } from '../../export/quantity.js';
import { counted } from '../../metrics/format.js';
import { frameKeyOf } from '../../profile/builder.js';
import type { Frame } from '../../profile/model.js';
import { element, swatch } from '../dom.js';
import { keepInAddress, numberIn } from '../recording/address.js';
import type { CallTree } from './call-tree.js';
import { dock } from './dock.js';
import { FlameGraph } from './flame-graph.js';
import { FunctionTable } from './function-table.js';
import { type SampleSelection, type Showing, selectSamples } from './selection.js';
import type { ProfilePageContext } from './thread-strips.js';
import { caveatsOf, describeWeight, KIND_TITLES, kindOf, namesOf, nameWithin } from './wording.js';

const CHIP_PIXELS = 210;

/** The flame graph and the table of the selected samples, with the search and the comparison. */
export class ProfilePanel {
  readonly node: HTMLElement;
  readonly #tree: CallTree;
  readonly #context: ProfilePageContext;
  readonly #graph: FlameGraph;
  readonly #table: FunctionTable;
  readonly #whose = element('span', { className: 'whose' });
  readonly #amount = element('output', { className: 'muted', ariaLabel: 'Selected samples' });
  readonly #found = element('output', { className: 'found', ariaLabel: 'Matched share' });
  readonly #search = element('input', {
    type: 'search',
    placeholder: 'Function or file',
    ariaLabel: 'Search functions',
    spellcheck: false,
    oninput: () => this.#pointOut(undefined),
  });
  readonly #compare = element('input', { type: 'checkbox', onchange: () => this.#draw() });
  readonly #key = element('div', { className: 'key muted' });
  readonly #caveats = element('div', { className: 'caveats', role: 'note' });
  readonly #panes = element('div', { className: 'panes' });
  readonly #noteChange: () => void;
  #selection: SampleSelection | undefined;
  #culprit: number | undefined;
  /** By frame, in lower case. */
  #searchable: string[] | undefined;

  constructor(tree: CallTree, context: ProfilePageContext) {
    this.#tree = tree;
    this.#context = context;
    this.#graph = new FlameGraph(tree);
    this.#table = new FunctionTable(tree, (frame) =>
      this.#pointOut(frame === this.#culprit ? undefined : frame),
    );
    this.#panes.append(this.#graph.node, this.#table.node);
    // Only a narrow window has this, since it has room for one of the two.
    const pane = element(
      'select',
      { ariaLabel: 'View', onchange: () => this.#panes.classList.toggle('tabled', pane.selectedIndex === 1) },
      element('option', {}, 'Graph'),
      element('option', {}, 'Table'),
    );
    const { node, resizers } = dock('Profile');
    const title = element(
      'div',
      { className: 'title' },
      element('h2', {}, 'Flame graph'),
      this.#whose,
      this.#amount,
    );
    const compare = element('label', {}, this.#compare, 'Compare with the rest');
    node.append(
      element(
        'div',
        { className: 'tools' },
        title,
        element('div', { className: 'controls' }, this.#found, this.#search, compare, pane),
        resizers,
      ),
      this.#panes,
      element('div', { className: 'foot' }, this.#key, this.#caveats),
      this.#graph.tooltip,
    );
    this.node = node;
    this.#noteChange = keepInAddress(
      (address) => {
        const culprit = numberIn(address, 'function');
        this.#culprit = tree.frames[culprit ?? -1] && culprit;
        this.#search.value = address.get('search') ?? '';
        this.#compare.checked = address.has('compare');
        this.#draw();
      },
      () => ({
        function: this.#culprit,
        search: this.#search.value || undefined,
        compare: this.#compare.checked ? 'rest' : undefined,
      }),
    );
  }

  /** The next `select` points this function out, or none. */
  blame(culprit: Frame | undefined): void {
    const index = culprit ? this.#tree.frames.map(frameKeyOf).indexOf(frameKeyOf(culprit)) : -1;
    this.#culprit = index < 0 ? undefined : index;
    if (culprit) this.#search.value = '';
  }

  /** Call it when the range or the subject has changed. */
  select(): void {
    const tree = this.#tree;
    const { view, subject } = this.#context;
    this.#selection = selectSamples(tree, view, subject.task);
    const { chosen, sampleCount } = this.#selection;
    this.#amount.textContent =
      sampleCount > 0
        ? `${describeWeight(tree, chosen.whole)} in ${counted(sampleCount, 'sample')}`
        : 'no samples';
    this.#panes.classList.toggle('empty', sampleCount === 0);
    this.#drawWhose();
    this.#draw();
  }

  #pointOut(frame: number | undefined): void {
    this.#culprit = frame;
    if (frame !== undefined) this.#search.value = '';
    this.#draw();
  }

  #drawWhose(): void {
    const { subject } = this.#context;
    const { task } = subject;
    if (!task) {
      this.#whose.replaceChildren('all threads');
      return;
    }
    const { process, thread } = namesOf(this.#tree, task);
    const widen = (words: string, onclick: () => void) =>
      chip(words, () => {
        onclick();
        this.#graph.node.focus();
      });
    this.#whose.replaceChildren(
      widen(process, () => subject.choose(undefined)),
      thread ? widen(thread, () => subject.choose({ ...task, tid: undefined })) : '',
    );
  }

  #matches(): boolean[] | undefined {
    const { frames, firstProgram } = this.#tree;
    if (this.#culprit !== undefined) return frames.map((_, frame) => frame === this.#culprit);
    const query = this.#search.value.trim().toLowerCase();
    if (!query) return undefined;
    this.#searchable ??= frames
      .slice(0, firstProgram)
      .map(({ name, file = '' }) => `${name}\n${file}`.toLowerCase());
    return this.#searchable.map((text) => text.includes(query));
  }

  #draw(): void {
    if (!this.#selection) return;
    const { chosen, rest } = this.#selection;
    const isCompared = this.#compare.checked && chosen.whole > 0 && rest.whole > 0;
    const showing = {
      chosen,
      rest: isCompared ? rest : undefined,
      matches: this.#matches(),
      culprit: this.#culprit,
    };
    const isAlone = this.#compare.checked && rest.whole === 0;
    this.#caveats.textContent = [
      ...(isAlone ? ['Every sample is selected. To compare, choose a range, a process or a thread.'] : []),
      ...caveatsOf(this.#tree, this.#selection),
    ].join(' ');
    this.#drawFound(showing);
    this.#drawKey(showing);
    this.#graph.show(showing);
    this.#table.show(showing);
    this.#noteChange();
  }

  #drawFound({ chosen, rest, matches, culprit }: Showing): void {
    const shareOf = (weights: Showing['chosen']) =>
      formatShare(weights.under((frame) => matches?.[frame] === true) / weights.whole);
    const share =
      matches && chosen.whole > 0 ? `${shareOf(chosen)}${rest ? ` (rest ${shareOf(rest)})` : ''}` : '';
    const frame = this.#tree.frames[culprit ?? -1];
    if (!frame) this.#found.replaceChildren(share && `Matched ${share}`);
    else
      this.#found.replaceChildren(
        chip(nameWithin(frame, CHIP_PIXELS), () => this.#pointOut(undefined)),
        ` ${share}`,
      );
  }

  #drawKey({ rest }: Showing): void {
    const tree = this.#tree;
    const kinds = new Set<string>(tree.frames.map((_, frame) => kindOf(tree, frame)));
    const entries = rest
      ? Object.entries({ more: 'greater share than in the rest', same: 'the same', less: 'smaller' })
      : Object.entries(KIND_TITLES).filter(([kind]) => kinds.has(kind));
    this.#key.replaceChildren(
      ...entries.map(([color, words]) => element('span', {}, swatch(`var(--${color})`), words)),
    );
  }
}

/** Something that was chosen. A click lets it go. */
const chip = (words: string, onclick: () => void) =>
  element('button', { className: 'chip', title: `Deselect ${words}`, onclick }, element('bdi', {}, words));
