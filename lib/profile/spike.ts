import type { Frame } from './model.js';

/** A stretch of a recording that differs from the time around it. What the recording cannot tell is absent. */
export interface Spike {
  readonly fromSeconds: number;
  readonly toSeconds: number;
  /** What happened, in a few words, as in `CPU rose from 4% to 100%`. */
  readonly what: string;
  /** The recorded target in whose readings it was found. One that was found in the samples has none. */
  readonly target?: string;
  readonly process?: { readonly pid: number; readonly name: string };
  /** It is the main thread if its id is the process's. */
  readonly thread?: { readonly tid: number; readonly name: string };
  /** How many other threads took part, as in a parallel garbage collection. */
  readonly helpers?: number;
  /** The function that explains it. */
  readonly function?: Frame;
  /** The nearest callers of that function, the outermost first. */
  readonly callers?: readonly Frame[];
  /** Set if the thread is the one that runs a Node program's event loop. */
  readonly isOnEventLoop?: boolean;
  /** Set on the smallest spike of a list from which smaller ones were left out. */
  readonly isSmallestKept?: boolean;
}
