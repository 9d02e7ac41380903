import { onTestFinished } from 'vitest';
import { monitor } from '../../lib/sampling/monitor.js';
import { eventually } from './machine.js';

export const cpuOf = ({ cpu }) => cpu.userSeconds + cpu.systemSeconds;

/** A monitor that is consumed in the background, and closed with the test. */
export function startWatching(targets, options = {}) {
  const watch = monitor(targets, { batchInterval: '20ms', ...options });
  const seen = { batches: [], rows: [], began: [], ended: [] };
  const finished = (async () => {
    for await (const batch of watch) {
      seen.batches.push(batch);
      for (const row of batch.rows()) seen.rows.push(row);
      seen.began.push(...batch.began);
      seen.ended.push(...batch.ended);
    }
  })();
  onTestFinished(() => {
    watch.close();
    return finished;
  });
  const now = () => Number(process.hrtime.bigint() - watch.startedAtMonotonicNs) / 1e9;
  return {
    watch,
    finished,
    ...seen,
    /** On the clock of `timeSeconds`. */
    now,
    rowsOf: (target) => seen.rows.filter((row) => row.target === target),
    /** The first row that `matches` and was read wholly after this call. */
    nextRow(matches = (_row) => true) {
      const since = now();
      return eventually(() => {
        const later = seen.rows.filter((row) => row.timeSeconds > since && matches(row));
        return later.find((row) =>
          later.some((other) => other.target === row.target && other.tick < row.tick),
        );
      });
    },
  };
}
