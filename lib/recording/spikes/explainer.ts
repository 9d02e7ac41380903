// Chooses the function that a developer would look at first, from the samples of a burst.
import { framesOf } from '../../profile/functions.js';
import type { Frame, Profile } from '../../profile/model.js';
import {
  hasSymbol,
  isCollector,
  isEngineCall,
  isInSystemLibrary,
  isInUserMode,
  isOfNode,
  isOwnScript,
  isPageFault,
  isPoolWork,
  isScript,
} from './roles.js';
import { frameAt, hasFrame, leafOf, stackTest, Tally } from './tally.js';

/** A function explains a burst if it holds this share of the excess. Above a half, a near tie goes to the caller. */
export const MOST = 0.6;
/** Fewer samples than this, beyond the usual, say too little to stand for others. */
export const LEAST_SAMPLES = 3;
const CALLERS_SHOWN = 3;

export interface Explanation {
  readonly frame?: number;
  readonly callers: readonly Frame[];
  readonly activity?: 'garbage collection' | 'a thread-pool job';
  /** Only if most of the burst was in the kernel: what it did there, as in `page faults`, or '' if that is unknown. */
  readonly kernelPart?: string;
  readonly isInNode: boolean;
  /** Whether a sample with this stack is part of what was explained. */
  readonly holds: (stack: number) => boolean;
}

export class Explainer {
  readonly isInPageFault: (stack: number) => boolean;
  readonly isInCollector: (stack: number) => boolean;
  readonly #profile: Profile;
  readonly #isInNode: (stack: number) => boolean;
  readonly #isInJavaScript: (stack: number) => boolean;
  readonly #isPartial: (stack: number) => boolean;

  constructor(profile: Profile) {
    this.#profile = profile;
    this.isInPageFault = stackTest(profile, isPageFault);
    this.isInCollector = stackTest(profile, isCollector);
    this.#isInNode = stackTest(profile, isOfNode);
    this.#isInJavaScript = stackTest(profile, ({ kind }) => kind === 'javascript');
    this.#isPartial = stackTest(profile, ({ kind }) => kind === 'mark');
  }

