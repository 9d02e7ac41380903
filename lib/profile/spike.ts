import type { Frame } from './model.js';

/** A stretch of a recording that differs from the time around it. What the recording cannot tell is absent. */
export interface Spike {
  readonly fromSeconds: number;
  readonly toSeconds: number;
  /** What happened, in a few words, as in `CPU rose from 4% to 100%`. */
  readonly what: string;
  readonly process?: { readonly pid: number; readonly name: string };
  readonly thread?: { readonly tid: number; readonly name: string };
  /** The function that explains it. */
  readonly function?: Frame;
}
