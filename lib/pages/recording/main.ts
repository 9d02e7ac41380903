import { formatOffset, formatSpan } from '../../export/quantity.js';
import type { RecordingData } from '../../export/recording-data.js';
import { element, pageData, paragraphs } from '../dom.js';
import { GroupCharts } from './group.js';
import { SegmentTable } from './segments.js';
import { STEERING_HINT } from './steer.js';
import { TimeView } from './view.js';
import './recording.css';

const KEY =
  'The thick line is the mean within each pixel, and the band reaches its lowest and highest value. ' +
  "A blank is a gap in the readings; dots across it are a counter's mean rate.";

const data = pageData<RecordingData>();
const view = new TimeView(data);
const recording = { data, view, table: await SegmentTable.unpack(data.segments) };
const rangeText = element('output');
const button = (text: string, onclick: () => void) => element('button', { onclick }, text);

function drawRange(): void {
  const [from, to] = view.range;
  rangeText.textContent = `${formatOffset(from)} to ${formatOffset(to)} (${formatSpan(to - from)})`;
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
    element('span', { className: 'muted' }, STEERING_HINT),
  ),
);
// What shares the charts' time goes in this one's `underLeadingCharts`.
new GroupCharts(document.body, recording, data);
document.body.append(element('footer', { className: 'muted' }, ...paragraphs([...data.notes, KEY])));
view.onZoom(drawRange);
drawRange();
