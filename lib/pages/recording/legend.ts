// The parts of the table above a chart. The live page has them too.
import { element, swatch } from '../dom.js';

export const titleCell = (title: string, unit: string, columnName = '') =>
  element(
    'th',
    { className: 'label', title: columnName },
    element('h2', {}, title, unit && ' ', element('span', { className: 'muted' }, unit && `(${unit})`)),
  );

export const nameOf = (label: string) => element('span', { className: 'name' }, element('bdi', {}, label));

export const nameCell = (label: string, color: string, title = '') =>
  element('td', { className: 'label', title }, swatch(color), nameOf(label));

/** Tells a screen reader what the cursor on `surface` points at. */
export function announce(
  surface: HTMLElement,
  label: string,
  share: number,
  readouts: readonly string[],
): void {
  Object.assign(surface, {
    role: 'slider',
    ariaLabel: `${label} over time`,
    ariaValueNow: `${Math.round(100 * share)}`,
    ariaValueText: readouts.join(', '),
  });
}
