import type { Cgroup, Controller } from '../../cgroup/cgroups.js';
import { withDeadline } from '../../common/deadline.js';
import { invalidArgument, messageOf } from '../../common/errors.js';
import { describeReason } from '../../metrics/reasons.js';
import type { Usage } from '../../metrics/usage.js';
import { type EventCatalog, machineCatalog } from '../../perf/catalog.js';
import type { EventSet } from '../../perf/event-set.js';
import { whyUncountable } from '../../perf/probe.js';
import { describeFailure, whyFailed } from '../../perf/reasons.js';
import { mayCountCgroups } from '../../perf/sysfs.js';
import { ContainerTable } from '../container-table.js';
import type { ContainerInfo, Isolator, RecoveredContainer, Warn } from '../isolator.js';
import { ContinuousMeter, HotplugWatch } from './continuous-meter.js';
import { failedMeter, type Meter, openInTime } from './meter.js';
import { type PerfOptions, parseSchedule, WindowLoop } from './schedule.js';
import { cgroupWindows, taskWindows, WindowedMeter } from './windowed-meter.js';

export type { PerfOptions };

interface Environment {
  readonly catalog?: EventCatalog;
  /** How long the kernel may take over a call, or over a window beyond its duration. */
  readonly graceMs?: number;
}

interface Counted {
  /** Absent if there is nothing to count. */
  readonly events: EventSet | undefined;
  readonly windowed: boolean;
  readonly cgroup: Cgroup | undefined;
  /** What it reports until there is a sample. */
  initial: Usage;
  readonly warn: Warn;
  meter?: Meter;
}

/** Counts perf events for each container. A failure to count never fails a container. */
export class PerfEventIsolator implements Isolator {
  readonly name = 'cgroups/perf_event';
  readonly supportsNesting = 'own-cgroups';
  readonly #containers = new ContainerTable<Counted>();
  /** By hierarchy. */
  readonly #cgroupsCount = new Map<string, boolean>();
  readonly #hotplug = new HotplugWatch();
  readonly #warn: Warn;
  readonly #catalog: EventCatalog;
  readonly #graceMs: number;
  readonly #events: EventSet | undefined;
  readonly #loop: WindowLoop | undefined;

  /** Without `options`, it counts only containers that bring events of their own. */
  constructor(
    options: PerfOptions | undefined,
    warn: Warn,
    { catalog = machineCatalog, graceMs = 2000 }: Environment = {},
  ) {
    this.#warn = warn;
    this.#catalog = catalog;
    this.#graceMs = graceMs;
    if (options === undefined) return;
    if (!options.events?.length)
      throw invalidArgument('perf events: name at least one, as in "cycles,task-clock".');
    this.#events = catalog.find(options.events);
    const schedule = parseSchedule(options);
    this.#loop = schedule && new WindowLoop(schedule, graceMs, () => this.#windowedMeters());
  }

  controllers(container: Omit<ContainerInfo, 'cgroups'>): readonly Controller[] {
    const { events, plan } = container;
    const counts = events ? events.length > 0 : this.#events !== undefined;
    return counts && plan.events === 'cgroup' && mayCountCgroups() ? ['perf_event'] : [];
  }

