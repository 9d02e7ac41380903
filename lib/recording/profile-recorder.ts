import { toMicrosecond } from '../common/time.js';
import type { ProfileMethod } from '../profile/model.js';
import type { SampledStacks, StackSampler } from '../sampling/stacks/sampler.js';
import type { Note } from './entries.js';
import type { Recorder } from './recorder.js';

/** Each chunk repeats the names that it needs, so shorter ones would make a larger file. SIGKILL loses this much. */
const CHUNK_SECONDS = 0.95;

/** `--keep` carries each warning forward, and a host's processes can give new ones without end. */
const MOST_WARNINGS = 50;

/** Turns a sampler's stacks into the notes of a recording. */
export class ProfileRecorder {
  /** Samples so far, and records that the kernel dropped. */
  samples = 0;
  lost = 0;
  /** Those that have been written so far. */
  readonly warnings: string[] = [];
  readonly #sampler: StackSampler;
  #takenSeconds = 0;

  constructor(sampler: StackSampler) {
    this.#sampler = sampler;
  }

  get header(): ProfileMethod {
    return this.#sampler.method;
  }

  /** Call it with each batch of readings. It gives nothing until a chunk is due. */
  take(recorder: Recorder): Note[] {
    if (recorder.nowSeconds < this.#takenSeconds + CHUNK_SECONDS) return [];
    this.#takenSeconds = recorder.nowSeconds;
    return this.#notesOf(this.#sampler.take(), recorder);
  }

  /** It never rejects: a failure is a warning. */
  async close(recorder: Recorder): Promise<Note[]> {
    return this.#notesOf(await this.#sampler.close(), recorder);
  }

  #notesOf({ chunk, warnings: given }: SampledStacks, recorder: Recorder): Note[] {
    const timeSeconds = recorder.nowSeconds;
    const shiftSeconds = recorder.secondsAt(this.#sampler.epochNs);
    const [fromSeconds, toSeconds] = [chunk.fromSeconds + shiftSeconds, chunk.toSeconds + shiftSeconds];
    this.samples += chunk.weights.length;
    this.lost += chunk.lost;
    const warnings = given.slice(0, MOST_WARNINGS - this.warnings.length);
    this.warnings.push(...warnings);
    return [
      ...warnings.map((message) => ({ type: 'profileWarning', timeSeconds, message }) as const),
      {
        type: 'stacks',
        timeSeconds,
        ...chunk,
        fromSeconds: toMicrosecond(fromSeconds),
        toSeconds: toMicrosecond(toSeconds),
      },
    ];
  }
}
