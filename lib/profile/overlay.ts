/** The user's own events, from one file, on a recording's clock. All the text is users' text. */
export interface Overlay {
  /** The file's name. */
  readonly title: string;
  /** One for each column of numbers. */
  readonly series: readonly {
    readonly name: string;
    readonly seconds: readonly number[];
    readonly values: readonly number[];
  }[];
  readonly labels: readonly { readonly seconds: number; readonly text: string }[];
}
