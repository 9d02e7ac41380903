import { setFlagsFromString } from 'node:v8';
import type { ProcessListener } from '../../containers/run-processes.js';

const MOST_SPANS = 10_000;
const MOST_SECONDS = 10;

/** V8's optimizing compiler takes more CPU time than it saves on a small table, so it is off until a run is large or long. */
export function postponeOptimizer(): ProcessListener {
  let spanCount = 0;
  let isOn = true;
  return ({ spans, timeSeconds }) => {
    spanCount += spans.length;
    const pays = spanCount > MOST_SPANS || timeSeconds > MOST_SECONDS;
    if (pays !== isOn) setFlagsFromString(pays ? '--opt' : '--no-opt');
    isOn = pays;
  };
}
