import { printable } from '../../common/text.js';
import { fromColumns, type ProcessData } from '../../export/process-columns.js';
import { formatCount } from '../../metrics/format.js';
import type { ProcessTableMethod } from '../../metrics/process-table.js';
import { element, paragraphs, swatch } from '../dom.js';
import { inflate } from '../inflate.js';
import type { ChosenTask } from '../recording/subject.js';
import type { TimeView } from '../recording/view.js';
import { type Bar, barsOf, colorsByProgram, taskOf } from './bars.js';
import { selection, tooltip } from './details.js';
import { BarLabels } from './labels.js';
import { layOut } from './layout.js';
import { FAILED, programTerm, search } from './search.js';
import { ProcessTree } from './tree.js';
import { UsersTable } from './users.js';
import './processes.css';

/** More idle processes than this are left out of the tree until they are asked for. */
const MOST_IDLE_SHOWN = 10;
const PROGRAMS_IN_LEGEND = 8;

const METHODS: Record<ProcessTableMethod, string> = {
  bpf: 'Processes were followed with BPF.',
  perf: "Processes were followed through perf's records.",
  polling: 'Processes were found by polling, which misses those that start and end between two readings.',
};
const KEY =
  'A bar is filled to the share of a core that it used between two readings, and is pale where it waited. ' +
  'Use between two readings counts in proportion where the range cuts it. ' +
  'Click a bar to select it, and double-click to zoom to it. The arrow keys move between bars, and Enter zooms.';

/** Draws the tree of processes and the table of who used the range. `parent` must be in the document. */
export async function mountProcesses(
  parent: HTMLElement,
  data: ProcessData,
  view: TimeView,
  subject: ChosenTask,
): Promise<void> {
  const { columns, ...facts } = data;
  const { commands, ...unpacked } = fromColumns(await inflate(columns).json());
  const table = { ...facts, ...unpacked };
  const colors = colorsByProgram(table.rows);
  const barsById = barsOf(table, colors, view.whole);
  const bars = [...barsById.values()];
  const labels = new BarLabels(bars, commands);
  let layout = layOut(bars, view.whole, true);

  const idleBox = element('input', { type: 'checkbox', onchange: () => showIdle(idleBox.checked) });
  const hasManyIdle = layout.idleCount > MOST_IDLE_SHOWN && layout.idleCount < bars.length;
  function showIdle(isShown: boolean): void {
    idleBox.checked = isShown;
    layout = layOut(bars, view.whole, isShown);
    tree.setLayout(layout);
  }
  function reveal(bar: Bar): void {
    if (layout.laneOf[bar.index] === -1) showIdle(true);
    tree.select(bar);
  }

  const hovered = tooltip(labels);
  const selected = selection(labels, {
    // These buttons are made anew with each selection, so the focus would otherwise be lost.
    zoomTo(bar) {
      tree.zoomTo(bar);
      tree.focus();
    },
    select(bar) {
      reveal(bar);
      tree.focus();
    },
  });
  let chosen: Bar | undefined;
  const tree = new ProcessTree(view, labels, {
    onHover: hovered.show,
    onSelect(bar) {
      selected.show(bar);
      if (!bar && !chosen) return;
      chosen = bar;
      subject.choose(bar && taskOf(bar, bars));
    },
  });
  subject.onChoice(() => {
    if (!chosen || chosen.row.pid === subject.task?.pid) return;
    chosen = undefined;
    tree.select(undefined);
  });
  const finder = search(bars, commands, {
    onMatches(matches) {
      tree.setMatches(matches);
      users.setMatches(matches);
    },
    onStep: reveal,
  });
  const findProgram = (program: string) => finder.ask(programTerm(program));
  const findFailures = () => {
    finder.ask(FAILED);
    finder.step(1);
  };

  const failures = bars.filter(({ hasFailed }) => hasFailed).length;
  const tools = element(
    'div',
    { className: 'tools' },
    element('h2', {}, `${formatCount(bars.length)} process${bars.length === 1 ? '' : 'es'}`),
    failures > 0
      ? element(
          'button',
          { className: 'link failed', onclick: findFailures },
          `${formatCount(failures)} failed`,
        )
      : '',
    hasManyIdle ? element('label', {}, idleBox, `Show ${formatCount(layout.idleCount)} idle`) : '',
    element(
      'div',
      { className: 'legend muted' },
      ...[...colors]
        .slice(0, PROGRAMS_IN_LEGEND)
        .map(([program, color]) =>
          element(
            'button',
            { tabIndex: -1, onclick: () => findProgram(program) },
            swatch(color),
            printable(program),
          ),
        ),
    ),
    finder.node,
  );
  const lost = `${formatCount(data.lostRecords)} of the kernel's records were lost, so some processes may be missing.`;
  const card = element(
    'section',
    { className: 'card processes', ariaLabel: 'Processes' },
    tools,
    ...paragraphs(data.lostRecords > 0 ? [lost] : [], 'failed'),
    tree.node,
    hovered.node,
    selected.node,
  );
  parent.append(card);
  if (hasManyIdle) showIdle(false);
  else tree.setLayout(layout);
  const users = new UsersTable(card, {
    table,
    view,
    bars: barsById,
    colors,
    labels,
    onProcess(bar) {
      reveal(bar);
      tree.node.scrollIntoView({ block: 'nearest' });
    },
    onProgram: findProgram,
  });
  const method = [METHODS[data.method], printable(data.fallbackReason ?? '')].join(' ');
  card.append(element('div', { className: 'muted notes' }, ...paragraphs([method, KEY])));
}
