import { printable } from '../../common/text.js';
import { formatOffset } from '../../export/quantity.js';
import { formatSeconds } from '../../metrics/format.js';
import type { ProcessRow } from '../../metrics/process-table.js';
import { element, placeTooltip, swatch } from '../dom.js';
import type { Bar } from './bars.js';
import { absenceOf, FIGURES } from './figures.js';
import type { BarLabels } from './labels.js';

const HEADING_LETTERS = 48;

type Fact = [name: string, value: string];

function statusOf(row: ProcessRow): string {
  if (row.signal) return `killed by ${printable(row.signal)}`;
  if (typeof row.exitCode === 'number') return `exit code ${row.exitCode}`;
  return row.endSeconds === undefined ? 'still running' : absenceOf(row, 'exitCode');
}

function factsOf({ row, parent, from, to }: Bar): Fact[] {
  const { startSeconds, endSeconds } = row;
  const start =
    startSeconds < 0 ? `${formatOffset(-startSeconds)} before the recording` : formatOffset(startSeconds);
  const isCut = startSeconds < from || (endSeconds ?? to) > to;
  const ending: Fact[] =
    endSeconds === undefined
      ? []
      : [
          ['ended', formatOffset(endSeconds)],
          ['lasted', formatSeconds(endSeconds - startSeconds)],
        ];
  return [
    ['pid', `${row.pid}`],
    ['parent', parent ? `${printable(parent.row.name)} (${row.parentPid})` : `${row.parentPid}`],
    ['user', printable(`${row.user ?? row.uid ?? absenceOf(row, 'uid')}`)],
    ['started', start],
    ...ending,
    ...FIGURES.map(({ field, title, format }): Fact => {
      const value = row[field];
      if (value === undefined) return [title, absenceOf(row, field)];
      return [title, `${row.atLeast?.includes(field) ? 'at least ' : ''}${format(value)}`];
    }),
    ...(isCut ? [['figures', 'for the time on this page only'] as Fact] : []),
    ['status', statusOf(row)],
    ...(row.unavailable?.argv ? [['arguments', absenceOf(row, 'argv')] as Fact] : []),
  ];
}

/** All that the table says of a process. */
function describe(bar: Bar, labels: BarLabels): HTMLElement[] {
  const facts = factsOf(bar).map(([name, value]) =>
    element(
      'div',
      { className: name === 'status' && bar.hasFailed ? 'failed' : '' },
      element('dt', {}, name),
      element('dd', {}, value),
    ),
  );
  const whole = labels.whole(bar);
  const heading =
    whole.length > HEADING_LETTERS ? labels.within(bar, HEADING_LETTERS) : printable(bar.row.name);
  return [
    element('h3', {}, swatch(bar.color), heading),
    element('code', {}, whole),
    element('dl', {}, ...facts),
  ];
}

/** Describes the bar under the pointer. */
export function tooltip(labels: BarLabels) {
  const node = element('div', { className: 'card details', role: 'tooltip', hidden: true });
  let shown: Bar | undefined;
  function show(bar: Bar | undefined, pointer?: MouseEvent): void {
    if (bar && bar !== shown) node.replaceChildren(...describe(bar, labels));
    shown = bar;
    node.hidden = !bar;
    if (bar && pointer) placeTooltip(node, pointer);
  }
  return { node, show };
}

/** Describes the selected bar, in text that can be copied. */
export function selection(labels: BarLabels, actions: Record<'zoomTo' | 'select', (bar: Bar) => void>) {
  const node = element('section', {
    className: 'details',
    ariaLabel: 'Selected process',
    ariaLive: 'polite',
  });
  const button = (text: string, onclick: (event: MouseEvent) => void) => element('button', { onclick }, text);
  function show(bar: Bar | undefined): void {
    if (!bar) {
      node.replaceChildren();
      return;
    }
    const [heading, command, facts] = describe(bar, labels) as [HTMLElement, HTMLElement, HTMLElement];
    // The clipboard's own interface is missing from a page that is served without TLS.
    const copy = button('Copy command', () => {
      getSelection()?.selectAllChildren(command);
      copy.textContent = document.execCommand('copy') ? 'Copied' : 'Press Ctrl+C';
    });
    const { parent } = bar;
    const buttons = [
      button('Zoom to it', () => actions.zoomTo(bar)),
      parent ? button('Parent', () => actions.select(parent)) : '',
      copy,
    ];
    node.replaceChildren(element('div', { className: 'tools' }, heading, ...buttons), command, facts);
  }
  return { node, show };
}
