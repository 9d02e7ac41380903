import type { Reason } from '../metrics/reasons.js';
import { METRIC_NAMES } from '../metrics/table.js';
import type { Usage } from '../metrics/usage.js';
import { type ColumnPlan, describeAbsence, methodsOf } from './plan.js';

interface Tree {
  [key: string]: Tree | number;
}

const KEYS = new Map<string, readonly string[]>(METRIC_NAMES.map((name) => [name, name.split('.')]));

/** The keys of a path such as `cpu.userSeconds`. A string that was just split is slow as a key, so a metric's are kept. */
export const keysOf = (path: string): readonly string[] => KEYS.get(path) ?? path.split('.');

export function setPath(root: object, path: string, value: number): void {
  const keys = keysOf(path);
  let node = root as Tree;
  for (const key of keys.slice(0, -1)) {
    node[key] ??= {};
    node = node[key] as Tree;
  }
  node[keys.at(-1) ?? path] = value;
}

/** Nests the values by their names. A part with no value at all gets one reason in place of one a field. */
export function toUsage(columns: readonly ColumnPlan[], values: readonly (number | Reason)[]): Usage {
  const present = columns.filter((_, index) => typeof values[index] === 'number');
  // Throttling alone does not make a CpuUsage.
  const hasCpuTime = present.some(({ metric }) => metric.name === 'cpu.userSeconds');
  const method = methodsOf(hasCpuTime ? present : present.filter(({ metric }) => metric.part !== 'cpu'));

  const tree: Tree = {};
  const unavailable: Record<string, string> = {};
  columns.forEach((column, index) => {
    const { name, part } = column.metric;
    const value = values[index];
    if (typeof value === 'object') {
      const path = name.startsWith(`${part}.`) && !method[part] ? part : name;
      unavailable[path] ??= describeAbsence(column, value);
    } else if (value !== undefined && method[part]) {
      setPath(tree, name, value);
    }
  });
  return { ...tree, method, unavailable };
}
