import stringWidth from 'string-width';
import { printable } from '../../common/text.js';

export interface Line {
  readonly text: string;
  readonly style?: 'title' | 'heading' | 'selected' | 'faint';
}

export interface ScreenSize {
  readonly width: number;
  readonly height: number;
}

/** Only marks that are heaped on one letter need more. Text beyond this is dropped before it is measured. */
const MOST_UNITS_IN_CELL = 8;

/** Each of these takes one cell, and nearly every line has no others. */
const NARROW = /^[ -~─-▟←-↓…≥]*$/;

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

function safeStartOf(text: string, cells: number): string {
  const most = MOST_UNITS_IN_CELL * cells;
  return printable(text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, '')}…` : text);
}

/** Any text as exactly `cells` cells that a terminal will only show. */
export function fit(text: string, cells: number): string {
  if (cells <= 0) return '';
  const safe = safeStartOf(text, cells);
  const shown = widthOf(safe) > cells ? `${cut(safe, cells - 1)}…` : safe;
  return shown + ' '.repeat(Math.max(cells - widthOf(shown), 0));
}

/** Any text as exactly `count` lines of `cells` cells. */
export function wrap(text: string, cells: number, count: number): string[] {
  let rest = safeStartOf(text, cells * count);
  return Array.from({ length: count }, (_, index) => {
    const line = index < count - 1 ? cut(rest, cells) : rest;
    rest = rest.slice(line.length);
    return fit(line, cells);
  });
}

/** Breaks a sentence between words. */
export function paragraph(sentence: string, width: number, indent = ''): string[] {
  const lines: string[] = [];
  for (const word of printable(sentence).split(' ')) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && widthOf(longer) <= width) lines[lines.length - 1] = longer;
    else lines.push(indent + word);
  }
  return lines;
}
