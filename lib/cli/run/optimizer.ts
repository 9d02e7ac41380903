import { setFlagsFromString } from 'node:v8';
import type { ProcessBatch } from '../../metrics/process-table.js';

const MOST_SPANS = 10_000;
const MOST_SECONDS = 10;

type IsDue = (batch: ProcessBatch) => boolean;

const isLong: IsDue = ({ timeSeconds }) => timeSeconds > MOST_SECONDS;

/**
 * Turns off V8's optimizing compiler, which takes more CPU time than it saves on a small table. The function that it
 * returns is given each batch, and turns it on again once the run is large, or `isDue` says so.
 */
export function postponeOptimizer(isDue = isLong): (batch: ProcessBatch) => void {
  setFlagsFromString('--no-opt');
  // V8 would otherwise collect the whole heap twice, eight seconds after the start, to give back a few megabytes.
  setFlagsFromString('--no-incremental-marking');
  let spanCount = 0;
  let isOff = true;
  return (batch) => {
    spanCount += batch.spans.length;
    if (!isOff || (spanCount <= MOST_SPANS && !isDue(batch))) return;
    setFlagsFromString('--opt');
    setFlagsFromString('--incremental-marking');
    isOff = false;
  };
}
