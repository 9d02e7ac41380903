import { formatOffset, formatSpan } from '../../export/quantity.js';
import type { RecordingData } from '../../export/recording-data.js';
import { element, pageData } from '../dom.js';
import { Panel } from './panel.js';
import { SegmentTable } from './segments.js';
import { targetList } from './target-list.js';
import { View } from './view.js';
import './recording.css';

const KEY =
  'The thick line is the mean within each pixel, and the band reaches its lowest and highest value. ' +
  "A blank is a gap in the readings; dots across it are a counter's mean rate.";

const data = pageData<RecordingData>();
const view = new View(data);
const recording = { data, view, table: await SegmentTable.unpack(data.segments) };
const list = data.targets.length > 1 ? targetList(data, view) : undefined;
const charts = element('div');
const notes = element('footer', { className: 'muted' });
const rangeText = element('output');
let panels: Panel[] = [];

const paragraphs = (lines: readonly string[], className = '') =>
  lines.map((line) => element('p', { className }, line));
const button = (text: string, onclick: () => void) => element('button', { onclick }, text);
const peaksOf = (index: number) => data.targets.flatMap(({ lines }) => lines[index]?.peak ?? []);

function drawRange(): void {
  const [from, to] = view.range;
  rangeText.textContent = `${formatOffset(from)} to ${formatOffset(to)} (${formatSpan(to - from)})`;
}

function drawCharts(): void {
  const { scrollY } = window;
  for (const panel of panels) panel.destroy();
  charts.replaceChildren();
  const measured = data.series
    .map(({ name }, index) => ({ name, index, peaks: peaksOf(index) }))
    .filter(({ peaks }) => peaks.length > 0);
  const idle = measured.filter(({ peaks }) => peaks.every((peak) => peak === 0));
  panels = measured
    .filter((series) => !idle.includes(series))
    .map(({ index }) => new Panel(charts, recording, index));
  const caveats = [...view.shown.keys()].flatMap(({ label, caveats }) =>
    caveats.map((line) => (list ? `${label}: ${line}` : line)),
  );
  const zeros = idle.length > 0 ? [`Zero throughout: ${idle.map(({ name }) => name).join(', ')}.`] : [];
  notes.replaceChildren(...paragraphs([...zeros, ...data.notes, KEY, ...caveats]));
  list?.markChosen();
  window.scrollTo({ top: scrollY });
}

document.body.append(
  element(
    'header',
    {},
    element('h1', {}, data.title),
    ...paragraphs([data.facts.join(' · ')], 'muted'),
    ...paragraphs(
      data.warnings.map((text) => `Warning: ${text}`),
      'card warning',
    ),
  ),
  element(
    'nav',
    {},
    button('Show all', () => view.zoom(view.whole)),
    button('Zoom in', () => view.zoomBy(0.5)),
    button('Zoom out', () => view.zoomBy(2)),
    button('Earlier', () => view.panBy(-0.5)),
    button('Later', () => view.panBy(0.5)),
    rangeText,
    element('span', { className: 'muted' }, 'Drag across a chart to zoom. Double-click to go back.'),
  ),
  element('div', { className: 'columns' }, list?.node ?? '', element('main', {}, charts, notes)),
);
view.onZoom = () => {
  drawRange();
  for (const panel of panels) panel.draw();
};
view.onChoice = drawCharts;
window.addEventListener('resize', () => requestAnimationFrame(view.onZoom));
drawRange();
drawCharts();
