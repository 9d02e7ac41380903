/** Takes one series as spans of time, each with one value. */
export interface SpanSink {
  span(startSeconds: number, endSeconds: number, value: number): void;
  /** A span in which readings were due and are missing. A counter still gives its mean rate; a gauge gives NaN. */
  gap(startSeconds: number, endSeconds: number, meanRate: number): void;
  /** Told of each gap once, as soon as it is seen. A counter's spans come later, and may cut it in parts. */
  missed?(startSeconds: number, endSeconds: number): void;
  /** A counter gives exactly how much it grew, and the bound on its rate. */
  finish?(counter?: { total: number; highestRate: number }): void;
}
