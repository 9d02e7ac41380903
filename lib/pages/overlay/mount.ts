import { printable } from '../../common/text.js';
import type { OverlayData } from '../../export/overlay-points.js';
import { colorAt } from '../chart.js';
import { element, paragraphs } from '../dom.js';
import type { TimeView } from '../recording/view.js';
import { LabelChart } from './label-chart.js';
import { SeriesChart } from './series-chart.js';
import './overlay.css';

/** The recording's own charts begin with the colours before this one. */
const FIRST_COLOR = 3;

/** Draws each file of the user's own events in a colour of its own. `parent` must be in the document. */
export async function mountOverlays(parent: HTMLElement, overlays: readonly OverlayData[], view: TimeView) {
  for (const [index, overlay] of overlays.entries()) {
    const [title, color] = [printable(overlay.title), colorAt(FIRST_COLOR + index)];
    const node = element('div', { className: 'overlay' });
    parent.append(node);
    const { notes } = overlay;
    if (overlay.texts.length > 0) new LabelChart(node, title, overlay, color, view);
    for (const series of overlay.series)
      new SeriesChart(node, title, { ...series, name: printable(series.name) }, color, view);
    if (notes.length > 0) node.append(...paragraphs([`${title}: ${printable(notes.join(' '))}`], 'muted'));
  }
}
