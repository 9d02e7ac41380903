const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${BYTE_UNITS[power]}`;
}

export function formatSeconds(seconds: number): string {
  return seconds < 1 ? `${(seconds * 1000).toFixed(seconds < 0.1 ? 2 : 1)} ms` : `${seconds.toFixed(3)} s`;
}

/** Groups digits by hand: the first use of Intl costs over 10 ms. */
export function formatCount(count: number): string {
  return count.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ',');
}

export const isUserModeOnly = (method?: Readonly<Record<string, string>>) =>
  method?.perf?.includes('user mode only') === true;

/** Kernel mode can be most of a count, so whatever shows events must say when it is left out. */
export function eventModeNotes(methods: readonly Readonly<Record<string, string>>[]): string[] {
  return methods.some(isUserModeOnly)
    ? ['Events were counted in user mode only: "isometer doctor" says how to include the kernel.']
    : [];
}

export const counted = (count: number, noun: string) =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
