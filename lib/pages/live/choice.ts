import { COLORS } from '../chart.js';
import type { Model, Track } from './model.js';

const FIRST_SHOWN = 5;
const RECENT_POINTS = 30;

const recentCpu = ({ points }: Track) =>
  points.slice(-RECENT_POINTS).reduce((sum, { cpu }) => sum + (cpu || 0), 0);

/** What is drawn. Until the viewer chooses, it follows the busiest containers, or else the host and its cgroups. */
export class Choice {
  /** By id, with the colour of each. */
  readonly shown = new Map<string, string>();
  isAutomatic = true;

  toggle(id: string): void {
    this.isAutomatic = false;
    if (!this.shown.delete(id)) this.#show(id);
  }

  follow({ tracks, tick }: Model, ticksInView: number): void {
    if (!this.isAutomatic) return;
    const inView = [...tracks.values()].filter(
      ({ points }) => (points.at(-1)?.tick ?? -Infinity) > tick - ticksInView,
    );
    const containers = inView.filter(({ kind }) => kind === 'container');
    // One that is shown keeps its place unless another is much busier, so that the charts hold still.
    const score = (track: Track) => (recentCpu(track) + 0.01) * (this.shown.has(track.id) ? 2 : 1);
    const wanted = (containers.length > 0 ? containers : inView)
      .map((track) => ({ id: track.id, score: score(track) }))
      .sort((a, b) => b.score - a.score)
      .slice(0, FIRST_SHOWN)
      .map(({ id }) => id);
    for (const id of this.shown.keys()) if (!wanted.includes(id)) this.shown.delete(id);
    for (const id of wanted) if (!this.shown.has(id)) this.#show(id);
  }

  #show(id: string): void {
    const taken = [...this.shown.values()];
    this.shown.set(
      id,
      COLORS.find((one) => !taken.includes(one)) ?? (COLORS[taken.length % COLORS.length] as string),
    );
  }
}
