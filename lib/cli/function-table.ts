// Tables of functions in a terminal, for a profile's summary and for a comparison of two.
import { printable } from '../common/text.js';
import { formatCount, formatSeconds } from '../metrics/format.js';
import type { Frame, ProfileMethod } from '../profile/model.js';
import { isUnnamed, placeOf, shortenName } from '../profile/names.js';
import { fit, widthOf } from './top/fit.js';

const LEAST_NAME_CELLS = 24;
/** Names are cut to this before their brackets are looked at. */
export const LONGEST_NAME = 20_000;

export const formatWeight = (weight: number, { unit }: ProfileMethod) =>
  unit === 'nanoseconds' ? formatSeconds(weight / 1e9) : formatCount(weight);

/** What weights are of. */
export const subjectOf = ({ unit, event }: ProfileMethod) => (unit === 'nanoseconds' ? 'CPU time' : event);

/** A JavaScript function is known by its file, so there the name gives way. A binary is named if there is room. */
function labelOf(frame: Frame, cells: number): string {
  const name = printable(frame.name.slice(0, LONGEST_NAME));
  const place = isUnnamed(frame) ? undefined : placeOf(frame);
  const after = place ? ` (${printable(place)})` : '';
  const room = cells - widthOf(after);
  const showsPlace = widthOf(name) <= room || (frame.kind === 'javascript' && room >= cells / 2);
  const nameCells = showsPlace ? room : cells;
  return fit(shortenName(name, nameCells), nameCells).trimEnd() + (showsPlace ? after : '');
}

/** Each row has figures, and then a function, which takes whatever room they leave. */
export function functionTable(
  headings: readonly string[],
  rows: readonly (readonly [cells: readonly string[], frame: Frame])[],
  width: number,
): string[] {
  if (rows.length === 0) return [];
  const widths = headings.map((heading, at) =>
    rows.reduce((most, [cells]) => Math.max(most, widthOf(cells[at] ?? '')), heading.length),
  );
  const startOf = (cells: readonly string[]) =>
    `  ${cells.map((cell, at) => ' '.repeat((widths[at] ?? 0) - widthOf(cell)) + cell).join('  ')}  `;
  const room = Math.max(width - startOf(headings).length, LEAST_NAME_CELLS);
  return [
    `${startOf(headings)}function`,
    ...rows.map(([cells, frame]) => startOf(cells) + labelOf(frame, room)),
  ];
}
