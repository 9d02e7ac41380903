import assert from 'node:assert/strict';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Repeats each activity, `{ name, pauseMs, round }`, until `signal`, and reports every round. A round throws an
 * AssertionError for a wrong result, which no fault excuses, and anything else if it was refused.
 */
export function repeatUntil(signal, activities, report) {
  setMaxListeners(0, signal);
  const repeat = async ({ name, pauseMs, round }) => {
    let number = 0;
    do {
      const from = Date.now();
      const failure = await round(number++, signal).then(() => undefined, describe);
      if (failure?.code === 'ABORT_ERR' && signal.aborted) return;
      report({ name, from, to: Date.now(), failure });
      // Uneven pauses make activities and faults meet at ever different steps.
      await sleep(pauseMs * 2 * Math.random(), undefined, { signal }).catch(() => {});
    } while (!signal.aborted);
  };
  return Promise.all(activities.map(repeat));
}

const describe = (error) => ({
  isWrong: error.name === 'AssertionError',
  code: error.code,
  text: error.stack,
});

/** For cleaning up, which a user would try again once a fault has passed. */
export async function persistently(action) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await action();
    } catch (error) {
      assert(attempt < 40, `cleaning up kept failing: ${error.stack}`);
      await sleep(250);
    }
  }
}
