export interface StoppingLimits {
  readonly minRuns: number;
  readonly maxRuns: number;
  readonly seconds: number;
  /** Half of an interval, as a share of its value. */
  readonly precision?: number;
}

/** With fewer rounds, an interval is too often narrow by luck. */
const FIRST_LOOK = 25;
const LOOK_GROWTH = 1.4;

/**
 * Says when a series has had enough rounds. Stopping at the first narrow interval would favour intervals that
 * are too narrow, so precision is looked at ever more rarely and must hold at two looks in a row.
 */
export class StoppingRule {
  readonly #limits: StoppingLimits;
  readonly #currentPrecision: () => number;
  #nextLook = FIRST_LOOK;
  #heldAtLastLook = false;
  #roundsForPrecision = Number.POSITIVE_INFINITY;

  constructor(limits: StoppingLimits, currentPrecision: () => number) {
    this.#limits = limits;
    this.#currentPrecision = currentPrecision;
  }

  /** Call it after each round. */
  reasonToStop(rounds: number, elapsedSeconds: number): 'runs' | 'time' | 'precision' | undefined {
    const { minRuns, maxRuns, seconds, precision } = this.#limits;
    if (rounds < minRuns) return undefined;
    if (precision !== undefined && rounds >= this.#nextLook && this.#look(rounds, precision))
      return 'precision';
    if (rounds >= maxRuns) return 'runs';
    return elapsedSeconds >= seconds ? 'time' : undefined;
  }

  /** From 0 to 1. `rounds` may end in part of a round. */
  shareDone(rounds: number, elapsedSeconds: number): number {
    const { minRuns, maxRuns, seconds } = this.#limits;
    const soonest = Math.max(elapsedSeconds / seconds, rounds / Math.min(maxRuns, this.#roundsForPrecision));
    return Math.min(soonest, rounds / minRuns, 1);
  }

  #look(rounds: number, wanted: number): boolean {
    const reached = this.#currentPrecision();
    if (reached <= wanted && this.#heldAtLastLook) return true;
    this.#heldAtLastLook = reached <= wanted;
    this.#nextLook = Math.ceil(rounds * LOOK_GROWTH);
    this.#roundsForPrecision =
      this.#nextLook * (this.#heldAtLastLook ? 1 : LOOK_GROWTH * (reached / wanted) ** 2);
    return false;
  }
}