  async recover(containers: readonly RecoveredContainer[]): Promise<void> {
    const recoverOne = async (container: RecoveredContainer) => {
      const counted = this.#add(container.id, container);
      const { events, cgroup } = counted;
      if (events === undefined) return;
      if (cgroup === undefined || container.supervision?.exit) {
        const reason = describeReason({ kind: cgroup ? 'ended-uncounted' : 'recovered-without-cgroup' });
        counted.initial = { unavailable: { perf: reason } };
        return;
      }
      await this.#start(container.id, counted, events, this.#meterOnCgroup(counted, events, cgroup));
    };
    await Promise.all(
      containers.map((container) =>
        recoverOne(container).catch((error) => this.#warn(messageOf(error), container.id)),
      ),
    );
  }

  prepare(id: string, container: ContainerInfo): void {
    this.#add(id, container);
  }

  async isolate(id: string, pid: number): Promise<void> {
    const counted = this.#containers.require(id);
    const { events } = counted;
    if (events) await this.#start(id, counted, events, this.#bestMeter(counted, events, pid));
  }

  usage(id: string): Usage | Promise<Usage> {
    const counted = this.#containers.get(id);
    return counted?.meter?.usage() ?? counted?.initial ?? {};
  }

  async cleanup(id: string): Promise<void> {
    const counted = this.#containers.take(id);
    if (counted) await this.#release(counted);
  }

  async close(): Promise<void> {
    this.#loop?.stop();
    await Promise.all([...this.#containers.keys()].map((id) => this.cleanup(id)));
  }

  #add(id: string, { events: own, cgroups, plan }: ContainerInfo): Counted {
    const ownEvents = own?.length ? this.#catalog.find(own) : undefined;
    const events = own ? ownEvents : this.#events;
    return this.#containers.add(id, {
      events,
      windowed: own === undefined && this.#loop !== undefined,
      cgroup: plan.events === 'cgroup' ? cgroups.perf_event : undefined,
      initial: events ? { perf: {}, perfWindow: { timestamp: Date.now(), durationSeconds: 0 } } : {},
      warn: (message) => this.#warn(message, id),
    });
  }

  async #start(id: string, counted: Counted, events: EventSet, opening: Promise<Meter>): Promise<void> {
    counted.meter = await opening.catch((error) => {
      counted.warn(`cannot count perf events: ${describeFailure(error)}`);
      return failedMeter(events, whyFailed(error));
    });
    // The isolator was closed meanwhile.
    if (this.#containers.get(id) !== counted) await this.#release(counted);
  }

  async #release({ meter, warn }: Counted): Promise<void> {
    if (meter === undefined) return;
    this.#hotplug.remove(meter);
    await withDeadline(meter.close(), this.#graceMs, 'closing perf counters').catch((error) =>
      warn(messageOf(error)),
    );
  }

  async #bestMeter(counted: Counted, events: EventSet, pid: number): Promise<Meter> {
    const { cgroup, windowed, warn, initial } = counted;
    try {
      if (cgroup && (await this.#canCount(cgroup))) return await this.#meterOnCgroup(counted, events, cgroup);
    } catch (error) {
      warn(`counting perf events per task, because its cgroup cannot be counted: ${describeFailure(error)}`);
    }
    const counters = await openInTime(events, { tasks: [pid], startOnExec: true }, this.#graceMs);
    return windowed
      ? new WindowedMeter(events, taskWindows(counters), warn, initial)
      : new ContinuousMeter(events, counters, this.#graceMs, warn);
  }

  async #meterOnCgroup(
    { windowed, warn, initial }: Counted,
    events: EventSet,
    { path }: Cgroup,
  ): Promise<Meter> {
    if (windowed) return new WindowedMeter(events, cgroupWindows(events, path), warn, initial);
    const counters = await openInTime(events, { cgroup: path }, this.#graceMs);
    const meter = new ContinuousMeter(events, counters, this.#graceMs, warn);
    this.#hotplug.add(meter);
    return meter;
  }

  async #canCount({ path, hierarchy }: Cgroup): Promise<boolean> {
    if (!this.#cgroupsCount.has(hierarchy)) {
      const attempt = whyUncountable(this.#catalog, 'cpu-clock', { cgroup: path });
      const reason = await withDeadline(attempt, this.#graceMs, 'opening perf counters');
      this.#cgroupsCount.set(hierarchy, reason === undefined);
    }
    return this.#cgroupsCount.get(hierarchy) === true;
  }

  #windowedMeters(): WindowedMeter[] {
    return [...this.#containers.values()].flatMap(({ meter }) =>
      meter instanceof WindowedMeter ? [meter] : [],
    );
  }
}
