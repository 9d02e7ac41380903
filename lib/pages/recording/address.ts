import type { TimeView } from './view.js';

/** Browsers refuse to change the address as often as a wheel turns. */
const SETTLE_MS = 150;

/** Keeps the view's range in the address, as in `#from=1.5&to=2.25`, so that a reload or a link brings it back. */
export function keepInAddress(view: TimeView): void {
  const parameters = () => new URLSearchParams(location.hash.slice(1));

  function read(): void {
    const secondsOf = (name: string, otherwise: number) => {
      const seconds = Number(parameters().get(name) || Number.NaN);
      return Number.isFinite(seconds) ? seconds : otherwise;
    };
    const [first, last] = view.whole;
    const range = [Math.max(secondsOf('from', first), first), Math.min(secondsOf('to', last), last)] as const;
    view.zoom(range[0] < range[1] ? range : view.whole);
  }

  function write(): void {
    const next = parameters();
    for (const [index, name] of ['from', 'to'].entries()) {
      if (view.range === view.whole) next.delete(name);
      else next.set(name, `${Number(view.range[index]?.toFixed(6))}`);
    }
    history.replaceState(null, '', Object.assign(new URL(location.href), { hash: `${next}` }));
  }

  read();
  addEventListener('hashchange', read);
  let timer = 0;
  view.onZoom(() => {
    clearTimeout(timer);
    timer = setTimeout(write, SETTLE_MS);
  });
}
