// One work directory, whose owner is killed again and again while it works. Each life recovers what the last one left.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../support/random.js';
import { fillDisk } from './fill-disk.js';
import { Job } from './jobs.js';
import { leftoversOf } from './leftovers.js';
import { Died, startVictim } from './victims.js';
import { Volumes } from './volumes.js';

const LANES = 3;
const MOST_OPEN_JOBS = 6;
const MOST_CALLS_IN_A_LIFE = 8;
const HANG_MS = 100_000;
const FULL_DISK = /ENOSPC|no space left/i;

export class Series {
  #setup;
  #tally;
  #random;
  #directories;
  #fills;
  #volumes;
  #jobs = new Map();
  /** The jobs whose end has yet to be learnt. */
  #open = new Set();
  #startUpMs;
  /** How long calls have taken, on average. Delays follow it, so that they suit a machine of any speed. */
  #callMs = 10;

  /** With `smallDisk`, the work directory goes there, and that file system is filled and emptied again and again. */
  constructor({ victim, seed, checkout, programs, limited, smallDisk }, tally) {
    const witnesses = mkdtempSync(`${tmpdir()}/isometer-crash-`);
    const workDir = mkdtempSync(`${smallDisk ?? tmpdir()}/isometer-crash-`);
    this.#directories = { witnesses, workDir };
    this.#setup = { victim, checkout, programs, workDir, limited };
    this.#tally = tally.within(`${victim}, seed ${seed}`);
    this.#random = seededRandom(seed);
    this.#fills = smallDisk !== undefined;
    this.#volumes = victim === 'broker' ? new Volumes(workDir) : undefined;
  }

