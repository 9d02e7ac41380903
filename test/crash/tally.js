const KINDS = ['containers', 'limits', 'statuses', 'lines', 'volumes', 'reservations'];

/** What the crash test has checked, and what it found lost or wrong. */
export class Tally {
  /** By victim. */
  kills = {};
  /** By call: the kills that fell while one was under way. */
  interrupted = {};
  checked = Object.fromEntries(KINDS.map((kind) => [kind, 0]));
  lost = Object.fromEntries(KINDS.map((kind) => [kind, 0]));
  /** Calls and starts that a full disk refused. */
  refused = { count: 0 };
  faults = new Set();

  /** The same tally, with `context` before each fault. */
  within(context) {
    return Object.create(this, { fault: { value: (text) => this.fault(`${context}: ${text}`) } });
  }

  fault(text) {
    this.faults.add(text);
  }

  check(kind, isRight, text) {
    this.checked[kind]++;
    if (isRight) return;
    this.lost[kind]++;
    this.fault(text);
  }

  noteKill(victim, calls) {
    this.kills[victim] = (this.kills[victim] ?? 0) + 1;
    for (const call of new Set(calls.length > 0 ? calls : ['no call']))
      this.interrupted[call] = (this.interrupted[call] ?? 0) + 1;
  }

  noteRefusal() {
    this.refused.count++;
  }

  get totalKills() {
    return Object.values(this.kills).reduce((sum, count) => sum + count, 0);
  }

  toString() {
    const list = (counts) =>
      Object.entries(counts)
        .sort()
        .map(([name, count]) => `${name} ${count}`)
        .join(', ');
    return [
      `${this.totalKills} kills: ${list(this.kills)}`,
      `They fell in: ${list(this.interrupted)}`,
      ...(this.refused.count > 0 ? [`A full disk refused ${this.refused.count} calls and starts`] : []),
      ...KINDS.map((kind) => `${kind}: ${this.checked[kind]} checked, ${this.lost[kind]} lost`),
      `${this.faults.size} faults`,
    ].join('\n');
  }
}
