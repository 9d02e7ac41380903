// Gives each bar a lane. A process and its descendants form a block, and blocks that do not overlap in time share lanes.
import type { ViewRange } from '../recording/segments.js';
import type { Bar } from './bars.js';
import { FreeLanes } from './free-lanes.js';

/** A process is idle if it and each of its children live throughout, on less than this share of a core. */
const IDLE_SHARE = 0.001;

export interface Layout {
  /** From the top. The bars of a lane are in order of time, and do not overlap. */
  readonly lanes: readonly (readonly Bar[])[];
  /** By the index of each bar. It is -1 for one that is left out. */
  readonly laneOf: Int32Array;
  readonly idleCount: number;
}

interface Block {
  from: number;
  to: number;
  cpuSeconds: number;
  isIdle: boolean;
  readonly children: Block[];
  height: number;
  /** Below the first lane of its parent's children, until the last pass makes it the number of its lane. */
  offset: number;
}

/** Sets each one's offset, and returns how many lanes they take. */
function pack(blocks: Block[]): number {
  const free = new FreeLanes();
  blocks.sort((a, b) => a.from - b.from || a.to - b.to);
  const byEnd = blocks.toSorted((a, b) => a.to - b.to);
  let ended = 0;
  for (const block of blocks) {
    for (
      let old = byEnd[ended] as Block;
      old !== block && old.to <= block.from;
      old = byEnd[++ended] as Block
    )
      free.release(old.offset, old.height);
    block.offset = free.take(block.height);
  }
  return free.height;
}

/** A block that lasts throughout can share with none, so it is a band. The rest make one more. The busiest is first. */
function stack(siblings: Block[], [from, to]: ViewRange): number {
  if (siblings.length < 2) return siblings[0]?.height ?? 0;
  const lasts = (block: Block) => block.from <= from && block.to >= to;
  const bands = [
    ...siblings.filter(lasts).map((block) => [block]),
    siblings.filter((block) => !lasts(block)),
  ];
  const weighed = bands.map((band) => ({
    band,
    cpu: band.reduce((sum, block) => sum + block.cpuSeconds, 0),
  }));
  let height = 0;
  for (const { band } of weighed.sort((a, b) => b.cpu - a.cpu)) {
    const lanes = pack(band);
    for (const block of band) block.offset += height;
    height += lanes;
  }
  return height;
}

/** A parent comes before its children in `bars`, so two passes do, however deep the tree is. */
export function layOut(bars: readonly Bar[], whole: ViewRange, showsIdle: boolean): Layout {
  const idleSeconds = (whole[1] - whole[0]) * IDLE_SHARE;
  const isQuiet = ({ from, to, row }: Bar) =>
    from <= whole[0] && to >= whole[1] && (row.cpuSeconds ?? Infinity) < idleSeconds;
  const blocks = bars.map(
    (bar): Block => ({
      from: bar.from,
      to: bar.to,
      cpuSeconds: bar.row.cpuSeconds ?? 0,
      isIdle: isQuiet(bar),
      children: [],
      height: 0,
      offset: 0,
    }),
  );
  const ownLanesOf = ({ isIdle }: Block) => (showsIdle || !isIdle ? 1 : 0);
  const roots: Block[] = [];
  for (const bar of bars.toReversed()) {
    const block = blocks[bar.index] as Block;
    const parent = bar.parent && blocks[bar.parent.index];
    block.height = ownLanesOf(block) + stack(block.children.reverse(), whole);
    if (block.height > 0) (parent?.children ?? roots).push(block);
    if (!parent) continue;
    parent.from = Math.min(parent.from, block.from);
    parent.to = Math.max(parent.to, block.to);
    parent.cpuSeconds += block.cpuSeconds;
    parent.isIdle &&= isQuiet(bar);
  }

  const lanes = Array.from({ length: stack(roots.reverse(), whole) }, (): Bar[] => []);
  const laneOf = new Int32Array(bars.length).fill(-1);
  for (const bar of bars) {
    const block = blocks[bar.index] as Block;
    const parent = bar.parent && blocks[bar.parent.index];
    if (parent) block.offset += parent.offset + ownLanesOf(parent);
    if (ownLanesOf(block) === 0) continue;
    laneOf[bar.index] = block.offset;
    lanes[block.offset]?.push(bar);
  }
  for (const lane of lanes) lane.sort((a, b) => a.from - b.from || a.to - b.to);
  return { lanes, laneOf, idleCount: blocks.filter(({ isIdle }) => isIdle).length };
}
