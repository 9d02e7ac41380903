import { describeObstacle } from '../cgroup/obstacles.js';
import { messageOf } from '../common/errors.js';
import { valueAtPath } from '../common/objects.js';
import { CgroupIsolator } from '../isolators/cgroup-isolator.js';
import type { ContainerInfo, Isolator } from '../isolators/isolator.js';
import type { Plan } from '../isolators/plan.js';
import type { Method } from '../metrics/method.js';
import type { Reason } from '../metrics/reasons.js';
import { METRICS, type Metric } from '../metrics/table.js';
import type { DeviceIoUsage, Usage } from '../metrics/usage.js';
import {
  type ColumnPlan,
  controllerOf,
  describeAbsence,
  isReadFromBoth,
  planColumns,
} from '../sampling/plan.js';
import { devicesOf, figureAt, Probe } from '../sampling/probe.js';
import type { Subject } from '../sampling/subject.js';
import { keysOf, toUsage } from '../sampling/to-usage.js';

const ROWS = METRICS.filter(({ sources }: Metric) =>
  sources.some((source) => source === 'cgroup' || source === 'process' || source === 'network'),
);
const TOTALS = ROWS.filter(({ name }) => /^(cpu\.|io\.|memory\.(peakBytes|oomKills))/.test(name));
const METRICS_OF: Record<Plan['figures'], readonly Metric[]> = {
  all: ROWS,
  totals: TOTALS,
  'totals-and-pressure': [...TOTALS, ...ROWS.filter(({ part }) => part === 'pressure')],
};
/** Each would cost more than all the rest. */
const ONLY_ON_REQUEST: readonly Metric['part'][] = ['pss', 'network'];
const PARTS_BY_FIELD = ['memory', 'pressure'];

/** A value or why there is none, with the column that says where it came from. */
interface Cell {
  readonly column: ColumnPlan;
  readonly value: number | Reason;
}

const usageOf = (cells: readonly Cell[]) =>
  toUsage(
    cells.map(({ column }) => column),
    cells.map(({ value }) => value),
  );

/** The tree's method changes when the container ends, so it is taken from the reading and not from the plan. */
function cellOfTree(metric: Metric, tree: Usage): Cell {
  const { name, part } = metric;
  const { method = {}, unavailable = {} } = tree;
  const value = valueAtPath(tree, keysOf(name));
  const message = unavailable[name] ?? unavailable[part] ?? unavailable.posix;
  const absence: Reason = message ? { kind: 'error', message } : { kind: 'exited' };
  const column: ColumnPlan = { metric, origins: [{ source: 'process', method: method[part] as Method }] };
  return { column, value: typeof value === 'number' ? value : absence };
}

/** The sampled peak is no row of the table, so no plan covers it. */
function peakOf({ memory, method, unavailable }: Usage): Usage {
  const reason = unavailable?.['memory.peakRssBytes'];
  if (method?.rss) return { memory: { peakRssBytes: memory?.peakRssBytes }, method: { rss: method.rss } };
  return reason ? { unavailable: { 'memory.peakRssBytes': reason } } : {};
}

/**
 * Gives each row of the metric table for one container, from the source that sampling/plan.ts chooses. One probe
 * reads all its cgroups. Its process tree is read by the `posix` isolator, which adds nested containers, and has
 * the launcher's totals once it has ended.
 */
export class ContainerMeter {
  readonly #container: ContainerInfo;
  readonly #isolators: readonly CgroupIsolator[];
  readonly #columns: readonly ColumnPlan[];
  /** The columns that the probe reads. */
  readonly #ofCgroups: readonly ColumnPlan[];
  /** It lasts as long as the container, because on v1 it keeps user and system time from falling. */
  readonly #probe: Probe | undefined;

  /** The container's cgroups must exist, because the probe tells them from any later ones of the same name. */
  constructor(container: ContainerInfo, isolators: readonly Isolator[], hasTree: boolean) {
    this.#container = container;
    this.#isolators = isolators.filter((isolator) => isolator instanceof CgroupIsolator);
    const { id: name, cgroups, plan } = container;
    // A plan asks only whether there is a tree, and not where it begins.
    const process = hasTree ? { pid: 0, descendants: true, rootIsLauncher: true } : undefined;
    const withoutCgroups: Subject = { kind: 'container', name, process };
    const planned = planColumns({ kind: 'container', name, process, cgroups }, METRICS_OF[plan.figures]);
    this.#columns = planned.map((column) => this.#restrict(column, withoutCgroups));
    // The tree is read apart, so these cells name the cgroup alone.
    this.#ofCgroups = this.#columns
      .filter(({ origins }) => origins[0]?.cgroup)
      .map((column) =>
        column.origins.length > 1 ? { metric: column.metric, origins: column.origins.slice(0, 1) } : column,
      );
    this.#probe = this.#ofCgroups.length > 0 ? this.#openProbe() : undefined;
  }

