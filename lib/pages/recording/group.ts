import type { GroupData, TargetData } from '../../export/recording-data.js';
import { element, paragraphs } from '../dom.js';
import { OWN_TARGETS, TargetChoice } from './choice.js';
import { Panel, type PanelContext } from './panel.js';
import { targetList } from './target-list.js';

const MOST_NAMED = 3;

type Recording = Omit<PanelContext, 'group' | 'choice'>;

/** Each once, with the first few of those that it is about, unless that is the whole group. */
function caveatsOf(targets: readonly TargetData[], group: GroupData): string[] {
  const owners = new Map<string, string[]>();
  for (const { label, caveats } of targets)
    for (const line of caveats) (owners.get(line) ?? owners.set(line, []).get(line))?.push(label);
  return [...owners].map(([line, labels]) => {
    const more = labels.length > MOST_NAMED ? ` and ${labels.length - MOST_NAMED} more` : '';
    return labels.length === group.targets.length
      ? line
      : `${labels.slice(0, MOST_NAMED).join(', ')}${more}: ${line}`;
  });
}

/** The charts of one group and the list that ticks its targets. Beneath come the children of those ticked, or of the busiest. */
export class GroupCharts {
  readonly #context: PanelContext;
  readonly #node = element('div');
  /** Buttons that scroll to the children's charts, which can be far down. */
  readonly #index = element('div', { className: 'index' });
  readonly #cpuChart = element('div');
  /** For what belongs directly under the chart of CPU. It is as wide as its card, and never redrawn. */
  readonly underCpuChart = element('div');
  readonly #memoryChart = element('div');
  /** The same, under the charts of CPU and memory. */
  readonly underLeadingCharts = element('div');
  readonly #otherCharts = element('div');
  readonly #notes = element('div', { className: 'muted' });
  readonly #list: ReturnType<typeof targetList> | undefined;
  readonly #stopList: () => void;
  readonly #children = new Map<GroupData, GroupCharts>();
  #panels: Panel[] = [];

  /** `parent` must be in the document. */
  constructor(parent: HTMLElement, recording: Recording, group: GroupData) {
    const choice = new TargetChoice<TargetData>();
    this.#context = { ...recording, group, choice };
    this.#list = group.targets.length > 1 ? targetList(this.#context) : undefined;
    this.#stopList = recording.view.onZoom(() => this.#list?.draw());
    const main = element(
      'main',
      {},
      this.#cpuChart,
      this.underCpuChart,
      this.#memoryChart,
      this.underLeadingCharts,
      this.#otherCharts,
      this.#notes,
    );
    if (group !== recording.data) this.#node.append(element('h2', { className: 'group' }, group.title));
    this.#node.append(this.#index, element('div', { className: 'columns' }, this.#list?.node ?? '', main));
    parent.append(this.#node);
    choice.onChoice = () => {
      const { scrollY } = window;
      this.#rebuild();
      window.scrollTo({ top: scrollY });
    };
    this.#rebuild();
  }

  destroy(): void {
    for (const part of [...this.#panels, ...this.#children.values()]) part.destroy();
    this.#stopList();
    this.#node.remove();
  }

  #rebuild(): void {
    const { group, choice } = this.#context;
    for (const panel of this.#panels) panel.destroy();
    for (const part of [this.#cpuChart, this.#memoryChart, this.#otherCharts]) part.replaceChildren();
    const isZero = (index: number) =>
      group.targets.every(({ lines }) => !lines[index]?.peak && !lines[index]?.knownPeak);
    const memory = group.series.find(({ name }, index) => name.startsWith('memory.') && !isZero(index));
    this.#panels = group.series.flatMap((series, index) =>
      isZero(index)
        ? []
        : new Panel(
            series.name === 'cpu'
              ? this.#cpuChart
              : series === memory
                ? this.#memoryChart
                : this.#otherCharts,
            this.#context,
            index,
          ),
    );
    const zeros = group.series.filter((_, index) => isZero(index)).map(({ title }) => title);
    const caveats = caveatsOf(choice.ticked.size > 0 ? [...choice.ticked] : group.targets, group);
    this.#notes.replaceChildren(
      ...paragraphs([...(zeros.length > 0 ? [`Zero throughout: ${zeros.join('; ')}.`] : []), ...caveats]),
    );
    this.#list?.markTicked();
    this.#showChildren();
  }

  #showChildren(): void {
    const { choice, group } = this.#context;
    const parents = group.targets.filter(({ children }) => children.length > 0);
    const wanted = (choice.ticked.size > 0 ? [...choice.ticked] : parents.slice(0, OWN_TARGETS)).flatMap(
      ({ children }) => children,
    );
    for (const [group, charts] of this.#children) {
      if (wanted.includes(group)) continue;
      charts.destroy();
      this.#children.delete(group);
    }
    for (const group of wanted)
      if (!this.#children.has(group))
        this.#children.set(group, new GroupCharts(this.#node, this.#context, group));
    this.#index.replaceChildren(
      ...[...this.#children].map(([{ title }, charts]) =>
        element(
          'button',
          { className: 'link', onclick: () => charts.#node.firstElementChild?.scrollIntoView() },
          title,
        ),
      ),
    );
  }
}
