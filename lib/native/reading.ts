import { getSystemErrorName } from 'node:util';

/** Why a metric has no value. If `errno` is 0, the file was read and does not hold it. */
export interface Absence {
  readonly file: string;
  readonly errno: number;
}

/** The name of its error, such as `ENOENT`. */
export const codeOfAbsence = ({ errno }: Absence) => (errno ? getSystemErrorName(-errno) : undefined);

export interface Reading {
  /** One for each metric asked for, in that order. */
  readonly values: readonly (number | Absence)[];
}