  /** `readingTree` gives what the `posix` isolator reported, if the container has one. The result is for `mergeUsage`. */
  async read(readingTree: Promise<Usage | undefined>): Promise<Usage[]> {
    const { id } = this.#container;
    const askedAtMs = performance.now();
    const [{ cells: ofCgroups, devices }, tree] = await Promise.all([this.#readCells(), readingTree]);
    const cells = this.#columns.map((column): Cell => {
      const ofCgroup = ofCgroups.get(column.metric);
      if (typeof ofCgroup?.value === 'number') return ofCgroup;
      // The tree also stands in where the planned source gave nothing, as the launcher's totals need no file.
      const ofTree = tree && cellOfTree(column.metric, tree);
      if (ofTree && (typeof ofTree.value === 'number' || column.origins[0]?.source === 'process'))
        return ofTree;
      return ofCgroup ?? { column, value: column.absence ?? { kind: 'unread' } };
    });

    const usage = usageOf(cells);
    if (usage.io && devices) usage.io.devices = devices;
    for (const isolator of this.#isolators) isolator.checkUsage?.(id, usage, askedAtMs);
    // Programs look up a container's reasons by field, so those of a whole part are repeated for each. A sampled
    // peak needs that too, since it makes `memory` present.
    const { unavailable = {} } = usage;
    const byField =
      this.#container.plan.figures === 'all' ? PARTS_BY_FIELD : tree?.method?.rss ? ['memory'] : [];
    for (const { column, value } of cells) {
      const { name, part } = column.metric;
      if (typeof value !== 'number' && unavailable[part] && byField.includes(part))
        unavailable[name] = describeAbsence(column, value);
    }
    if (!tree) return [usage];
    const ofBoth = this.#columns.map(({ metric }) => metric).filter(isReadFromBoth);
    return [usageOf(ofBoth.map((metric) => cellOfTree(metric, tree))), peakOf(tree), usage];
  }

  close(): void {
    this.#probe?.close();
  }

  /** Leaves out a cgroup whose isolator was not chosen, and says why a column has no source. */
  #restrict(column: ColumnPlan, withoutCgroups: Subject): ColumnPlan {
    const { metric, origins } = column;
    const absent = (absence: Reason): ColumnPlan => ({ metric, origins: [], absence });
    if (ONLY_ON_REQUEST.includes(metric.part)) return absent({ kind: 'only-on-request' });
    const controller = controllerOf(metric);
    const isLeftOut = () => !this.#isolators.some(({ measures }) => measures.includes(controller));
    if (origins[0]?.cgroup && isLeftOut()) {
      const [ofTree] = planColumns(withoutCgroups, [metric]);
      return ofTree?.origins.length ? ofTree : absent({ kind: 'no-isolator' });
    }
    if (origins.length > 0) return column;
    if (column.absence?.kind === 'foreign-proc') return column;
    if (column.absence?.kind === 'only-for-processes') return absent({ kind: 'no-isolator' });
    const obstacle = this.#container.obstacles?.[controller === 'members' ? 'pids' : controller];
    if (!obstacle && isLeftOut()) return absent({ kind: 'no-isolator' });
    // The plan's own reason for pressure is plainer: it needs cgroup v2.
    if (!obstacle || (controller === 'unified' && obstacle.kind === 'not-mounted')) return column;
    return absent({ kind: 'error', message: describeObstacle(obstacle) });
  }

  #openProbe(): Probe {
    const { id: name, cgroups } = this.#container;
    const metrics = this.#ofCgroups.map(({ metric }) => metric);
    const families = metrics.some(({ part }) => part === 'io') ? (['perDisk'] as const) : [];
    return new Probe({ kind: 'container', name, cgroups }, metrics, { families, keepsFiles: false });
  }

  /** It never rejects. A cgroup that systemd emptied has missed a part of the work, so it gives only that reason. */
  async #readCells(): Promise<{ cells: Map<Metric, Cell>; devices?: DeviceIoUsage[] }> {
    const cells = new Map<Metric, Cell>();
    if (!this.#probe) return { cells };
    const reading = await this.#probe.read().catch(messageOf);
    const gaps = this.#isolators.flatMap((isolator) => isolator.gapOf(this.#container.id) ?? []);
    let devices: DeviceIoUsage[] | undefined;
    for (const [at, column] of this.#ofCgroups.entries()) {
      const found = gaps.find(({ cgroup }) => cgroup === column.origins[0]?.cgroup)?.reason ?? reading;
      const isRead = typeof found !== 'string';
      cells.set(column.metric, {
        column,
        value: isRead ? figureAt(found, at) : { kind: 'error', message: found },
      });
      if (isRead && column.metric.name === 'io.readBytes') devices = devicesOf(found);
    }
    return { cells, devices };
  }
}
