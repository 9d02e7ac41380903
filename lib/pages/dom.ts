import { printable } from '../common/text.js';
import './page.css';

/** What was given to `renderPage`. */
export function pageData<Data>(): Data {
  return JSON.parse(document.getElementById('data')?.textContent ?? 'null');
}

/** Strings become text nodes, so users' text is never parsed as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<Omit<HTMLElementTagNameMap[Tag], 'innerHTML' | 'outerHTML'>> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  Object.assign(node, properties);
  node.append(...children);
  return node;
}

export function swatch(color: string): HTMLElement {
  const node = element('span', { className: 'swatch' });
  node.style.background = color;
  return node;
}

export const paragraphs = (lines: readonly string[], className = '') =>
  lines.map((line) => element('p', { className }, line));

/** Users' text, cut to about so many letters, with nothing in it that reorders or breaks a line. */
export const shortened = (text: string, letters = 200) =>
  printable(text.length > letters ? `${text.slice(0, letters).replace(/[\ud800-\udbff]$/, '')}…` : text);

const TOOLTIP_GAP = 14;

/** Puts a fixed element beside the pointer, within the window. */
export function placeTooltip(node: HTMLElement, pointer: { clientX: number; clientY: number }): void {
  const { clientX, clientY } = pointer;
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth, offsetHeight } = node;
  const fitsBelow = clientY + TOOLTIP_GAP + offsetHeight <= clientHeight;
  node.style.left = `${Math.max(Math.min(clientX + TOOLTIP_GAP, clientWidth - offsetWidth - 4), 0)}px`;
  node.style.top = `${fitsBelow ? clientY + TOOLTIP_GAP : Math.max(clientY - TOOLTIP_GAP - offsetHeight, 0)}px`;
}
