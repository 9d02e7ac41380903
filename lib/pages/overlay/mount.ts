import { printable } from '../../common/text.js';
import type { OverlayData, PackedOverlay } from '../../export/overlay-points.js';
import { colorAt } from '../chart.js';
import { element, paragraphs } from '../dom.js';
import { inflate } from '../inflate.js';
import type { TimeView } from '../recording/view.js';
import { LabelChart } from './label-chart.js';
import { SeriesChart } from './series-chart.js';
import './overlay.css';

/** The recording's own charts begin with the colours before this one. */
const FIRST_COLOR = 3;

/** Draws each file of the user's own events in a colour of its own. `parent` must be in the document. */
export async function mountOverlays(parent: HTMLElement, overlays: readonly OverlayData[], view: TimeView) {
  for (const [index, { title: name, notes, events }] of overlays.entries()) {
    const [title, color] = [printable(name), colorAt(FIRST_COLOR + index)];
    const node = element('div', { className: 'overlay' });
    parent.append(node);
    const packed: PackedOverlay = await inflate(events).json();
    if (packed.texts.length > 0) new LabelChart(node, title, packed, color, view);
    for (const series of packed.series)
      new SeriesChart(node, title, { ...series, name: printable(series.name) }, color, view);
    if (notes.length > 0) node.append(...paragraphs([`${title}: ${printable(notes.join(' '))}`], 'muted'));
  }
}
