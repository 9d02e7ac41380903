import { OWN_TARGETS } from '../recording/choice.js';
import type { Figure, Model, Track } from './model.js';

const RECENT_POINTS = 30;

/** What is worth drawing while nothing is ticked: the containers in view, or else the host and its cgroups. */
export function candidatesOf({ tracks, tick }: Model, ticksInView: number): Track[] {
  const inView = [...tracks.values()].filter(
    ({ points }) => (points.at(-1)?.tick ?? -Infinity) > tick - ticksInView,
  );
  const containers = inView.filter(({ kind }) => kind === 'container');
  return containers.length > 0 ? containers : inView;
}

/** The few that have lately been highest in one chart. Those that lack its figure are drawn only if all do. */
export function highestOf(
  candidates: readonly Track[],
  { figure, least }: { figure: Figure; least: number },
  drawn: readonly Track[],
): Track[] {
  const recent = ({ points }: Track) =>
    points.slice(-RECENT_POINTS).reduce((sum, point) => sum + (point[figure] || 0), 0);
  // One that is drawn keeps its place unless another is much higher, so that the chart holds still.
  const score = (track: Track) => (recent(track) + least / 5) * (drawn.includes(track) ? 2 : 1);
  const measured = candidates.filter(({ points }) => points.some((point) => !Number.isNaN(point[figure])));
  const wanted = (measured.length > 0 ? measured : candidates)
    .map((track) => ({ track, score: score(track) }))
    .sort((a, b) => b.score - a.score)
    .slice(0, OWN_TARGETS)
    .map(({ track }) => track);
  return [
    ...drawn.filter((track) => wanted.includes(track)),
    ...wanted.filter((track) => !drawn.includes(track)),
  ];
}
