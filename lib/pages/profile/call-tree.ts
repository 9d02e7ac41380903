import { type CountedProfile, fromBytes, type ProfileData } from '../../export/profile-columns.js';
import type { ProfiledThread, StackTables } from '../../profile/model.js';
import { inflate } from '../inflate.js';

/** A profile in which each stack begins with a frame for its program: all the processes of one name. */
export interface CallTree extends CountedProfile, Pick<ProfileData, 'method' | 'lost' | 'mergedSeconds'> {
  /** The frames from this one on are programs. */
  readonly firstProgram: number;
}

export async function unpackCallTree(data: ProfileData): Promise<CallTree> {
  const { frames, threads }: Pick<StackTables, 'frames' | 'threads'> = await inflate(data.names).json();
  const columns = fromBytes(new Uint8Array(await inflate(data.columns).arrayBuffer()), data);
  const programs = new Map<string, number>();
  const programOf = ({ process }: ProfiledThread) =>
    programs.get(process) ?? programs.set(process, programs.size).size - 1;
  const programByThread = threads.map(programOf);
  const leaves = Array.from(programs.values(), (program) => frames.length + program);
  const callers = leaves.map(() => -1);
  // Most stacks are of one program, so an array finds them faster than a map would.
  const firstCopies = new Int32Array(data.stackCount).fill(-1);
  const firstPrograms = new Int32Array(data.stackCount).fill(-1);
  const otherCopies = new Map<number, number>();

  function knownCopyOf(stack: number, program: number): number | undefined {
    if (stack < 0) return program;
    return firstPrograms[stack] === program
      ? firstCopies[stack]
      : otherCopies.get(stack * programs.size + program);
  }

  function copyOf(stack: number, program: number): number {
    const missing: number[] = [];
    let copy = knownCopyOf(stack, program);
    for (let at = stack; copy === undefined; copy = knownCopyOf(at, program)) {
      missing.push(at);
      at = columns.callers[at] as number;
    }
    for (const at of missing.reverse()) {
      callers.push(copy);
      copy = leaves.push(columns.leaves[at] as number) - 1;
      if (firstPrograms[at] === -1) [firstPrograms[at], firstCopies[at]] = [program, copy];
      else otherCopies.set(at * programs.size + program, copy);
    }
    return copy;
  }

  const sampleStacks = columns.sampleStacks.map((stack, sample) => {
    const program = programByThread[columns.sampleThreads[sample] as number] as number;
    return knownCopyOf(stack, program) ?? copyOf(stack, program);
  });
  return {
    ...columns,
    frames: [...frames, ...Array.from(programs.keys(), (name) => ({ name, kind: 'mark' as const }))],
    threads,
    leaves: Int32Array.from(leaves),
    callers: Int32Array.from(callers),
    sampleStacks,
    firstProgram: frames.length,
    method: data.method,
    lost: data.lost,
    mergedSeconds: data.mergedSeconds,
  };
}
