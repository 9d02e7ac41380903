// The figures of the bottom-up table.
import type { CallTree } from './call-tree.js';
import type { Showing, Weights } from './selection.js';

export interface FunctionRow {
  /** A function, then its caller, then that one's caller, and so on. */
  readonly path: readonly number[];
  /** The weight of the samples that were taken in the function, when it was called in that way. */
  readonly self: number;
  /** The same with those taken in what it called. A sample counts once, however often its stack has the path. */
  readonly total: number;
  /** The share here less the share in the rest. They are 0 while nothing is compared. */
  readonly selfChange: number;
  readonly totalChange: number;
}

type Weigh = (weights: Weights) => readonly [self: number, total: number];

function rowOf({ chosen, rest }: Showing, path: readonly number[], weigh: Weigh): FunctionRow[] {
  const [self, total] = weigh(chosen);
  const [restSelf, restTotal] = rest ? weigh(rest) : [0, 0];
  if (total + restTotal === 0) return [];
  const change = (here: number, there: number) => (rest ? here / chosen.whole - there / rest.whole : 0);
  return [{ path, self, total, selfChange: change(self, restSelf), totalChange: change(total, restTotal) }];
}

/** While there is a comparison, the functions that only the rest has are among them. */
export function functionRows({ frames, firstProgram }: CallTree, showing: Showing): FunctionRow[] {
  return frames
    .slice(0, firstProgram)
    .flatMap((_, frame) =>
      rowOf(showing, [frame], ({ functions: { self, total } }) => [
        self[frame] as number,
        total[frame] as number,
      ]),
    );
}

/** One for each caller of the last frame of `path`. */
export function callerRows({ leaves, callers }: CallTree, showing: Showing, path: readonly number[]) {
  const stacksByCaller = new Map<number, Set<number>>();
  for (let stack = 0; stack < leaves.length; stack++) {
    let [at, depth] = [stack, 0];
    for (; at >= 0 && leaves[at] === path[depth]; depth++) at = callers[at] as number;
    if (at < 0 || depth < path.length) continue;
    const caller = leaves[at] as number;
    stacksByCaller.set(caller, (stacksByCaller.get(caller) ?? new Set<number>()).add(stack));
  }
  return [...stacksByCaller].flatMap(([caller, stacks]) => {
    const outermost = [...stacks].filter((stack) => {
      let at = callers[stack] as number;
      while (at >= 0 && !stacks.has(at)) at = callers[at] as number;
      return at < 0;
    });
    const sum = (column: Float64Array, some: readonly number[]) =>
      some.reduce((weight, stack) => weight + (column[stack] as number), 0);
    return rowOf(showing, [...path, caller], ({ self, total }) => [
      sum(self, [...stacks]),
      sum(total, outermost),
    ]);
  });
}
