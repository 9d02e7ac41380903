// How a profile travels to the browser: as columns of whole numbers in LEB128. Browsers load this too.
import type { Profile, RecordedProfile } from '../profile/model.js';

export interface ProfileData extends Pick<RecordedProfile, 'method' | 'lost'> {
  /** The JSON of the frames and the threads, deflated, in base 64. */
  readonly names: string;
  /** What `toBytes` gives, deflated, in base 64. */
  readonly columns: string;
  readonly stackCount: number;
  readonly sampleCount: number;
  /** The time of the first sample. */
  readonly firstSeconds: number;
  /** Unless it is 0, the samples of one thread and stack within each stretch of this length were made one. */
  readonly mergedSeconds: number;
}

export interface CountedProfile extends Profile {
  /** By sample: how many of the recording's samples it stands for. */
  readonly counts: Int32Array;
}

type Columns = Omit<CountedProfile, 'frames' | 'threads'>;

/** Enough for any whole number that a double holds. */
const MOST_BYTES = 8;

/** A caller is stored as its distance from its callee, and a time as the microseconds since the one before. */
export function toBytes(columns: Columns): Uint8Array {
  const { leaves, callers, seconds, sampleStacks, sampleThreads, weights, counts } = columns;
  const bytes = new Uint8Array(MOST_BYTES * (2 * leaves.length + 5 * seconds.length));
  let length = 0;
  const write = (value: number) => {
    let rest = value;
    for (; rest >= 128; rest = Math.floor(rest / 128)) bytes[length++] = (rest & 127) | 128;
    bytes[length++] = rest;
  };
  for (let stack = 0; stack < callers.length; stack++) write(stack - (callers[stack] as number));
  let micros = 0;
  for (let sample = 0; sample < seconds.length; sample++) {
    const next = Math.round(((seconds[sample] as number) - (seconds[0] as number)) * 1e6);
    write(next - micros);
    micros = next;
  }
  // A weight that is the same as the one before, as the clock's are, is stored as 0.
  for (let sample = 0; sample < weights.length; sample++)
    write(weights[sample] === weights[sample - 1] ? 0 : (weights[sample] as number));
  for (const column of [leaves, sampleStacks, sampleThreads, counts])
    for (let at = 0; at < column.length; at++) write(column[at] as number);
  return bytes.subarray(0, length);
}

export function fromBytes(
  bytes: Uint8Array,
  { stackCount, sampleCount, firstSeconds }: ProfileData,
): Columns {
  let offset = 0;
  function read<Column extends Int32Array | Float64Array>(column: Column): Column {
    for (let at = 0; at < column.length; at++) {
      let value = 0;
      for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
        byte = bytes[offset++] as number;
        value += (byte & 127) * scale;
      }
      column[at] = value;
    }
    return column;
  }
  let [micros, weight] = [0, 0];
  return {
    callers: read(new Int32Array(stackCount)).map((distance, stack) => stack - distance),
    seconds: read(new Float64Array(sampleCount)).map((step) => {
      micros += step;
      return firstSeconds + micros / 1e6;
    }),
    weights: read(new Float64Array(sampleCount)).map((stored) => {
      weight = stored || weight;
      return weight;
    }),
    leaves: read(new Int32Array(stackCount)),
    sampleStacks: read(new Int32Array(sampleCount)),
    sampleThreads: read(new Int32Array(sampleCount)),
    counts: read(new Int32Array(sampleCount)),
  };
}
