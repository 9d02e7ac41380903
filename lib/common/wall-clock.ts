// From what a clock shows to the moment that it means. What it shows is held as if it were in UTC, in milliseconds.
export const DAY_MS = 86_400_000;

/** How far the local clock is ahead of UTC at a moment. */
export const localOffsetMs = (ms: number) => -new Date(ms).getTimezoneOffset() * 60_000;

/** The same for a zone such as `Z`, `+01` or `-05:30`. */
export function zoneOffsetMs(zone: string): number {
  const digits = zone.replace(/\D/g, '');
  return (
    (zone.startsWith('-') ? -60_000 : 60_000) * (60 * Number(digits.slice(0, 2)) + Number(digits.slice(2)))
  );
}

/** The moments at which a clock shows a time. When daylight saving begins there can be none, and when it ends two. */
export function momentsShowing(shownMs: number, zone?: string): number[] {
  if (zone) return [shownMs - zoneOffsetMs(zone)];
  const offsets = new Set([localOffsetMs(shownMs - DAY_MS), localOffsetMs(shownMs + DAY_MS)]);
  return [...offsets].map((offset) => shownMs - offset).filter((ms) => ms + localOffsetMs(ms) === shownMs);
}

/** ISO 8601, by the local clock. */
export function isoOf(ms: number): string {
  const offset = localOffsetMs(ms);
  const zone = `${offset < 0 ? '-' : '+'}${new Date(Math.abs(offset)).toISOString().slice(11, 16)}`;
  return new Date(ms + offset).toISOString().replace(/(?:\.000)?Z$/, zone);
}
