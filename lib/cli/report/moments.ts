// The ways to name a moment of a recording in `--from` and `--to`.
import { invalidArgument } from '../../common/errors.js';
import { DAY_MS, isoOf, localOffsetMs, momentsShowing } from '../../common/wall-clock.js';
import { parseDuration } from '../../metrics/units.js';

export interface RecordingExtent {
  readonly header: { readonly startedAt: string };
  /** Nothing if that cannot be known beforehand. */
  findEndSeconds(): number | undefined;
}

const DATE = String.raw`(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)`;
const TIME = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?`;
const ZONE = String.raw`(?<zone>Z|[+-](?:0\d|1[0-4])(?::?[0-5]\d)?)`;
const CLOCK_TIME = new RegExp(`^(?:${DATE}(?:[T ]|$))?(?:${TIME} ?${ZONE}?)?$`, 'i');

class Moments {
  readonly #recording: RecordingExtent;
  readonly #startMs: number;
  #endSeconds: number | undefined;

  constructor(recording: RecordingExtent) {
    this.#recording = recording;
    this.#startMs = Date.parse(recording.header.startedAt);
  }

  /** In seconds since the recording began. */
  parse(given: string, flag: string): number {
    const text = given.trim();
    const clock = text && CLOCK_TIME.exec(text)?.groups;
    if (clock) return (this.#byClock(clock, `${flag}: "${given}"`) - this.#startMs) / 1000;
    let seconds: number;
    try {
      seconds = parseDuration(text.replace(/^-/, ''), flag) / 1000;
    } catch {
      throw invalidArgument(
        `${flag}: "${given}" is not a time. Give a time into the recording (90s), before its end (-2m) or by the clock (14:03:20, 2026-03-01T14:03Z).`,
      );
    }
    return text.startsWith('-') ? this.#end(`${flag}: "${given}"`) - seconds : seconds;
  }

  #end(what: string): number {
    this.#endSeconds ??= this.#recording.findEndSeconds();
    if (this.#endSeconds !== undefined) return this.#endSeconds;
    throw invalidArgument(
      `${what} depends on when the recording ends, which a pipe does not tell beforehand. Give a file, or a date with the time.`,
    );
  }

  /** How far a moment lies outside the recording. */
  #distanceOf(ms: number, what: string): number {
    return Math.max(this.#startMs - ms, ms - this.#startMs - this.#end(what) * 1000, 0);
  }

  /** Of the moments that it could mean, the one within the recording, or else the nearest to it. */
  #byClock(clock: Partial<Record<string, string>>, what: string): number {
    const [hour, minute, second] = [clock.hour, clock.minute, clock.second].map((part = '0') =>
      Number(part.replace(',', '.')),
    ) as [number, number, number];
    if (hour > 23 || minute > 59 || second >= 60) throw invalidArgument(`${what} is not a time of day.`);
    const timeOfDayMs = ((hour * 60 + minute) * 60 + second) * 1000;
    const shown = this.#daysOf(clock, what).map((dayMs) => dayMs + timeOfDayMs);
    const moments = shown.flatMap((ms) => momentsShowing(ms, clock.zone));
    const wasSkipped = (ms: number) =>
      momentsShowing(ms, clock.zone).length === 0 &&
      (shown.length === 1 || this.#distanceOf(ms - localOffsetMs(ms), what) < DAY_MS / 2);
    if (shown.some(wasSkipped))
      throw invalidArgument(
        `${what} was skipped when the clocks went forward. Give a later time, or a zone.`,
      );
    if (moments.length === 1) return moments[0] as number;

    const distanceOf = (ms: number) => this.#distanceOf(ms, what);
    const [nearest, next] = moments.sort((a, b) => distanceOf(a) - distanceOf(b)) as [number, number];
    if (distanceOf(next) > 0) return nearest;
    throw invalidArgument(
      `${what} comes more than once in this recording. Say which, as in ${isoOf(nearest)} or ${isoOf(next)}.`,
    );
  }

  /** The midnights, as if in UTC, of the days that it could be on. */
  #daysOf({ year, month, day }: Partial<Record<string, string>>, what: string): number[] {
    if (year) {
      const date = `${year}-${month}-${day}`;
      const ms = Date.parse(date);
      if (Number.isNaN(ms) || !new Date(ms).toISOString().startsWith(date))
        throw invalidArgument(`${what} is not a date.`);
      return [ms];
    }
    const first = Math.floor(this.#startMs / DAY_MS) - 1;
    const last = Math.floor((this.#startMs + this.#end(what) * 1000) / DAY_MS) + 1;
    return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * DAY_MS);
  }
}

export function rangeOf(from: string | undefined, to: string | undefined, recording: RecordingExtent) {
  const moments = new Moments(recording);
  const fromSeconds = from === undefined ? -Infinity : moments.parse(from, '--from');
  const toSeconds = to === undefined ? Infinity : moments.parse(to, '--to');
  if (fromSeconds < toSeconds) return { fromSeconds, toSeconds };
  throw invalidArgument('--from must be earlier than --to.');
}
