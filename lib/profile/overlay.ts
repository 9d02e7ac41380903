/** The user's own events, from one file, on a recording's clock. All the text is users' text. */
export interface Overlay {
  /** The file's name. */
  readonly title: string;
  /** One for each column of numbers. */
  readonly series: readonly OverlaySeries[];
  readonly labels: readonly { readonly seconds: number; readonly text: string }[];
  /** What the file holds that is not drawn, such as a column that never changes. */
  readonly notes?: readonly string[];
}

export interface OverlaySeries {
  /** It ends with the unit in brackets, if the values had one. */
  readonly name: string;
  readonly seconds: readonly number[];
  readonly values: readonly number[];
}
