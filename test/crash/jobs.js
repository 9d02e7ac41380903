// The jobs of the crash test, and the judgement of what became of each.
import { existsSync, readFileSync } from 'node:fs';

const LINES = 12;

/**
 * It prints numbered lines on both streams, and notes each in a file of its own once it is written. That file is the
 * witness against which the logs are checked. Like a careful program, it repeats a write that a full disk refuses.
 */
const SCRIPT = `
  : > "$0"
  i=0
  while [ $i -lt ${LINES} ]; do
    i=$((i + 1))
    until echo $i 2>/dev/null; do sleep 0.05; done
    if [ $i = 3 ]; then echo $i > /dev/stderr; else echo $i >&2; fi
    echo $i >> "$0"
    [ $i != 6 ] || sleep $1
  done
  [ $2 != never ] || exec sleep 3600
  exit $2`;

const linesOf = (path) => (existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []);

export class Job {
  /** Set once a launch has been answered. */
  isLaunched = false;
  isDestroyAsked = false;
  /** Each exit code or signal that was reported for it. `null` is a termination with neither. */
  told = [];
  /** The state and the message of the broker's last word on it. */
  why = '';
  /** The limit that it has: one value, or two while an update is undecided. */
  limits = [500];
  /** A call is under way. */
  isBusy = false;

  constructor({ id, parent, directories, random }) {
    this.id = id;
    this.parent = parent;
    this.exitCode = random(2) === 0 ? 'never' : random(100);
    this.witness = `${directories.witnesses}/${id}`;
    this.sandbox = `${directories.workDir}/sandboxes/${id.replaceAll('.', '/containers/')}`;
    this.command = ['/bin/sh', '-c', SCRIPT, this.witness, `${random(80) / 1000}`, `${this.exitCode}`];
  }

  get isEndless() {
    return this.exitCode === 'never';
  }

  get hasStarted() {
    return this.isLaunched || existsSync(this.witness);
  }

  get mustBeRunning() {
    return this.isEndless && this.hasStarted && !this.isDestroyAsked;
  }

  /** `signals` are those with which its owner ends a job. */
  checkStatus(tally, signals) {
    if (!this.hasStarted) return;
    const possible = [...(this.isEndless ? [] : [this.exitCode]), ...(this.isDestroyAsked ? signals : [])];
    const isRight = possible.includes(this.told[0]) && new Set(this.told).size === 1;
    tally.check(
      'statuses',
      isRight,
      `${this.id} ended with one of [${possible}], but was told ${JSON.stringify(this.told)} ${this.why}`,
    );
  }

  checkLogs(tally) {
    const written = linesOf(this.witness);
    if (this.told[0] === this.exitCode && written.length !== LINES) tally.fault(`${this.id} was cut short`);
    for (const name of ['stdout', 'stderr']) {
      const logged = linesOf(`${this.sandbox}/${name}`);
      for (const [index, line] of written.entries())
        tally.check('lines', logged[index] === line, `the ${name} of ${this.id} is [${logged}]`);
      // A kill can fall between a line and its note.
      if (logged.length > written.length + 1) tally.fault(`the ${name} of ${this.id} is [${logged}]`);
    }
  }
}
