// A profile as pprof's profile.proto, which `go tool pprof` and speedscope read.
import { gzipSync } from 'node:zlib';
import { emptyTableToken, Label, Profile, Sample, StringTable } from 'pprof-format';
import { printable } from '../common/text.js';
import { framesOf } from '../profile/functions.js';
import type { Frame, RecordedProfile } from '../profile/model.js';
import { fullNameOf } from '../profile/names.js';

/** Samples are encoded this many at a time, because as objects they take a hundred times the room. */
const SAMPLES_IN_PART = 4096;

/** One for each pair of a thread and a stack. */
function* samplesOf(profile: RecordedProfile, labels: readonly Label[][]): Generator<Sample> {
  const { sampleStacks, sampleThreads, weights } = profile;
  const stackCount = profile.leaves.length;
  const keys = weights.map(
    (_, sample) => (sampleThreads[sample] as number) * stackCount + (sampleStacks[sample] as number),
  );
  const order = Uint32Array.from(keys.keys()).sort((a, b) => (keys[a] as number) - (keys[b] as number));
  let [count, weight] = [0, 0];
  for (const [at, sample] of order.entries()) {
    count++;
    weight += weights[sample] as number;
    if (keys[order[at + 1] ?? -1] === keys[sample]) continue;
    const frames = framesOf(profile, sampleStacks[sample] as number).reverse();
    const label = labels[sampleThreads[sample] as number];
    yield new Sample({ locationId: frames.map((frame) => frame + 1), value: [count, weight], label });
    [count, weight] = [0, 0];
  }
}

/** The binary that holds a function, if one does. */
const binaryOf = ({ kind, file }: Frame) => (kind === 'native' || kind === 'kernel' ? file : undefined);

/** Gzipped. The warnings become its comments. */
export function encodePprof(
  profile: RecordedProfile,
  { startedAt, warnings }: { readonly startedAt: string; readonly warnings: readonly string[] },
): Buffer {
  const { frames, method, fromSeconds, toSeconds, weights } = profile;
  const stringTable = new StringTable();
  // pprof prints these to terminals as they are.
  const text = (value = '') => stringTable.dedup(printable(value));
  const isTime = method.unit === 'nanoseconds';
  const weightType = { type: text(isTime ? 'cpu' : method.event), unit: text(method.unit) };
  const binaries = [...new Set(frames.flatMap((frame) => binaryOf(frame) ?? []))];
  const mappingIds = new Map<string | undefined, number>(binaries.map((file, index) => [file, index + 1]));
  const labels = profile.threads.map(({ pid, tid, process, name }) =>
    Object.entries({ pid, tid, process, thread: name })
      .filter(([, value]) => value !== '')
      .map(([key, value]) => new Label({ key: text(key), str: text(`${value}`) })),
  );
  const head = new Profile({
    sampleType: [{ type: text('samples'), unit: text('count') }, weightType],
    periodType: weightType,
    period: Math.round(weights.reduce((sum, weight) => sum + weight, 0) / (weights.length || 1)),
    timeNanos: BigInt(Date.parse(startedAt)) * 1_000_000n + BigInt(Math.round(fromSeconds * 1e9)),
    durationNanos: Math.round((toSeconds - fromSeconds) * 1e9),
    comment: warnings.map((warning) => text(warning)),
    // `hasFunctions` keeps pprof from looking for the binaries.
    mapping: binaries.map((file, index) => ({ id: index + 1, filename: text(file), hasFunctions: true })),
    // With no `systemName`, pprof leaves a name as it is. Otherwise it cuts out whatever is in brackets.
    function: frames.map((frame, index) => ({
      id: index + 1,
      name: text(fullNameOf(frame)),
      filename: text(frame.file),
      startLine: frame.line,
    })),
    location: frames.map((frame, index) => ({
      id: index + 1,
      mappingId: mappingIds.get(binaryOf(frame)),
      line: [{ functionId: index + 1, line: frame.line }],
    })),
    stringTable,
  });
  // Protocol buffers that follow each other are read as one, with their lists joined.
  const parts = [head.encode()];
  const sample: Sample[] = [];
  const flush = () =>
    parts.push(
      new Profile({ sample: sample.splice(0), stringTable: new StringTable(emptyTableToken) }).encode(),
    );
  for (const one of samplesOf(profile, labels)) if (sample.push(one) === SAMPLES_IN_PART) flush();
  flush();
  return gzipSync(Buffer.concat(parts));
}
