import { setTimeout as sleep } from 'node:timers/promises';
import { withDeadline } from '../common/deadline.js';
import { codeOf, IsometerError, isShortage, messageOf } from '../common/errors.js';
import { allSettledOrThrow } from '../common/promises.js';
import type { ContainerInfo, Isolator, LaunchAdditions, Limitation, Warn } from '../isolators/isolator.js';
import { ProcessIsolator } from '../isolators/process/index.js';
import { hasTrait } from '../metrics/method.js';
import type { Usage } from '../metrics/usage.js';
import { type Allotment, limitName, type ResolvedLimits, TIME_LIMITS } from '../resources/limits.js';
import { adviseSampling, type MergedUsage, mergeUsage } from './merge-usage.js';
import { ContainerMeter } from './meter.js';

const QUESTION_DEADLINE_MS = 15_000;
const CLEANUP_DEADLINE_MS = 60_000;
const RETRY_MS = 50;

/** Tries `attempt` again, for up to `patienceMs`, while it fails for want of descriptors or memory. */
async function retryOnShortage<T>(attempt: () => T | Promise<T>, patienceMs: number): Promise<T> {
  const deadline = performance.now() + patienceMs;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isShortage(error) || performance.now() >= deadline) throw error;
      await sleep(RETRY_MS);
    }
  }
}

/** One container's isolators, called in the order that docs/isolators.md promises. */
export class IsolatorChain {
  readonly #id: string;
  readonly #isolators: readonly Isolator[];
  readonly #warn: Warn;
  /** Those that know of the container now: from `activate` until `cleanup` begins. */
  #active: readonly Isolator[] = [];
  #couldSample = false;
  #meter: ContainerMeter | undefined;
  #lastStatus: Promise<unknown> = Promise.resolve();

  constructor(id: string, isolators: readonly Isolator[], warn: Warn) {
    this.#id = id;
    this.#isolators = isolators;
    this.#warn = warn;
  }

  get names(): string[] {
    return this.#isolators.map(({ name }) => name);
  }

