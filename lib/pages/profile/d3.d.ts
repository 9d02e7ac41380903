// What the page uses of two libraries that come without types.
declare module 'd3-selection' {
  export interface D3Selection {
    datum(): unknown;
    datum(value: unknown): D3Selection;
  }
  export function select(node: Element): D3Selection;
}

declare module 'd3-flame-graph' {
  import type { D3Selection } from 'd3-selection';

  interface Chart<Datum> {
    (selection: D3Selection): void;
    width(pixels: number): this;
    height(pixels: number): this;
    cellHeight(pixels: number): this;
    transitionDuration(milliseconds: number): this;
    label(labelOf: () => string): this;
    color(colorOf: (node: { data: Datum }) => string): this;
    destroy(): this;
  }
  export default function flamegraph<Datum>(): Chart<Datum>;
}
