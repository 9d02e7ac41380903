import { formatClock, formatOffset, formatSpan } from '../../export/quantity.js';
import type { OutcomeData, RecordingData } from '../../export/recording-data.js';
import { element, pageData, paragraphs } from '../dom.js';
import { mountOverlays } from '../overlay/mount.js';
import { mountProcesses } from '../processes/mount.js';
import { keepRangeInAddress } from './address.js';
import { ViewFigures } from './figures.js';
import { GroupCharts } from './group.js';
import { SegmentTable } from './segments.js';
import { Spikes } from './spikes.js';
import { STEERING_HINT } from './steer.js';
import { ChosenTask } from './subject.js';
import { TimeView } from './view.js';
import './recording.css';

const KEY =
  'The figures are those of the time in view, and the cursor reads the highest value within its pixel. ' +
  'The thick line is the mean within each pixel, and the band reaches its lowest and highest value. ' +
  "A blank is a gap in the readings; dots across it are a counter's mean rate.";

const data = pageData<RecordingData>();
const view = new TimeView(data);
keepRangeInAddress(view);
const table = await SegmentTable.unpack(data.segments);
const subject = new ChosenTask();
const spikes = new Spikes(data.spikes, view, subject);
const recording = { data, view, table, spikes, figures: new ViewFigures(table, view) };
const rangeText = element('output');
const clock = element('time', { className: 'muted' });
const button = (text: string, onclick: () => void) => element('button', { onclick }, text);

function drawRange(): void {
  const [from, to] = view.range;
  rangeText.textContent = `${formatOffset(from)} to ${formatOffset(to)} (${formatSpan(to - from)})`;
  drawClock();
}

function drawClock(): void {
  const { cursorSeconds, range } = view;
  clock.textContent = `${cursorSeconds === undefined ? 'from' : 'at'} ${formatClock(data, cursorSeconds ?? range[0])}`;
}

function outcomeCard({ verdict, isSuccess, message, totals }: OutcomeData): HTMLElement {
  const items = totals.map(([label, value]) =>
    element('div', {}, element('dt', { className: 'muted' }, label), element('dd', {}, value)),
  );
  return element(
    'section',
    { className: `card outcome ${isSuccess ? 'success' : 'failure'}`, ariaLabel: 'How the run ended' },
    element('div', {}, element('h2', {}, verdict), ...paragraphs(message ? [message] : [])),
    element('dl', {}, ...items),
  );
}

document.body.append(
  element(
    'header',
    {},
    element('h1', {}, data.title),
    ...paragraphs([data.facts.join(' · ')], 'muted'),
    data.outcome ? outcomeCard(data.outcome) : '',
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
    clock,
  ),
  element('p', { className: 'muted hint' }, STEERING_HINT),
);
const charts = new GroupCharts(document.body, recording, data);
document.body.append(element('footer', { className: 'muted' }, ...paragraphs([...data.notes, KEY])));
view.onZoom(drawRange);
view.onCursor(drawClock);
drawRange();
await mountOverlays(charts.underLeadingCharts, data.overlays, view);
charts.underLeadingCharts.append(spikes.list());
if (data.processes) await mountProcesses(charts.underLeadingCharts, data.processes, view, subject);

/** For ../profile/main.ts, which adds to this page. */
export const page = { data, view, subject, spikes, charts };
