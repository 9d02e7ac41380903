import type { Frame, Profile, ProfileChunk, ProfiledThread } from './model.js';

/** Gives each distinct item one index. */
export class Interned<Item> {
  readonly items: Item[] = [];
  readonly #indexes = new Map<string, number>();

  indexOf(key: string, item: Item): number {
    let index = this.#indexes.get(key);
    if (index === undefined) {
      index = this.items.push(item) - 1;
      this.#indexes.set(key, index);
    }
    return index;
  }
}

/** Gives each distinct stack one index. A stack is a leaf, and the stack that called it or -1. */
export class StackTree {
  readonly leaves: number[] = [];
  readonly callers: number[] = [];
  readonly #indexes = new Map<number, number>();

  indexOf(caller: number, leaf: number): number {
    const key = (caller + 1) * 2 ** 24 + leaf;
    let stack = this.#indexes.get(key);
    if (stack === undefined) {
      stack = this.leaves.push(leaf) - 1;
      this.callers.push(caller);
      this.#indexes.set(key, stack);
    }
    return stack;
  }
}

/** Two frames with the same key are the same function. */
export const frameKeyOf = ({ kind, name, file = '', line = 0 }: Frame) => `${kind} ${line} ${name}\0${file}`;

/** Joins chunks into one profile. */
export class ProfileBuilder {
  readonly #frames = new Interned<Frame>();
  readonly #threads = new Interned<ProfiledThread>();
  readonly #stacks = new StackTree();
  readonly #seconds: number[] = [];
  readonly #sampleStacks: number[] = [];
  readonly #sampleThreads: number[] = [];
  readonly #weights: number[] = [];

  /** Frames and threads that only samples which `keeps` refuses have are left out too. */
  add(chunk: ProfileChunk, keeps: (seconds: number, thread: ProfiledThread) => boolean = () => true): void {
    const stacks = new Int32Array(chunk.leaves.length).fill(-1);
    const frames: number[] = [];
    const threads: number[] = [];
    const stackOf = (stack: number): number => {
      if (stack < 0) return -1;
      if (stacks[stack] === -1) {
        const leaf = chunk.leaves[stack] as number;
        const frame = chunk.frames[leaf] as Frame;
        frames[leaf] ??= this.#frames.indexOf(frameKeyOf(frame), frame);
        stacks[stack] = this.#stacks.indexOf(stackOf(chunk.callers[stack] as number), frames[leaf]);
      }
      return stacks[stack] as number;
    };
    let micros = 0;
    for (const [sample, step] of chunk.stepMicros.entries()) {
      micros += step;
      const seconds = chunk.fromSeconds + micros / 1e6;
      const index = chunk.sampleThreads[sample] as number;
      const thread = chunk.threads[index] as ProfiledThread;
      if (!keeps(seconds, thread)) continue;
      threads[index] ??= this.#threads.indexOf(
        `${thread.pid} ${thread.tid} ${thread.process}\0${thread.name}`,
        thread,
      );
      this.#seconds.push(seconds);
      this.#sampleStacks.push(stackOf(chunk.sampleStacks[sample] as number));
      this.#sampleThreads.push(threads[index]);
      this.#weights.push(chunk.weights[sample] as number);
    }
  }

  /** The chunks of several samplers overlap in time, so this sorts. */
  build(): Profile {
    const seconds = this.#seconds;
    const order = Array.from(seconds.keys()).sort((a, b) => (seconds[a] as number) - (seconds[b] as number));
    const inOrder = (values: readonly number[]) => order.map((sample) => values[sample] as number);
    return {
      frames: this.#frames.items,
      threads: this.#threads.items,
      leaves: Int32Array.from(this.#stacks.leaves),
      callers: Int32Array.from(this.#stacks.callers),
      seconds: Float64Array.from(inOrder(seconds)),
      sampleStacks: Int32Array.from(inOrder(this.#sampleStacks)),
      sampleThreads: Int32Array.from(inOrder(this.#sampleThreads)),
      weights: Float64Array.from(inOrder(this.#weights)),
    };
  }
}
