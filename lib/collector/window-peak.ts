/** The highest value within a sliding window. Asking resets nothing, so every scraper is told the same. */
export class WindowPeak {
  readonly seconds: number;
  /** Oldest and highest first. A value that a later one matches can never be the peak again, and is dropped. */
  readonly #values: number[] = [];
  readonly #times: number[] = [];

  constructor(seconds: number) {
    this.seconds = seconds;
  }

  add(value: number, timeSeconds: number): void {
    if (Number.isNaN(value)) return;
    const values = this.#values;
    const times = this.#times;
    // Several samplers feed it, each a little late.
    const time = Math.max(timeSeconds, times.at(-1) ?? timeSeconds);
    let at = values.length;
    while (at > 0 && (values[at - 1] as number) <= value) at--;
    values[at] = value;
    times[at] = time;
    if (values.length > at + 1) values.length = times.length = at + 1;
    while ((times[0] as number) < time - this.seconds) {
      values.shift();
      times.shift();
    }
  }

  /** NaN if the window holds nothing. */
  at(timeSeconds: number): number {
    return this.#values[this.#times.findIndex((time) => time >= timeSeconds - this.seconds)] ?? Number.NaN;
  }
}
