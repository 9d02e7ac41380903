// The soak's rules. Each gives rows of `{ label, figure, problem? }` for one process.

/** In a shorter run, code is still being compiled, and histories are filling, after the first quarter. */
const SHORTEST_TO_JUDGE_SECONDS = 1200;
const MOST_GROWTH_MIB = 4;

export const MEMORY_RULE = `Memory is flat if its lowest decile in the last quarter is at most ${MOST_GROWTH_MIB} MiB above that in the second.`;

/** A server with no descriptor for a new client can only hang up on it. */
const SYMPTOMS = {
  EMFILE: /EMFILE|too many open files|ECONNRESET|EPIPE|socket hang up|SUBSCRIBE: 200 $/im,
  // A subscription that cannot be stored ends with no event, so that its framework tries again.
  ENOSPC: /ENOSPC|SUBSCRIBE: 200 $/m,
  'hung reads': /took over/,
};

/** Workers and buffers come and go above it, and a leak raises it. */
const floorOf = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 10)];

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

/** `samples` are in MiB, and evenly spaced. The first quarter is the warm-up. */
export function judgeMemory(samples, seconds) {
  const quarters = [0, 1, 2, 3].map((index) =>
    floorOf(samples.slice((index * samples.length) / 4, Math.ceil(((index + 1) * samples.length) / 4))),
  );
  const growth = quarters[3] - quarters[1];
  const isJudged = seconds >= SHORTEST_TO_JUDGE_SECONDS;
  return [
    { label: 'resident MiB, by quarter', figure: quarters.map((each) => each.toFixed(1)).join(', ') },
    {
      label: 'growth after warm-up',
      figure: isJudged ? `${growth.toFixed(1)} MiB` : 'too short to judge',
      problem: isJudged && !(growth <= MOST_GROWTH_MIB) && 'memory is not flat',
    },
  ];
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