  readonly isInKernel = (stack: number): boolean => leafOf(this.#profile, stack).kind === 'kernel';

  /** `usual` are samples from other times. Times `scale`, they are what would have been here without the burst. */
  explain(samples: Int32Array, usual?: Tally, scale = 0): Explanation {
    const byAll = this.#explain(samples, usual, scale);
    const isBest =
      byAll.activity || (byAll.frame !== undefined && isScript(frameAt(this.#profile, byAll.frame)));
    return isBest ? byAll : (this.#byWholeStacks(samples, usual, scale) ?? byAll);
  }

  /** A stack that is broken or cut lacks its callers. Whole ones speak for those between which they lie. */
  #byWholeStacks(samples: Int32Array, usual: Tally | undefined, scale: number): Explanation | undefined {
    const stackOf = (sample: number) => this.#profile.sampleStacks[sample] as number;
    const whole = samples.filter((sample) => !this.#isPartial(stackOf(sample)));
    const isNeeded = whole.length < 0.9 * samples.length;
    if (!isNeeded || whole.length - scale * (usual?.count ?? 0) < LEAST_SAMPLES) return undefined;
    const explanation = this.#explain(whole, usual, scale);
    const held = whole.filter((sample) => explanation.holds(stackOf(sample)));
    const reach = samples.indexOf(held.at(-1) as number) - samples.indexOf(held[0] as number) + 1;
    if (explanation.frame === undefined || reach < samples.length / 2) return undefined;
    return { ...explanation, holds: (stack) => this.#isPartial(stack) || explanation.holds(stack) };
  }

  #explain(samples: Int32Array, usual: Tally | undefined, scale: number): Explanation {
    const profile = this.#profile;
    const burst = new Tally(profile, samples);
    const least = MOST * (burst.count - scale * (usual?.count ?? 0));
    const excessOf = (frame: number) => burst.of(frame) - scale * (usual?.of(frame) ?? 0);
    const isMostly = (test: (stack: number) => boolean) => burst.where(test) >= least;
    const isInNode = burst.where(this.#isInNode) > 0;

    if (isMostly(this.isInCollector)) {
      const path = this.#commonestPath(burst, (stack) => Number(this.isInCollector(stack)));
      const frame = path.find((one) => isCollector(frameAt(profile, one))) as number;
      const callers = this.#callersOf(path, frame, burst);
      return { frame, callers, activity: 'garbage collection', isInNode, holds: this.isInCollector };
    }
    /** The frames that hold most of the excess, each with the last stack in which it was counted. */
    const majors = new Map<number, number>();
    for (const frame of burst.byFrame.keys()) if (excessOf(frame) >= least) majors.set(frame, -1);
    const path = this.#commonestPath(burst, (stack) => {
      let count = 0;
      for (let at = stack; at >= 0; at = profile.callers[at] as number) {
        const frame = profile.leaves[at] as number;
        if ((majors.get(frame) ?? stack) === stack) continue;
        majors.set(frame, stack);
        count++;
      }
      return count;
    });
    // Where JavaScript runs, what lies above it only starts it, and explains nothing.
    const firstScript = path.findIndex((frame) => frameAt(profile, frame).kind === 'javascript');
    const start = isMostly(this.#isInJavaScript) ? (firstScript < 0 ? path.length : firstScript) : 0;
    const major = path
      .slice(start)
      .filter((frame) => majors.has(frame) && !isEngineCall(frameAt(profile, frame)));
    const frames = major.map((frame) => frameAt(profile, frame));
    const isFaulting = isMostly(this.isInPageFault);
    const isKernel = isMostly(this.isInKernel);
    const chosen = chooseAmong(frames, isKernel && !isFaulting);
    const frame = major[chosen];
    // A function that the usual work calls too is told from that by the caller which the usual work has least.
    const usualOf = (one: number) => usual?.of(one) ?? 0;
    const [rarest = frame] = major
      .slice(0, chosen + 1)
      .reverse()
      .sort((a, b) => usualOf(a) - usualOf(b));
    const telling = [frame, rarest].filter((one) => one !== undefined);
    const kernelFunction = frames.findLast((one) => one.kind === 'kernel' && hasSymbol(one))?.name ?? '';
    return {
      frame,
      callers: frame === undefined ? [] : this.#callersOf(path, frame, burst),
      // The synchronous form of a job calls the same work function, from JavaScript.
      activity: frames.some(isPoolWork) && firstScript < 0 ? 'a thread-pool job' : undefined,
      kernelPart: isKernel ? (isFaulting ? 'page faults' : kernelFunction) : undefined,
      isInNode,
      holds: (stack) => telling.every((one) => hasFrame(profile, stack, one)),
    };
  }

  /** The frames of the most frequent stack among those that rank highest. */
  #commonestPath({ byStack }: Tally, rankOf: (stack: number) => number): number[] {
    let best = { stack: -1, rank: -1, count: 0 };
    for (const [stack, count] of byStack) {
      const rank = rankOf(stack);
      if (rank > best.rank || (rank === best.rank && count > best.count)) best = { stack, rank, count };
    }
    return framesOf(this.#profile, best.stack);
  }

  /**
   * Those that have half of its samples or more. Where there is JavaScript, only that is shown, and Node's own only if
   * there is no other.
   */
  #callersOf(path: readonly number[], frame: number, burst: Tally): Frame[] {
    const upToIt = path.slice(0, path.indexOf(frame) + 1);
    const frames = upToIt
      .filter((one) => 2 * burst.of(one) >= burst.of(frame))
      .map((one) => frameAt(this.#profile, one));
    const isShown = [isScript, ({ kind }: Frame) => kind === 'javascript'].find((test) => frames.some(test));
    return frames
      .slice(0, -1)
      .filter((one) => (isShown ?? isInUserMode)(one) && hasSymbol(one))
      .slice(-CALLERS_SHOWN);
  }
}

/** Which of a call path's frames to name, or -1. Each choice is made only if those before it find nothing. */
function chooseAmong(path: readonly Frame[], isSystemCall: boolean): number {
  const isOfProgram = (frame: Frame) => isInUserMode(frame) && !isInSystemLibrary(frame);
  const innermostOfProgram = path.findLastIndex(isOfProgram);
  const libraryCall = path[innermostOfProgram + 1];
  const isCall = isSystemCall && innermostOfProgram >= 0 && libraryCall && isInSystemLibrary(libraryCall);
  const choices = [
    path.findLastIndex(isOwnScript),
    path.findLastIndex(isScript),
    path.findLastIndex(isPoolWork),
    isCall && hasSymbol(libraryCall) ? innermostOfProgram + 1 : -1,
    path.findLastIndex((frame) => isOfProgram(frame) && hasSymbol(frame)),
    innermostOfProgram,
    path.findLastIndex(isInUserMode),
    path.findLastIndex((frame) => frame.kind === 'kernel' && hasSymbol(frame)),
  ];
  return choices.find((index) => index >= 0) ?? -1;
}