  async run(kills) {
    const { workDir, witnesses } = this.#directories;
    const faults = this.#tally.faults.size;
    for (let done = 0; done < kills; ) if (await this.#live((life) => this.#workUntilKilled(life))) done++;
    this.#emptyDisk();
    await this.#live((life) => this.#finishAll(life));
    const left = leftoversOf(workDir);
    if (left.length > 0) this.#tally.fault(`these are left: ${left.join(', ')}`);
    if (this.#tally.faults.size > faults) await this.#destroyLeftovers();
    for (const path of [workDir, witnesses]) rmSync(path, { recursive: true, force: true });
  }

  /** Starts a victim, and runs `story` with it. Returns whether it was killed. */
  async #live(story) {
    const victim = startVictim(this.#setup, (message) => this.#hear(message));
    const life = { victim, began: performance.now(), calls: [], answered: () => {}, isKilled: false };
    life.kill = () => {
      if (life.isKilled || victim.child.exitCode !== null) return;
      life.isKilled = victim.child.kill('SIGKILL');
      this.#tally.noteKill(this.#setup.victim, life.isReady ? life.calls : ['start-up and recovery']);
    };
    const watchdog = setTimeout(() => {
      this.#tally.fault(`it hung in [${life.calls}]`);
      life.kill();
    }, HANG_MS);
    await story(life).catch((error) => this.#excuse(error));
    const [code] = await victim.closed;
    clearTimeout(watchdog);
    if (!life.isKilled && (code !== 0 || victim.noise)) {
      this.#excuse(new Error(`it exited with ${code}: ${victim.noise}`));
      // A start that keeps failing must not be tried for ever.
      if (!this.#fills || !FULL_DISK.test(victim.noise)) return true;
      this.#emptyDisk();
    }
    return life.isKilled;
  }

  #hear({ warning, ended, placed, collected, status, why, sandbox }) {
    if (warning) this.#excuse(new Error(`it warned: ${warning}`));
    const job = this.#jobs.get(ended ?? placed ?? collected);
    if (sandbox) job.sandbox = sandbox;
    if (ended) job.told.push(status);
    if (why) job.why = why;
    // The agent does that at once when the disk is full.
    if (collected && this.#fills) job.isCollected = true;
  }

  /** Any failure is a fault, but for a kill, or a disk that the test has filled. */
  #excuse(error) {
    if (error instanceof Died) return;
    if (this.#fills && FULL_DISK.test(error.message) && !error.isFinal) this.#tally.noteRefusal();
    else this.#tally.fault(error.message);
  }

  async #call(life, call, ...args) {
    const began = performance.now();
    life.calls.push(call);
    try {
      return await life.victim.call(call, ...args);
    } finally {
      life.calls.splice(life.calls.indexOf(call), 1);
      if (call === 'launch') this.#callMs += (performance.now() - began - this.#callMs) / 4;
      life.answered();
    }
  }

  /** Checks what a new life has recovered. Returns false if it died first. */
  async #survey(life) {
    if (!(await life.victim.ready)) return false;
    this.#startUpMs = performance.now() - life.began;
    const survey = await life.victim.call('survey');
    for (const { id, reason } of survey.damaged) this.#tally.fault(`${id} is damaged: ${reason}`);
    this.#volumes?.check(this.#tally, survey);
    for (const job of this.#open) {
      // One whose launch was cut short may have started only since the survey.
      if (!job.mustBeRunning || !job.isLaunched) continue;
      const isRunning = survey.running.includes(job.id);
      this.#tally.check('containers', isRunning, `${job.id} is not running`);
      if (!isRunning || job.parent || this.#setup.victim !== 'owner') continue;
      const [ours, kernels = ours] = await life.victim.call('limitsOf', job.id);
      const isRight = job.limits.includes(ours) && kernels === ours;
      this.#tally.check(
        'limits',
        isRight,
        `${job.id} has the limit ${ours} (${kernels}), not [${job.limits}]`,
      );
      job.limits = [ours];
    }
    life.isReady = true;
    return true;
  }

  /** Most kills come a moment after a random number of calls. One in ten comes late in the start-up. */
  async #workUntilKilled(life) {
    const random = this.#random;
    const fraction = () => random(1000) / 1000;
    let timer;
    life.victim.closed.then(() => clearTimeout(timer));
    let callsLeft = 1 + random(MOST_CALLS_IN_A_LIFE);
    if (this.#startUpMs && random(10) === 0)
      timer = setTimeout(life.kill, this.#startUpMs * (0.6 + 0.4 * fraction()));
    life.answered = () => {
      if (--callsLeft === 0) timer ??= setTimeout(life.kill, this.#callMs * fraction());
    };
    if (!(await this.#survey(life))) return;

    let isOver = false;
    life.victim.closed.then(() => {
      isOver = true;
    });
    const repeat = async (step) => {
      while (!isOver && !life.isKilled)
        await step()
          .catch((error) => this.#excuse(error))
          .then(() => sleep(0));
    };
    const toggleDisk = async () => {
      await sleep(this.#callMs * 6 * fraction());
      if (existsSync(this.#ballast)) this.#emptyDisk();
      else fillDisk(this.#ballast);
    };
    await Promise.all([
      ...Array.from({ length: LANES }, () => repeat(() => this.#step(life))),
      this.#volumes && repeat(() => this.#volumes.change((...args) => this.#call(life, ...args), random)),
      this.#fills && repeat(toggleDisk),
    ]);
  }

  async #step(life) {
    const random = this.#random;
    const hasChildren = (job) => [...this.#open].some(({ parent }) => parent === job);
    const idle = [...this.#open].filter((job) => !job.isBusy);
    const job = idle[random(idle.length + (this.#open.size < MOST_OPEN_JOBS ? 2 : 0) || 1)];
    if (!job) return this.#open.size < MOST_OPEN_JOBS ? this.#launch(life) : undefined;
    const isHome = job.mustBeRunning && job.isLaunched && !job.parent && !this.#volumes;
    const choice = random(4);
    if (isHome && choice === 0) return this.#launch(life, job);
    job.isBusy = true;
    try {
      if (isHome && choice === 1 && this.#setup.victim === 'owner') {
        job.limits.push(501 + random(400));
        await this.#call(life, 'update', job.id, job.limits.at(-1));
        job.limits = job.limits.slice(-1);
      } else if (!hasChildren(job)) await this.#finish(life, job, choice === 2);
    } finally {
      job.isBusy = false;
    }
  }

  async #launch(life, parent) {
    const id = `${parent ? `${parent.id}.` : ''}job${this.#jobs.size}`;
    const job = new Job({ id, parent, directories: this.#directories, random: this.#random });
    this.#jobs.set(id, job);
    this.#open.add(job);
    job.isBusy = true;
    try {
      job.isLaunched = await this.#call(life, 'launch', id, job.command);
    } finally {
      job.isBusy = false;
    }
  }

  async #finish(life, job, destroys) {
    // A status that has been returned need not be kept.
    if (job.told.length === 0) {
      job.isDestroyAsked ||= destroys || job.isEndless;
      await this.#call(life, job.isDestroyAsked ? 'destroy' : 'wait', job.id);
    }
    this.#open.delete(job);
    // Lines that a full disk holds up come when there is room.
    if (this.#fills || !job.hasStarted) return;
    job.checkLogs(this.#tally);
    job.areLogsChecked = true;
    job.isRemoved = !this.#volumes && !job.parent && this.#random(2) === 0;
    if (job.isRemoved) await this.#call(life, 'remove', job.id);
  }

  async #finishAll(life) {
    const { victim } = this.#setup;
    if (!(await this.#survey(life))) return;
    // Children first.
    for (const job of [...this.#open].reverse())
      await this.#finish(life, job, false).catch((error) => this.#excuse(error));
    if (this.#fills) await sleep(1000);
    for (const job of this.#jobs.values()) {
      // The agent keeps a status until it is removed. An owner may repeat one that a kill kept it from erasing.
      if (!job.parent && victim !== 'broker') {
        const told = job.told.length;
        await life.victim.call('wait', job.id);
        if (victim === 'agent' && job.hasStarted && !job.isRemoved && job.told.length === told)
          job.told.push('nothing');
      }
      job.checkStatus(this.#tally, victim === 'broker' ? ['SIGTERM', 'SIGKILL'] : ['SIGKILL']);
      if (job.hasStarted && !job.areLogsChecked && !(job.parent ?? job).isCollected)
        job.checkLogs(this.#tally);
    }
    await life.victim.stop();
  }

  async #destroyLeftovers() {
    const { Containerizer } = await import(`${this.#setup.checkout}/dist/index.js`);
    const heir = new Containerizer({ workDir: this.#directories.workDir });
    await Promise.allSettled((await heir.list()).map((id) => heir.destroy(id)));
    await heir.close();
  }

  get #ballast() {
    return `${this.#directories.workDir}/ballast`;
  }

  #emptyDisk() {
    rmSync(this.#ballast, { force: true });
  }
}
