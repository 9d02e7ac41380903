import { valueAtPath } from '../common/objects.js';
import { isGvisor } from '../metrics/gvisor.js';
import { hasTrait } from '../metrics/method.js';
import { describeReason } from '../metrics/reasons.js';
import type { IoUsage, Usage } from '../metrics/usage.js';
import { keysOf } from '../sampling/to-usage.js';

/** Each way of counting I/O misses something, so the larger figure stands. The method names those that gave one. */
function mergeIo(earlier: Usage, later: Usage): { io: IoUsage | undefined; method: string | undefined } {
  const [first, second] = [earlier.io, later.io];
  if (!first || !second) return { io: first ?? second, method: (first ? earlier : later).method?.io };
  const readBytes = Math.max(first.readBytes, second.readBytes);
  const writeBytes = Math.max(first.writeBytes, second.writeBytes);
  const sawAll = (io: IoUsage) => io.readBytes === readBytes && io.writeBytes === writeBytes;
  const witness = [later, earlier].find(({ io }) => io && sawAll(io));
  const method = witness ? witness.method?.io : `${earlier.method?.io} and ${later.method?.io}`;
  return { io: { ...second, readBytes, writeBytes }, method };
}

function mergeTwo(earlier: Usage, later: Usage): Usage {
  const { io, method } = mergeIo(earlier, later);
  return {
    ...earlier,
    ...later,
    ...(earlier.memory && later.memory && { memory: { ...earlier.memory, ...later.memory } }),
    ...(io && { io }),
    method: { ...earlier.method, ...later.method, ...(method && { io: method }) },
    unavailable: { ...earlier.unavailable, ...later.unavailable },
  };
}

function isPresent(usage: Usage, path: string): boolean {
  return valueAtPath(usage, keysOf(path)) !== undefined;
}

export type MergedUsage = Usage & Required<Pick<Usage, 'method' | 'unavailable'>>;

/** Joins the isolators' figures. Where two have one, the later wins, except for I/O. */
export function mergeUsage(parts: readonly Usage[]): MergedUsage {
  const { method = {}, unavailable = {}, ...usage } = parts.reduce(mergeTwo, {});
  // The sum over processes can stand in for a cgroup's peak. The largest process alone cannot.
  if (method.rss && hasTrait(method.rss, 'sampled') && usage.memory && usage.memory.peakBytes === undefined) {
    usage.memory = { peakBytes: usage.memory.peakRssBytes, ...usage.memory };
    method.memory = method.rss;
  }
  // A missing io cgroup is not the cause there, and mounting one would not help.
  if (unavailable.io && isGvisor()) unavailable.io = describeReason({ kind: 'not-in-gvisor' });
  const stillAbsent = Object.entries(unavailable).filter(([path]) => !isPresent(usage, path));
  return { ...usage, method, unavailable: Object.fromEntries(stillAbsent) };
}

/** For a container whose resident memory could be sampled, and is not: a peak that is absent has that fix too. */
export function adviseSampling(usage: MergedUsage): MergedUsage {
  if (usage.memory?.peakBytes !== undefined) return usage;
  const { unavailable } = usage;
  const reason =
    unavailable['memory.peakBytes'] ?? unavailable.memory ?? describeReason({ kind: 'no-memory-cgroup' });
  const advice = describeReason({ kind: 'sample-instead' });
  return { ...usage, unavailable: { ...unavailable, 'memory.peakBytes': `${reason}. Or ${advice}` } };
}
