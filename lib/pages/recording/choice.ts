import { COLORS, colorAt } from '../chart.js';

/** How many targets a chart draws while none is ticked. */
export const OWN_TARGETS = 5;

/** The targets that the viewer has ticked, and the colour of each that is drawn. */
export class TargetChoice<Target> {
  /** While it is empty, each chart draws those that are highest in it. */
  readonly ticked = new Set<Target>();
  onChoice = () => {};
  readonly #colors = new Map<Target, string>();

  toggle(target: Target): void {
    if (!this.ticked.delete(target)) this.ticked.add(target);
    this.onChoice();
  }

  clear(): void {
    this.ticked.clear();
    this.onChoice();
  }

  /** For one chart. A target keeps its colour from chart to chart, unless another in this one has the same. */
  colorsOf(targets: readonly Target[]): Map<Target, string> {
    const colors = new Map<Target, string>();
    const isFree = (color: string) => ![...colors.values()].includes(color);
    for (const target of targets) {
      const color = this.#colors.get(target);
      if (color && isFree(color)) colors.set(target, color);
    }
    for (const target of targets) {
      if (colors.has(target)) continue;
      const color = COLORS.map((_, index) => colorAt(this.#colors.size + index)).find(isFree);
      colors.set(target, color ?? colorAt(colors.size));
      if (!this.#colors.has(target)) this.#colors.set(target, colors.get(target) as string);
    }
    return colors;
  }
}
