import { describeReason, type Reason } from '../metrics/reasons.js';
import type { CounterGroup, CounterTarget, PerfBinding } from '../native/perf.js';
import { Counters } from './counters.js';
import type { PerfEvent } from './event.js';
import { planGroups } from './plan.js';
import { diagnose, meansUnsupported } from './reasons.js';
import type { Sysfs } from './sysfs.js';

/** Parsed events, to be opened any number of times. It learns which the machine lacks, and stops asking. */
export class EventSet {
  #events: readonly PerfEvent[];
  #taskPlan: CounterGroup[] | undefined;
  readonly #sysfs: Sysfs;
  readonly #binding: () => PerfBinding;

  constructor(events: readonly PerfEvent[], sysfs: Sysfs, binding: () => PerfBinding) {
    this.#events = events;
    this.#sysfs = sysfs;
    this.#binding = binding;
  }

  get events(): readonly PerfEvent[] {
    return this.#events;
  }

  /** Can hang and does not keep the process alive, so give it a deadline. */
  async open(target: CounterTarget): Promise<Counters> {
    const onCgroup = 'cgroup' in target;
    const events = this.#events;
    const binding = this.#binding();
    const opened = await binding.openCounters(target, this.plan(onCgroup), events.length);
    const outcomes = events.map((event, index) => {
      const refusal = opened.refusals[index];
      if (!refusal) return event;
      const failed = { ...event, encodings: [], unavailable: this.diagnose(refusal, event, onCgroup) };
      // On a cgroup, ENOENT may be about the cgroup and not the event.
      if (!onCgroup && meansUnsupported(refusal)) {
        this.#events = this.#events.with(index, failed);
        this.#taskPlan = undefined;
      }
      return failed;
    });
    return new Counters(binding, opened, outcomes, onCgroup);
  }

  /** The `unavailable` entries for when none of the events could be counted. */
  allUnavailable(reason: Reason): Record<string, string> {
    return Object.fromEntries(
      this.#events.map((event) => [`perf.${event.name}`, describeReason(event.unavailable ?? reason)]),
    );
  }

  diagnose(reason: Reason, event: PerfEvent, onCgroup: boolean): Reason {
    return diagnose(reason, event, onCgroup, this.#sysfs);
  }

  plan(onCgroup: boolean): CounterGroup[] {
    // A cgroup's plan depends on which CPUs are online now.
    if (onCgroup) return planGroups(this.#events, true, this.#sysfs);
    this.#taskPlan ??= planGroups(this.#events, false, this.#sysfs);
    return this.#taskPlan;
  }
}
