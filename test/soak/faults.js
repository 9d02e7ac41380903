// Turns faults on and off, from outside the processes that suffer them.
import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** In the order of faults.c. A hang outlasts the deadlines of reads and of NVML. */
const FAULT_MS = { EMFILE: 1000, ENOSPC: 1500, 'hung reads': 2500 };
const KINDS = Object.keys(FAULT_MS);
const CALM_MS = 3000;
/** The broker refuses calls until it has written its state anew, which a busy disk delays. */
const AFTERMATH_MS = 4000;
/** The switch for EMFILE goes on this long before descriptors run out. */
const NOTICE_MS = 600;
const GPU = 'gpu 0 util=70 power=50000';

export function compile(source, library, ...more) {
  const flags = ['-shared', '-fPIC', '-O1', '-Wall', '-Wextra', '-Werror', '-DOLD_DRIVER=0'];
  execFileSync('cc', [...flags, ...more, join(import.meta.dirname, source), '-o', library, '-ldl']);
  return library;
}

/** Lowers a limit to about what is in use, so that some calls get through. Returns what restores it. */
function starveOfDescriptors(pid) {
  const prlimit = (...args) => execFileSync('prlimit', ['--pid', `${pid}`, ...args], { encoding: 'utf8' });
  const before = prlimit('--nofile', '--output=SOFT', '--noheadings').trim();
  const open = readdirSync(`/proc/${pid}/fd`).length;
  prlimit(`--nofile=${randomInt(Math.ceil(open / 2), open + 4)}:`);
  return () => prlimit(`--nofile=${before}:`);
}

/** For a process under soak. */
export const descriptorsMayRunOut = () =>
  KINDS[readFileSync(process.env.SOAK_SWITCHES).readInt32LE() - 1] === 'EMFILE';

export class Faults {
  #shim;
  #nvml;
  #periods = [];

  constructor(scratch) {
    this.#shim = compile('faults.c', join(scratch, 'faults.so'));
    this.#nvml = compile('../gpu/standin/nvml.c', join(scratch, 'libnvidia-ml.so.1'));
    this.#setGpu(GPU);
  }

  /** For a process whose files are in `directory`. */
  environmentFor({ directory }) {
    writeFileSync(`${directory}.switches`, new Int32Array(1 + KINDS.length));
    return {
      ...process.env,
      LD_PRELOAD: this.#shim,
      SOAK_SWITCHES: `${directory}.switches`,
      SOAK_DISK: `${directory}/`,
      ISOMETER_NVML_LIBRARY: this.#nvml,
    };
  }

  /** How many calls of that process each fault has failed or hung. */
  bitesOf({ directory }) {
    const [, ...counts] = new Int32Array(new Uint8Array(readFileSync(`${directory}.switches`)).buffer);
    return KINDS.map((kind, index) => [kind, counts[index]]);
  }

  /** The faults that were on at some time between the two. */
  during(from, to) {
    return this.#periods.filter((period) => from <= period.to && to >= period.from).map(({ kind }) => kind);
  }

  async injectUntil(signal, subjects) {
    for (let turn = 0; !signal.aborted; turn++) {
      const kind = KINDS[turn % KINDS.length];
      const period = { kind, from: Date.now(), to: Number.POSITIVE_INFINITY };
      this.#periods.push(period);
      this.#switch(subjects, 1 + KINDS.indexOf(kind));
      if (kind === 'EMFILE') await sleep(NOTICE_MS);
      const restorers = kind === 'EMFILE' ? subjects.map(({ pid }) => starveOfDescriptors(pid)) : [];
      if (kind === 'hung reads') this.#setGpu(`${GPU}\nhang * 0 600000`);
      await sleep(FAULT_MS[kind]);
      this.#switch(subjects, 0);
      this.#setGpu(GPU);
      for (const restore of restorers) restore();
      period.to = Date.now() + AFTERMATH_MS;
      await sleep(CALM_MS, undefined, { signal }).catch(() => {});
    }
  }

  #switch(subjects, number) {
    for (const { directory } of subjects)
      writeFileSync(`${directory}.switches`, Int32Array.of(number), { flag: 'r+' });
  }

  #setGpu(scenario) {
    writeFileSync(`${this.#nvml}.next`, `${scenario}\n`);
    renameSync(`${this.#nvml}.next`, `${this.#nvml}.state`);
  }
}
