import type { TimeView } from './view.js';

/** Browsers refuse to change the address as often as a wheel turns. */
const SETTLE_MS = 150;

const parameters = () => new URLSearchParams(location.hash.slice(1));

/** A parameter's number, if it has one. */
export function numberIn(address: URLSearchParams, name: string): number | undefined {
  const value = Number(address.get(name) || Number.NaN);
  return Number.isFinite(value) ? value : undefined;
}

/**
 * Keeps some state in the address, so that a reload or a link brings it back. It calls `read` now and when the address
 * is edited. Call the function that it returns after each change. What `valuesOf` gives as undefined is left out.
 */
export function keepInAddress(
  read: (address: URLSearchParams) => void,
  valuesOf: () => Record<string, string | number | undefined>,
): () => void {
  function write(): void {
    const next = parameters();
    for (const [name, value] of Object.entries(valuesOf())) {
      if (value === undefined) next.delete(name);
      else next.set(name, typeof value === 'string' ? value : `${Number(value.toFixed(6))}`);
    }
    history.replaceState(null, '', Object.assign(new URL(location.href), { hash: `${next}` }));
  }

  read(parameters());
  addEventListener('hashchange', () => read(parameters()));
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(write, SETTLE_MS);
  };
}

/** As in `#from=1.5&to=2.25`. */
export function keepRangeInAddress(view: TimeView): void {
  const [first, last] = view.whole;
  function read(address: URLSearchParams): void {
    const from = Math.max(numberIn(address, 'from') ?? first, first);
    const to = Math.min(numberIn(address, 'to') ?? last, last);
    view.zoom(from < to ? [from, to] : view.whole);
  }
  view.onZoom(
    keepInAddress(read, () => {
      const [from, to] = view.range === view.whole ? [] : view.range;
      return { from, to };
    }),
  );
}
