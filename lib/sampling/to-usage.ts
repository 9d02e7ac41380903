import type { Method, Methods } from '../metrics/method.js';
import { describeReason } from '../metrics/reasons.js';
import type { Metric, Part } from '../metrics/table.js';
import type { Usage } from '../metrics/usage.js';
import type { Reading } from '../native/reading.js';

/** How a reader describes its own results. */
export interface Provenance {
  method(part: Part): Method;
  /** The directory that it was read from, if that is a cgroup's. */
  cgroup?(metric: Metric): string | undefined;
}

interface Tree {
  [key: string]: Tree | number;
}

export function setPath(root: object, path: string, value: number): void {
  const keys = path.split('.');
  const last = keys.pop() ?? path;
  let node = root as Tree;
  for (const key of keys) {
    node[key] ??= {};
    node = node[key] as Tree;
  }
  node[last] = value;
}

/** Nests the values by their names. A part with no value at all gets one reason in place of one a field. */
export function toUsage(metrics: readonly Metric[], { values }: Reading, provenance: Provenance): Usage {
  const measured = new Set(
    metrics.filter((_, index) => typeof values[index] === 'number').map(({ part }) => part),
  );
  // Throttling alone does not make a CpuUsage.
  const cpuTime = values[metrics.findIndex(({ name }) => name === 'cpu.userSeconds')];
  if (typeof cpuTime !== 'number') measured.delete('cpu');

  const tree: Tree = {};
  const method: Methods = {};
  const unavailable: Record<string, string> = {};
  metrics.forEach((metric, index) => {
    const value = values[index];
    if (typeof value === 'object') {
      const isNested = metric.name.startsWith(`${metric.part}.`);
      const path = isNested && !measured.has(metric.part) ? metric.part : metric.name;
      unavailable[path] ??= describeReason(value, { metric, cgroup: provenance.cgroup?.(metric) });
    } else if (value !== undefined && measured.has(metric.part)) {
      setPath(tree, metric.name, value);
      method[metric.part] ??= provenance.method(metric.part);
    }
  });
  return { ...tree, method, unavailable };
}