  /** Refuses a limit that would otherwise be ignored. */
  checkEnforced(limits: ResolvedLimits): void {
    for (const key of Object.keys(limits) as (keyof ResolvedLimits)[]) {
      if (limits[key] == null || TIME_LIMITS.includes(key)) continue;
      if (this.#isolators.some(({ enforces }) => enforces?.includes(key))) continue;
      throw new IsometerError(
        'LIMIT_UNENFORCEABLE',
        `no isolator of container "${this.#id}" enforces the ${limitName(key)} limit. Add ${key === 'gpus' ? 'gpu/nvidia' : 'its cgroups/ isolator'} to the isolation option.`,
      );
    }
    if (limits.cpuTimeSeconds && !this.names.some((name) => name === 'posix' || name === 'cgroups/cpu')) {
      throw new IsometerError(
        'LIMIT_UNENFORCEABLE',
        'the cpuTime limit needs CPU time to be measured. Add cgroups/cpu or posix/cpu to the isolation option.',
      );
    }
  }

  /** Returns what the isolators add. `proceed` throws to skip the isolators that remain. */
  async prepare(container: ContainerInfo, proceed: () => void): Promise<LaunchAdditions[]> {
    const all: LaunchAdditions[] = [];
    for (const isolator of this.#isolators) {
      proceed();
      const additions = await isolator.prepare?.(this.#id, container);
      if (additions) all.push(additions);
    }
    return all;
  }

  /** Call it once the container's cgroups exist, and every isolator has prepared or recovered it. */
  activate(container: ContainerInfo): void {
    this.#active = this.#isolators;
    const hasTree = this.#isolators.some((isolator) => isolator instanceof ProcessIsolator);
    this.#meter = new ContainerMeter(container, this.#isolators, hasTree);
    this.#couldSample = hasTree && !hasTrait(container.plan.peakRss?.method, 'sampled');
  }

  watch(limited: (limitation: Limitation) => void, failed: (message: string) => void): void {
    for (const isolator of this.#isolators) {
      if (!isolator.watch) continue;
      const watching = async () => isolator.watch?.(this.#id);
      watching().then(
        (limitation) => limitation && limited(limitation),
        (error) => failed(`isolator ${isolator.name} failed to watch it: ${messageOf(error)}`),
      );
    }
  }

  isolate(pid: number): Promise<void> {
    return allSettledOrThrow(this.#isolators.map(async (isolator) => isolator.isolate?.(this.#id, pid)));
  }

  update(allotment: Allotment): Promise<void> {
    return allSettledOrThrow(this.#isolators.map(async (isolator) => isolator.update?.(this.#id, allotment)));
  }

  async usage(): Promise<MergedUsage> {
    if (!this.#meter) return mergeUsage([]);
    const posix = this.#active.find((isolator) => isolator instanceof ProcessIsolator)?.name;
    const failed = (name: string, reason: string): Usage => ({ unavailable: { [name]: reason } });
    const asking = this.#ask('usage', (isolator) => isolator.usage?.(this.#id), failed);
    const tree = asking.then((answers) => answers.find(([name]) => name === posix)?.[1]);
    const own = await this.#meter.read(tree);
    const others = (await asking).flatMap(([name, usage]) => (name === posix ? [] : [usage]));
    const merged = mergeUsage([...own, ...others]);
    return this.#couldSample ? adviseSampling(merged) : merged;
  }

  /** Answers come in the order of the calls. */
  async status(): Promise<Record<string, unknown>> {
    const answers = this.#lastStatus.then(() =>
      this.#ask('status', (isolator) => isolator.status?.(this.#id)),
    );
    this.#lastStatus = answers;
    return Object.fromEntries(await answers);
  }

  /** This is the last chance to learn of an OOM, so it can wait `patienceMs` for a free descriptor. */
  async finalLimitations(patienceMs: number): Promise<Limitation[]> {
    const answers = await this.#ask('finalLimitation', (isolator) =>
      retryOnShortage(() => isolator.finalLimitation?.(this.#id), patienceMs),
    );
    return answers.map(([, limitation]) => limitation);
  }

  /** Runs every one whatever fails, and returns the failures. */
  async cleanup(): Promise<string[]> {
    const failures: string[] = [];
    this.#active = [];
    this.#meter?.close();
    this.#meter = undefined;
    for (const isolator of this.#isolators.toReversed()) {
      try {
        await inTime(isolator.cleanup?.(this.#id), CLEANUP_DEADLINE_MS, 'cleanup');
      } catch (error) {
        failures.push(`isolator ${isolator.name}: ${messageOf(error)}`);
      }
    }
    return failures;
  }

  /** Asks all at once. An isolator that fails or is late is logged and left out. */
  async #ask<Answer>(
    call: 'usage' | 'status' | 'finalLimitation',
    question: (isolator: Isolator) => Answer | undefined | Promise<Answer | undefined>,
    instead?: (name: string, reason: string) => Answer,
  ): Promise<[string, Answer][]> {
    const askOne = async (isolator: Isolator): Promise<[string, Answer][]> => {
      let answer: Answer | undefined;
      try {
        answer = await inTime(question(isolator), QUESTION_DEADLINE_MS, call);
      } catch (error) {
        // A question that was still open when the cleanup began may fail for that alone.
        if (codeOf(error) !== 'NOT_SUPPORTED' && this.#active.length > 0)
          this.#warn(`${call} of isolator ${isolator.name} failed: ${messageOf(error)}`, this.#id);
        answer = instead?.(isolator.name, messageOf(error));
      }
      return answer === undefined ? [] : [[isolator.name, answer]];
    };
    return (await Promise.all(this.#active.filter((isolator) => isolator[call]).map(askOne))).flat();
  }
}

function inTime<T>(answer: T | Promise<T>, milliseconds: number, call: string): T | Promise<T> {
  return answer instanceof Promise ? withDeadline(answer, milliseconds, call) : answer;
}
