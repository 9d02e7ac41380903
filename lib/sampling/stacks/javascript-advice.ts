// Says why a process's JIT code has no names, and for Node which flag would give them.
import { readText } from '../../perf/sysfs.js';
import type { ProfiledThread } from '../../profile/model.js';

export const MAP_FLAG = '--perf-basic-prof';
export const INTERPRETER_FLAG = '--interpreted-frames-native-stack';

/** What the frames of one stack show. */
export interface NamingEvidence {
  /** How many frames of JIT code have a name, and how many have none. */
  readonly named: number;
  readonly unnamed: number;
  readonly isV8: boolean;
  /** Whether it has an interpreted function with a name, and whether it has one without. */
  readonly namesInterpreted: boolean;
  readonly hidesInterpreted: boolean;
}

export const NO_EVIDENCE: NamingEvidence = {
  named: 0,
  unnamed: 0,
  isV8: false,
  namesInterpreted: false,
  hidesInterpreted: false,
};

export const joinEvidence = (one: NamingEvidence, other: NamingEvidence): NamingEvidence => ({
  named: one.named + other.named,
  unnamed: one.unnamed + other.unnamed,
  isV8: one.isV8 || other.isV8,
  namesInterpreted: one.namesInterpreted || other.namesInterpreted,
  hidesInterpreted: one.hidesInterpreted || other.hidesInterpreted,
});

/** A process is judged once, when this many of its samples have JIT code or interpreted code. */
const ENOUGH_SAMPLES = 20;
const MOST_PROCESSES = 10_000;
const MOST_WARNINGS = 5;

/** Node 24 gives its first thread, and so its process, the second name. */
export const isNamedLikeNode = (process: string) => /^(node|MainThread$)/.test(process);

/** Setting `process.title` erases the command line, so a flag is missing only if the stacks show that too. */
function missingFlags(pid: number, { named, namesInterpreted, hidesInterpreted }: NamingEvidence): string[] {
  const words = readText(`/proc/${pid}/cmdline`);
  if (!words) return [];
  const options = /(?:^|\0)NODE_OPTIONS=([^\0]*)/.exec(readText(`/proc/${pid}/environ`) ?? '')?.[1];
  const lacks = (flag: string) => !`${words} ${options}`.replaceAll('_', '-').includes(flag);
  const lacksMap = named === 0 && lacks(MAP_FLAG);
  const lacksInterpreter = (lacksMap || hidesInterpreted) && !namesInterpreted && lacks(INTERPRETER_FLAG);
  return [...(lacksMap ? [MAP_FLAG] : []), ...(lacksInterpreter ? [INTERPRETER_FLAG] : [])];
}

function adviceFor({ pid, process }: ProfiledThread, evidence: NamingEvidence): string | undefined {
  const who = `${process} (pid ${pid})`;
  const flags = evidence.isV8 || isNamedLikeNode(process) ? missingFlags(pid, evidence) : [];
  if (flags.length > 0) {
    const which = flags.includes(MAP_FLAG) ? 'JavaScript' : 'interpreted';
    return `${who} lacks ${flags.join(' and ')}, so its ${which} functions have no names. Start it with ${flags.length > 1 ? 'those flags' : 'that flag'}, on its command line or in NODE_OPTIONS`;
  }
  if (evidence.unnamed <= evidence.named) return undefined;
  return `most of the JIT frames of ${who} have no names, because its /tmp/perf-PID.map is missing, unreadable or incomplete`;
}

/** Gives at most one warning for each process, and a few in all. */
export class NamingAdvice {
  readonly #processes = new Map<number, { samples: number; evidence: NamingEvidence }>();
  #warnings = 0;

  /** Takes one sample. */
  add(thread: ProfiledThread, evidence: NamingEvidence): string | undefined {
    const hasCode = evidence.named + evidence.unnamed > 0 || evidence.hidesInterpreted;
    if (!hasCode || this.#warnings >= MOST_WARNINGS) return undefined;
    const tally = this.#processes.get(thread.pid) ?? { samples: 0, evidence: NO_EVIDENCE };
    if (tally.samples >= ENOUGH_SAMPLES) return undefined;
    if (this.#processes.size >= MOST_PROCESSES) this.#processes.clear();
    this.#processes.set(thread.pid, tally);
    tally.evidence = joinEvidence(tally.evidence, evidence);
    const advice = ++tally.samples === ENOUGH_SAMPLES ? adviceFor(thread, tally.evidence) : undefined;
    if (advice) this.#warnings++;
    return advice;
  }
}
