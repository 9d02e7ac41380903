/** What to ask ps for, in the C locale and UTC. */
export const PS_COLUMNS = ['pid', 'ppid', 'state', 'rss', 'time', 'utime', 'lstart'];

export interface PsRow {
  readonly pid: number;
  readonly parentPid: number;
  /** Unless it is `alive`, ps prints zeros in place of its memory and times. */
  readonly state: 'alive' | 'ended' | 'unreadable';
  readonly rssBytes: number;
  readonly cpuSeconds: number;
  /** The ps of macOS gives it, and that of Linux does not. */
  readonly userSeconds: number | undefined;
  /** Since the epoch, rounded down. With the pid, it identifies the process. */
  readonly startSeconds: number;
}

const MONTHS = ['Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov', 'Dec'];

const COUNT = String.raw`\d{1,15}`;
/** macOS has minutes without bound, and hundredths: `1234:56.78`. POSIX has `[[days-]hours:]minutes:seconds`. */
const TIME = String.raw`(?:(?:\d{1,6}-)?\d{1,2}:)?\d{1,9}:\d\d(?:\.\d\d)?`;
const DATE = String.raw`[A-Z][a-z]{2} (${MONTHS.join('|')}) (\d\d?) (\d\d:\d\d:\d\d) (\d{4})`;
const ROW = new RegExp(
  String.raw`^(${COUNT}) (${COUNT}) ([^\s\d]+) (${COUNT}) (${TIME}) (${TIME}|-) ${DATE}$`,
);

function parseTime(text: string): number {
  const [seconds = 0, minutes = 0, hours = 0, days = 0] = text.split(/[-:]/).map(Number).reverse();
  return ((days * 24 + hours) * 60 + minutes) * 60 + seconds;
}

function parseRow(line: string): PsRow {
  const match = ROW.exec(line.trim().replace(/\s+/g, ' '));
  if (!match) throw new Error(`its output is not understood: ${JSON.stringify(line.slice(0, 200))}`);
  const [, pid, parentPid, flags = '', rssKiB, time = '', userTime = '', month = '', day, clock = '', year] =
    match;
  const rssBytes = Number(rssKiB) * 1024;
  const cpuSeconds = parseTime(time);
  // After the first letter, E is a process on its way out. A ? is one whose task ps could not open.
  const hasEnded = flags.startsWith('Z') || (flags.includes('E') && rssBytes === 0);
  const isUnreadable = flags.startsWith('?') || (rssBytes === 0 && cpuSeconds === 0);
  return {
    pid: Number(pid),
    parentPid: Number(parentPid),
    state: hasEnded ? 'ended' : isUnreadable ? 'unreadable' : 'alive',
    rssBytes,
    cpuSeconds,
    userSeconds: userTime === '-' ? undefined : parseTime(userTime),
    startSeconds: Date.UTC(Number(year), MONTHS.indexOf(month), Number(day)) / 1000 + parseTime(clock),
  };
}

/** Throws at a line that it does not understand: to skip one would make a sum wrong. */
export function parsePs(text: string): PsRow[] {
  return text
    .split('\n')
    .filter((line) => line.trim() !== '')
    .map(parseRow);
}
