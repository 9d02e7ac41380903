// The soak's rules. Each gives rows of `{ label, figure, problem? }` for one process.

/** A server with no descriptor for a new client can only hang up on it. */
const SYMPTOMS = {
  EMFILE: /EMFILE|too many open files|ECONNRESET|EPIPE|socket hang up/i,
  ENOSPC: /ENOSPC/,
  'hung reads': /took over/,
};

function without(items, others) {
  const rest = [...items];
  for (const other of others) if (rest.includes(other)) rest.splice(rest.indexOf(other), 1);
  return rest;
}

/** `first` and `last` are censuses, and `most` has the highest count of each kind in between. */
export function judgeHoldings({ first, most, last, tally }) {
  // Node leaks one of these when it has too few descriptors to start a worker.
  const leakedByNode = Array(tally.workersNotStarted).fill('anon_inode:[eventpoll]');
  return Object.keys(first).map((kind) => {
    const added = without(last[kind], first[kind]);
    const left = without(added, leakedByNode);
    const excused = added.length - left.length;
    return {
      label: `${kind}: first, most, last`,
      figure: `${first[kind].length}, ${most[kind]}, ${last[kind].length}${excused > 0 ? ` (${excused} Node's)` : ''}`,
      problem: last[kind].length - excused > first[kind].length && `left over: ${left.join(', ')}`,
    };
  });
}

/** Counts the rounds of each activity. Only a fault excuses one that fails, and only if the error names it. */
export class Tally {
  workersNotStarted = 0;
  #faults;
  #activities = new Map();

  constructor(faults) {
    this.#faults = faults;
  }

  /** Returns the activity's counts. */
  expect(name) {
    if (!this.#activities.has(name)) this.#activities.set(name, { done: 0, refused: 0, failed: 0 });
    return this.#activities.get(name);
  }

  add({ name, from, to, failure }) {
    const counts = this.expect(name);
    const faults = this.#faults.during(from, to);
    if (failure?.code === 'ERR_WORKER_INIT_FAILED') this.workersNotStarted++;
    if (!failure) counts.done++;
    else if (!failure.isWrong && faults.some((kind) => SYMPTOMS[kind].test(failure.text))) counts.refused++;
    else {
      counts.failed++;
      counts.firstFailure ??= `with ${faults.join(' and ') || 'no fault'}: ${failure.text}`;
    }
  }

  judge() {
    return Array.from(this.#activities, ([label, { done, refused, failed, firstFailure }]) => ({
      label,
      figure: refused > 0 ? `${done}, and ${refused} refused` : `${done}`,
      isMissing: done === 0,
      problem: failed > 0 ? `${failed} failed, the first ${firstFailure}` : done === 0 && 'it never happened',
    }));
  }
}

export function judgeFaults(bites) {
  return bites.map(([kind, count]) => ({
    label: `injected ${kind}`,
    figure: `${count}`,
    isMissing: count === 0,
    problem: count === 0 && 'it never happened',
  }));
}
