/** Why a metric has no value. With no `code`, the file was read and does not hold it. */
export interface Absence {
  readonly file: string;
  readonly code?: string;
}

export interface Reading {
  /** One for each metric asked for, in that order. */
  readonly values: readonly (number | Absence)[];
}
