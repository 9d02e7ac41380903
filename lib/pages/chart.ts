/*! uPlot, https://github.com/leeoniya/uPlot. Copyright (c) Leon Sorokin. MIT License. */
import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';

export { uPlot };

/** Each can be told from the rest on a light or a dark page. Append two hex digits for opacity. */
export const COLORS = [
  '#2f7ed8',
  '#e8710a',
  '#1a9e6b',
  '#d6409f',
  '#8b5cf6',
  '#b59a00',
  '#0aa5c2',
  '#e5484d',
];

export const colorAt = (index: number) => COLORS[index % COLORS.length] as string;

/** Calls `listener` when the page turns light or dark, until the function that it returns is called. */
export function onThemeChange(listener: () => void): () => void {
  const query = matchMedia('(prefers-color-scheme: dark)');
  query.addEventListener('change', listener);
  return () => query.removeEventListener('change', listener);
}

const themed = (name: string) => () => getComputedStyle(document.body).getPropertyValue(name);

/** An axis in the page's colours. */
export function axis(options: uPlot.Axis = {}): uPlot.Axis {
  const line = { stroke: themed('--grid'), width: 1 };
  return {
    stroke: themed('--muted'),
    font: '12px system-ui, sans-serif',
    grid: line,
    ticks: line,
    ...options,
  };
}

/** A chart that follows the page's colours, and stays as wide as `parent`, which must be in the document. */
export function chart(
  parent: HTMLElement,
  options: Omit<uPlot.Options, 'width'>,
  data: uPlot.AlignedData,
  onResize = () => {},
): uPlot {
  const plot = new uPlot({ ...options, width: parent.clientWidth }, data, parent);
  // uPlot would carry a drag that slips off the plot on to its edge.
  if (options.cursor?.show !== false)
    plot.over.addEventListener('pointerdown', ({ pointerId }) => plot.over.setPointerCapture(pointerId));
  const observer = new ResizeObserver(() => {
    if (parent.clientWidth === plot.width) return;
    plot.setSize({ width: parent.clientWidth, height: options.height });
    onResize();
  });
  observer.observe(parent);
  const stopTheme = onThemeChange(() => plot.redraw(false));
  plot.hooks.destroy = [...(plot.hooks.destroy ?? []), stopTheme, () => observer.disconnect()];
  return plot;
}
