// The spikes that a profile's samples show, over all its threads.
import { addTo } from '../../processes/groups.js';
import type { TimeRange } from '../../processes/spans.js';
import { lengthOf } from '../../processes/spans.js';
import { weightsByFunction, weightsByStack } from '../../profile/functions.js';
import type { ProfiledThread, RecordedProfile } from '../../profile/model.js';
import { evidenceOf, neededEvidence } from './clusters.js';
import { findCollections, type LocatedBurst } from './collections.js';
import { Explainer, type Explanation, LEAST_SAMPLES, MOST } from './explainer.js';
import { coincide, type Finding, formatShare, IN_STEP, overlapOf } from './finding.js';
import { countBefore, frameAt, Tally } from './tally.js';
import { type ThreadBurst, ThreadBursts } from './thread-bursts.js';
import { LEAST_CPU_SECONDS, type Sampling } from './thread-scans.js';

/** Which samples can explain a burst in the readings. */
export type SampleKind = 'any' | 'kernel' | 'fault';

export type Attribution = Pick<Finding, 'process' | 'thread' | 'function' | 'callers' | 'isOnEventLoop'>;

const isMain = ({ pid, tid }: ProfiledThread) => pid === tid;
const isCollecting = ({ explanation }: ThreadBurst) => explanation.activity === 'garbage collection';

function describe({ shift, explanation: { activity, kernelPart } }: ThreadBurst, unit: string): string {
  const rose = `rose from ${formatShare(shift.usual)} to ${formatShare(shift.during)}`;
  const part = kernelPart ? ` (${kernelPart})` : '';
  const during = activity ? `, in ${activity}` : '';
  const where = `${during}${kernelPart === undefined ? '' : `, mostly in the kernel${part}`}`;
  if (shift.of === 'collection') return `CPU time in garbage collection ${rose}`;
  if (shift.of === 'cpu') return `CPU ${rose}${where}`;
  if (shift.of === 'kernel' && unit === 'time')
    return `user time gave way to system time${part}, which ${rose} of the thread's time${during}`;
  return `unusual code ${rose} of the thread's ${unit}${where}`;
}

function merged(lists: readonly Float64Array[]): Float64Array {
  const all = new Float64Array(lists.reduce((sum, { length }) => sum + length, 0));
  let offset = 0;
  for (const list of lists) {
    all.set(list, offset);
    offset += list.length;
  }
  return all.sort();
}

export class SampleSpikes {
  readonly #profile: RecordedProfile;
  readonly #isCpuTime: boolean;
  readonly #meanWeight: number;
  readonly #sampling: Sampling;
  readonly #explainer: Explainer;
  /** By thread: its samples. */
  readonly #samples: Int32Array[];
  readonly #threadsOfSpikes = new Map<Finding, ProfiledThread>();

