// Chooses the frames of a flame graph that are wide enough to draw.
import type { Frame } from '../../profile/model.js';
import type { CallTree } from './call-tree.js';
import type { Weights } from './selection.js';
import { nameWithin } from './wording.js';

/** Each takes five elements to draw. */
const MOST_BOXES = 1500;

/** The stack of the box that stands for all the samples. */
export const ALL = -1;

/** A frame of the graph, in the shape that d3-flame-graph reads. */
export interface Box {
  readonly name: string;
  /** Its width. The callers of the frame that is zoomed to are as wide as that one. */
  readonly value: number;
  readonly children: Box[];
  readonly parent: Box | undefined;
  readonly stack: number;
  readonly depth: number;
}

/** By stack, callers first. */
export function boxesOf(tree: CallTree, { total, whole }: Weights, zoomed: number, pixels: number) {
  const { frames, leaves, callers } = tree;
  const weightOf = (stack: number) => total[stack] ?? whole;
  const frameOf = (stack: number) => frames[leaves[stack] as number] as Frame;
  const width = weightOf(zoomed);
  const wide = new Set([zoomed]);
  for (let stack = zoomed + 1; stack < total.length; stack++)
    if ((total[stack] as number) * pixels >= width && wide.has(callers[stack] as number)) wide.add(stack);
  // A caller is at least as wide as its callee and comes before it, so none is dropped while its callee is kept.
  const stacks = [...wide].sort((a, b) => weightOf(b) - weightOf(a) || a - b).slice(0, MOST_BOXES);
  for (let stack = zoomed; stack !== ALL; ) {
    stack = callers[stack] as number;
    stacks.unshift(stack);
  }

  const boxes = new Map<number, Box>();
  for (const stack of stacks) {
    const parent = stack === ALL ? undefined : boxes.get(callers[stack] as number);
    const value = Math.min(weightOf(stack), width);
    // In a narrow box, the sign that namespaces were left out would be all that could be read.
    const name =
      stack === ALL ? 'all' : nameWithin(frameOf(stack), (pixels * value) / width).replace(/^…::/, '');
    const depth = parent ? parent.depth + 1 : 0;
    const box = { name, value, children: [], parent, stack, depth };
    parent?.children.push(box);
    boxes.set(stack, box);
  }
  for (const { children } of boxes.values())
    children.sort((a, b) => (frameOf(a.stack).name < frameOf(b.stack).name ? -1 : 1));
  return boxes;
}
