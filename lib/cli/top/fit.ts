import stringWidth from 'string-width';
import { printable } from '../../common/text.js';

/** Each of these takes one cell, and nearly every line has no others. */
const NARROW = /^[ -~─-▟←-↓…]*$/;

let segmenter: Intl.Segmenter | undefined;

export const widthOf = (text: string) => (NARROW.test(text) ? text.length : stringWidth(text));

function cut(text: string, cells: number): string {
  if (NARROW.test(text)) return text.slice(0, cells);
  segmenter ??= new Intl.Segmenter();
  let kept = '';
  let room = cells;
  for (const { segment } of segmenter.segment(text)) {
    room -= stringWidth(segment);
    if (room < 0) break;
    kept += segment;
  }
  return kept;
}

/** Any text as exactly `cells` cells that a terminal will only show. */
export function fit(text: string, cells: number): string {
  if (cells <= 0) return '';
  const safe = printable(text);
  const shown = widthOf(safe) > cells ? `${cut(safe, cells - 1)}…` : safe;
  return shown + ' '.repeat(Math.max(cells - widthOf(shown), 0));
}