  constructor(profile: RecordedProfile) {
    const { method, weights, threads, sampleThreads } = profile;
    this.#profile = profile;
    this.#isCpuTime = method.unit === 'nanoseconds';
    this.#meanWeight = weights.reduce((sum, weight) => sum + weight, 0) / weights.length;
    const periodSeconds = this.#isCpuTime ? this.#meanWeight / 1e9 : 1 / method.rateHz;
    this.#sampling = { profile, periodSeconds, periods: Math.max(lengthOf(profile) / periodSeconds, 1) };
    this.#explainer = new Explainer(profile);
    const counts = new Int32Array(threads.length);
    for (const thread of sampleThreads) counts[thread] = (counts[thread] as number) + 1;
    this.#samples = Array.from(counts, (count) => new Int32Array(count));
    for (let sample = sampleThreads.length - 1; sample >= 0; sample--) {
      const thread = sampleThreads[sample] as number;
      counts[thread] = (counts[thread] as number) - 1;
      (this.#samples[thread] as Int32Array)[counts[thread]] = sample;
    }
  }

  find(): Finding[] {
    const collections = this.#isCpuTime ? findCollections(this.#sampling, this.#explainer) : [];
    const collected = new Map<number, number[]>();
    for (const { burst, times } of collections)
      for (const time of times) addTo(collected, burst.thread.pid, time);
    for (const times of collected.values()) times.sort((a, b) => a - b);
    const byProcess = new Map<number, LocatedBurst[]>();
    for (const burst of this.#bursts()) {
      const told = (isCollecting(burst) && collected.get(burst.thread.pid)) || [];
      if (countBefore(told, burst.toSeconds) === countBefore(told, burst.fromSeconds))
        addTo(byProcess, burst.thread.pid, burst);
    }
    const events = [...collections.map(({ burst }) => [burst]), ...[...byProcess.values()].flatMap(eventsOf)];
    return events.map((event) => {
      // The main thread's part is what holds the program up.
      const [lead] = event.sort(
        (a, b) => Number(isMain(b.thread)) - Number(isMain(a.thread)) || b.excess - a.excess,
      ) as [LocatedBurst];
      const helpers = lead.helpers + event.length - 1;
      const excess = event.reduce((sum, burst) => sum + burst.excess, 0);
      const inAll = event.reduce((sum, one) => sum + one.shift.during * Math.max(overlapOf(one, lead), 0), 0);
      const areAllRises = event.every(({ shift }) => shift.of === 'cpu');
      const shift = areAllRises ? { ...lead.shift, during: inAll / lengthOf(lead) } : lead.shift;
      const spike = {
        fromSeconds: lead.fromSeconds,
        toSeconds: lead.toSeconds,
        what: describe({ ...lead, shift }, this.#isCpuTime ? 'time' : 'samples'),
        ...this.#attribution(lead.thread, lead.explanation),
        ...(helpers > 0 && { helpers }),
        size: (excess * this.#sampling.periodSeconds) / LEAST_CPU_SECONDS,
      };
      this.#threadsOfSpikes.set(spike, lead.thread);
      return spike;
    });
  }

  canShow(kind: SampleKind | undefined): boolean {
    const { event, unavailable } = this.#profile.method;
    if (!this.#isCpuTime) return kind === 'fault' && event.includes('faults');
    return kind === 'any' || unavailable.kernel === undefined;
  }

  /** Whether one of the spikes that `find` gave is on a thread that passes the test. */
  isOn(spike: Finding, test: (thread: ProfiledThread) => boolean): boolean {
    return test(this.#threadsOfSpikes.get(spike) as ProfiledThread);
  }

  /** The thread that has most of the excess of one kind of sample within a range, if one has, and what it ran. */
  attribute(
    range: TimeRange,
    kind: SampleKind,
    isOfTarget: (thread: ProfiledThread) => boolean,
  ): Attribution | undefined {
    const profile = this.#profile;
    const { seconds, sampleStacks, sampleThreads, threads } = profile;
    if (!this.canShow(kind)) return undefined;
    const { isInKernel, isInPageFault } = this.#explainer;
    const test = { any: undefined, kernel: isInKernel, fault: isInPageFault }[this.#isCpuTime ? kind : 'any'];
    const isOfKind = (sample: number) => test?.(sampleStacks[sample] as number) ?? true;
    // The time around it stands for the rest, so that the cost follows the burst's length and not the recording's.
    const reach = Math.max(lengthOf(range), 2);
    const from = Math.max(range.fromSeconds - reach, profile.fromSeconds);
    const to = Math.min(range.toSeconds + reach, profile.toSeconds);
    const scale = lengthOf(range) / Math.max(to - from - lengthOf(range), this.#sampling.periodSeconds);
    const [within, around] = [new Map<number, number[]>(), new Map<number, number[]>()];
    const owedByThread = new Map<number, number>();
    for (let sample = countBefore(seconds, from), end = countBefore(seconds, to); sample < end; sample++) {
      const time = seconds[sample] as number;
      const isWithin = time > range.fromSeconds && time <= range.toSeconds;
      if (!isOfKind(sample)) continue;
      const thread = sampleThreads[sample] as number;
      // Samples of an event differ widely in weight, so a heavy one is taken several times, and a light one seldom.
      let owed = (owedByThread.get(thread) ?? 0) + (profile.weights[sample] as number) / this.#meanWeight;
      for (; owed >= 0.5; owed--) addTo(isWithin ? within : around, thread, sample);
      owedByThread.set(thread, owed);
    }
    const ranked = [...within]
      .filter(([thread]) => isOfTarget(threads[thread] as ProfiledThread))
      .map(([thread, { length }]) => ({ thread, excess: length - scale * (around.get(thread)?.length ?? 0) }))
      .sort((a, b) => b.excess - a.excess);
    const whole = ranked.reduce((sum, { excess }) => sum + Math.max(excess, 0), 0);
    const [top] = ranked;
    if (!top || top.excess < Math.max(LEAST_SAMPLES, MOST * whole)) return undefined;
    const usual = new Tally(profile, Int32Array.from(around.get(top.thread) ?? []));
    const explanation = this.#explainer.explain(Int32Array.from(within.get(top.thread) ?? []), usual, scale);
    return this.#attribution(threads[top.thread] as ProfiledThread, explanation);
  }

  #attribution(thread: ProfiledThread, { frame, callers, isInNode }: Explanation): Attribution {
    return {
      process: { pid: thread.pid, name: thread.process },
      thread: { tid: thread.tid, name: thread.name },
      ...(frame !== undefined && { function: frameAt(this.#profile, frame), callers }),
      ...(isInNode && isMain(thread) && { isOnEventLoop: true }),
    };
  }

  /** Threads of one name can take turns at steady work, as a pool's do, or a build's compilers. No turn is a burst. */
  #bursts(): LocatedBurst[] {
    const profile = this.#profile;
    const groups = new Map<string, { thread: ProfiledThread; own: ThreadBursts }[]>();
    for (const [index, thread] of profile.threads.entries()) {
      const samples = this.#samples[index] as Int32Array;
      const own = new ThreadBursts(samples, this.#sampling, this.#explainer, this.#isCpuTime);
      addTo(groups, `${isMain(thread)} ${thread.process}\0${thread.name}`, { thread, own });
    }
    const { whole, total } = weightsByFunction(profile, weightsByStack(profile));
    const count = profile.seconds.length;
    const isRare = ({ explanation: { frame }, excess }: ThreadBurst) => {
      if (frame === undefined) return false;
      const elsewhere = Math.max(((total[frame] as number) / whole) * count - excess, 1);
      // Threads of one program run the same start, so a function must be mostly in this burst to set it apart.
      return (
        elsewhere < 2 * excess &&
        evidenceOf(MOST * excess, excess, elsewhere / count) >= neededEvidence(count)
      );
    };
    return [...groups.values()].flatMap((group) => {
      const peers = group.filter(({ own }) => own.isIntermittent);
      const times = merged(peers.length > 1 ? peers.map(({ own }) => own.times) : []);
      const isRoutine = (rise: ThreadBurst) => {
        const within = countBefore(times, rise.toSeconds) - countBefore(times, rise.fromSeconds) + 1;
        const usual = ((times.length - within) * lengthOf(rise)) / (lengthOf(profile) - lengthOf(rise));
        return times.length > 0 && within < 2 * usual && !isRare(rise);
      };
      return group.flatMap(({ thread, own }) =>
        own.times.length < 2 ? [] : own.find(isRoutine).map((burst) => ({ ...burst, thread, helpers: 0 })),
      );
    });
  }
}

/** Groups the bursts of one process. Those in one function that keep in step are one event, unless each is a job. */
function eventsOf(bursts: LocatedBurst[]): LocatedBurst[][] {
  const events: LocatedBurst[][] = [];
  const latest = new Map<number, LocatedBurst[]>();
  for (const burst of bursts.sort((a, b) => a.fromSeconds - b.fromSeconds)) {
    const { frame, activity } = burst.explanation;
    const event = frame === undefined || activity === 'a thread-pool job' ? undefined : latest.get(frame);
    if (event?.[0] && coincide(event[0], burst, IN_STEP)) {
      event.push(burst);
    } else {
      const fresh = [burst];
      events.push(fresh);
      if (frame !== undefined) latest.set(frame, fresh);
    }
  }
  return events;
}
