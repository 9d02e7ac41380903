import { element } from '../dom.js';

/** profile.css gives each its height. */
const SIZES = ['folded', 'half', 'tall'];

/** A panel at the foot of the window, so that it is in sight beside whichever chart a range is chosen on. */
export function dock(label: string) {
  const node = element('section', { className: 'dock', ariaLabel: label });
  let size = 1;
  const resizer = (words: string, sign: string, step: number) =>
    element('button', { ariaLabel: words, title: words, onclick: () => resize(size + step) }, sign);
  const [smaller, larger] = [
    resizer('Make the panel smaller', '▾', -1),
    resizer('Make the panel larger', '▴', 1),
  ];

  function resize(next: number): void {
    size = Math.min(Math.max(next, 0), SIZES.length - 1);
    document.documentElement.dataset.dock = SIZES[size];
    smaller.ariaDisabled = `${size === 0}`;
    larger.ariaDisabled = `${size === SIZES.length - 1}`;
  }

  resize(size);
  // The page ends, and scrolls things into view, above it.
  new ResizeObserver(() =>
    document.documentElement.style.setProperty('--dock-height', `${node.offsetHeight}px`),
  ).observe(node);
  return { node, resizers: element('div', { className: 'resizers' }, smaller, larger) };
}
