// Finds where hits lie closer together than chance would put them. A trial is a sampling period or a sample.

/** A thread that wants a CPU can be kept from one for this long, by other threads or by its quota. */
export const LONGEST_WAIT_SECONDS = 0.15;

/** The chance with which each kind of test may find a spike in a recording that has none. */
export const FALSE_ALARMS = 0.01;

/** A cluster ends once the trials after it speak this strongly against it. */
const ENDING_EVIDENCE = 15;

/** Hits among a thread's samples. `first` and `last` count in that thread's samples. */
export interface Cluster {
  readonly first: number;
  readonly last: number;
  readonly hits: number;
  /** From the first hit to the last, both included. */
  readonly trials: number;
}

/** The log-likelihood ratio. Chance gives so many hits with a probability of at most e to the minus this. */
export function evidenceOf(hits: number, trials: number, usualShare: number): number {
  const share = hits / trials;
  if (!(share > usualShare)) return 0;
  const ofMisses = share < 1 ? (trials - hits) * Math.log((1 - share) / (1 - usualShare)) : 0;
  return hits * Math.log(share / usualShare) + ofMisses;
}

/** The first hit is no evidence, since every cluster begins with one. */
export const evidenceOfCluster = ({ hits, trials }: Cluster, usualShare: number) =>
  evidenceOf(hits - 1, trials - 1, usualShare);

/** What a finding needs if it is the best of so many tests, by Bonferroni's correction. */
export const neededEvidence = (tests: number, falseAlarms = FALSE_ALARMS) => Math.log(tests / falseAlarms);

/** Page's cumulative sum: gives each stretch in which `raisedShare` fits the hits better than `usualShare` does. */
export class ClusterScan {
  readonly #hitScore: number;
  readonly #missCost: number;
  readonly #longestGapSeconds: number;
  readonly #onCluster: (cluster: Cluster) => void;
  #trial = Number.NEGATIVE_INFINITY;
  #seconds = Number.NEGATIVE_INFINITY;
  #score = 0;
  #hits = 0;
  #first = 0;
  #firstTrial = 0;
  readonly #best = { score: 0, last: 0, hits: 0, trial: 0 };

  constructor(
    shares: { usualShare: number; raisedShare: number },
    periodSeconds: number,
    onCluster: (cluster: Cluster) => void,
  ) {
    this.#hitScore = Math.log(shares.raisedShare / shares.usualShare);
    this.#missCost = Math.log((1 - shares.usualShare) / (1 - shares.raisedShare));
    this.#longestGapSeconds = LONGEST_WAIT_SECONDS + 2 * periodSeconds;
    this.#onCluster = onCluster;
  }

  /** A second hit in the same sample is passed over. */
  hit(sample: number, trial: number, seconds: number): void {
    if (trial === this.#trial) return;
    const best = this.#best;
    this.#score -= Math.max(trial - this.#trial - 1, 0) * this.#missCost;
    const hasFallen = this.#score <= Math.max(best.score - ENDING_EVIDENCE, 0);
    if (hasFallen || seconds - this.#seconds > this.#longestGapSeconds) {
      this.finish();
      this.#first = sample;
      this.#firstTrial = trial;
    }
    this.#trial = trial;
    this.#seconds = seconds;
    this.#score += this.#hitScore;
    this.#hits++;
    if (this.#score <= best.score) return;
    best.score = this.#score;
    best.last = sample;
    best.hits = this.#hits;
    best.trial = trial;
  }

  finish(): void {
    const { last, hits, trial } = this.#best;
    const trials = Math.max(Math.round(trial - this.#firstTrial) + 1, hits);
    if (hits > 1) this.#onCluster({ first: this.#first, last, hits, trials });
    this.#score = this.#hits = this.#best.score = this.#best.hits = 0;
  }
}
