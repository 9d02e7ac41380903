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
