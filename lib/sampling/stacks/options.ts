import { invalidArgument } from '../../common/errors.js';
import { parseSize } from '../../metrics/units.js';
import { machineCatalog } from '../../perf/catalog.js';
import type { PerfEvent } from '../../perf/event.js';
import { readText } from '../../perf/sysfs.js';

/** As the command line gives them. Any of the last three implies the first. */
export interface ProfileFlags {
  profile?: boolean;
  profileRate?: string;
  profileEvent?: string;
  profileBuffer?: string;
}

export interface StackOptions {
  readonly eventName: string;
  readonly event: PerfEvent;
  readonly rateHz: number;
  /** For each CPU. Without it, the size follows the number of CPUs. */
  readonly ringBytes?: number;
}

/** It is prime, so that the samples do not fall into step with work that is done on a timer. */
const DEFAULT_RATE_HZ = 199;
const MOST_RATE_HZ = 10_000;
const RING_BYTES = { least: 64 * 2 ** 10, most: 2 ** 30 };

function rateOf(text: string): number {
  const rateHz = Number(/^\s*(\d+)\s*(?:hz)?\s*$/i.exec(text)?.[1]);
  if (!(rateHz >= 1 && rateHz <= MOST_RATE_HZ))
    throw invalidArgument(
      `--profile-rate: "${text}" is not a rate. Give samples a second, from 1 to ${MOST_RATE_HZ}.`,
    );
  const allowed = Number(readText('/proc/sys/kernel/perf_event_max_sample_rate') ?? Infinity);
  if (rateHz > allowed)
    throw invalidArgument(
      `--profile-rate: kernel.perf_event_max_sample_rate allows ${allowed} at most. Give that or less.`,
    );
  return rateHz;
}

function ringBytesOf(text: string): number {
  const bytes = parseSize(text, '--profile-buffer');
  if (bytes >= RING_BYTES.least && bytes <= RING_BYTES.most) return bytes;
  throw invalidArgument(`--profile-buffer: "${text}" is out of range. Give a size from 64K to 1G.`);
}

/** Throws INVALID_ARGUMENT or UNKNOWN_EVENT. */
export function stackOptionsOf({
  profileRate,
  profileEvent = 'cpu-clock',
  profileBuffer,
}: ProfileFlags): StackOptions {
  const [event, another] = machineCatalog.find(profileEvent).events;
  if (!event || another)
    throw invalidArgument(`--profile-event takes one event, and "${profileEvent}" is not one.`);
  return {
    eventName: profileEvent,
    event,
    rateHz: profileRate === undefined ? DEFAULT_RATE_HZ : rateOf(profileRate),
    ringBytes: profileBuffer === undefined ? undefined : ringBytesOf(profileBuffer),
  };
}
