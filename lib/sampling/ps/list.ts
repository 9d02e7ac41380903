import { execFile } from 'node:child_process';
import { asIsometerError } from '../../common/errors.js';
import { monotonicSeconds } from '../../common/time.js';
import { SerialSource } from '../serial-source.js';
import { PS_COLUMNS, type PsRow, parsePs } from './parse.js';

/** Not from PATH, because this may run as root. */
const PS = '/bin/ps';
const DEADLINE_MS = 10_000;

export interface Listing {
  /** Every process but that ps itself, by pid. */
  readonly rows: ReadonlyMap<number, PsRow>;
  /** When ps started, on the monotonic clock and since the epoch. */
  readonly timeSeconds: number;
  readonly epochSeconds: number;
}

function runPs(): Promise<{ text: string; pid: number | undefined }> {
  // BSD takes all that follows an = for the heading, so each column has its own -o.
  const args = ['-A', '-ww', ...PS_COLUMNS.flatMap((column) => ['-o', `${column}=`])];
  const env = { LC_ALL: 'C', TZ: 'UTC0' };
  return new Promise((resolve, reject) => {
    const { pid } = execFile(
      PS,
      args,
      { env, maxBuffer: 2 ** 26, timeout: DEADLINE_MS, killSignal: 'SIGKILL' },
      (error, text) => (error ? reject(error) : resolve({ text, pid })),
    );
  });
}

async function list(): Promise<Listing> {
  const running = runPs();
  // It reads the processes as soon as it starts. Its end may be seen much later, if the event loop is busy.
  const [timeSeconds, epochSeconds] = [monotonicSeconds(), Date.now() / 1000];
  try {
    const { text, pid } = await running;
    const rows = new Map(parsePs(text).map((row) => [row.pid, row]));
    if (pid) rows.delete(pid);
    if (rows.size === 0) throw new Error('it printed none');
    return { rows, timeSeconds, epochSeconds };
  } catch (error) {
    throw asIsometerError(error, 'PROCESS_UNREADABLE', `cannot list processes with ${PS}`);
  }
}

const source = new SerialSource(list, DEADLINE_MS, `running ${PS}`);

/** Calls share one ps at a time, so a thousand cost two, and none finds another's ps among our children. */
export const listProcesses = () => source.read();
