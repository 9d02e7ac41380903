// Where an agent keeps its files when nobody says. Its clients follow the same rules to find it.
import { createHash } from 'node:crypto';
import { accessSync, constants, existsSync, lstatSync, mkdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { asIsometerError, IsometerError, invalidArgument } from '../../common/errors.js';

/** The kernel's `sun_path`, less its NUL. Node would cut a longer path short without a word. */
const LONGEST_SOCKET_BYTES = 107;

export interface Locations {
  readonly workDir: string;
  readonly socket: string;
}

const uid = () => process.geteuid?.() ?? 0;
/** Not TMPDIR, which can differ between an agent and its clients. */
const lastResort = () => `/tmp/isometer-${uid()}`;

function canMake(directory: string): boolean {
  if (!existsSync(directory)) return canMake(dirname(directory));
  try {
    accessSync(directory, constants.W_OK);
    return statSync(directory).uid === uid();
  } catch {
    return false;
  }
}

function stateHome(env: NodeJS.ProcessEnv): string | undefined {
  try {
    return env.XDG_STATE_HOME || join(env.HOME || homedir(), '.local/state');
  } catch {
    return undefined;
  }
}

function defaultWorkDir(env: NodeJS.ProcessEnv): string {
  const base = uid() === 0 ? '/var/lib' : stateHome(env);
  const usual = base && isAbsolute(base) && join(base, 'isometer');
  return usual && canMake(usual) ? usual : `${lastResort()}/work`;
}

function defaultSocket(workDir: string): string {
  const usual = `${workDir}/agent.sock`;
  if (Buffer.byteLength(usual) <= LONGEST_SOCKET_BYTES) return usual;
  return `${lastResort()}/${createHash('sha256').update(workDir).digest('hex').slice(0, 16)}.sock`;
}

export function locate(given: Partial<Locations>, env: NodeJS.ProcessEnv): Locations {
  const workDir = given.workDir ?? defaultWorkDir(env);
  const socket = given.socket ?? defaultSocket(workDir);
  if (Buffer.byteLength(socket) <= LONGEST_SOCKET_BYTES) return { workDir, socket };
  throw invalidArgument(
    `socket: ${socket} is longer than the ${LONGEST_SOCKET_BYTES} bytes that Linux allows. Choose a shorter path.`,
  );
}

/** Anyone can make a name in /tmp, so one that we find there may be another user's. */
export function refuseIfForeign(path: string): void {
  if (!path.startsWith(`${lastResort()}/`)) return;
  const stats = lstatSync(lastResort(), { throwIfNoEntry: false });
  if (!stats || (stats.isDirectory() && stats.uid === uid() && (stats.mode & 0o022) === 0)) return;
  throw new IsometerError(
    'WORK_DIR_FAILED',
    `${lastResort()} is not a directory that only you can write to. Remove it, or give --work-dir and --socket.`,
  );
}

export function makeDirectories({ workDir, socket }: Locations): void {
  for (const [path, option] of [
    [`${workDir}/agent`, '--work-dir'],
    [socket, '--socket'],
  ] as const) {
    try {
      if (path.startsWith(`${lastResort()}/`)) mkdirSync(lastResort(), { recursive: true, mode: 0o700 });
      refuseIfForeign(path);
      mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
    } catch (error) {
      throw asIsometerError(
        error,
        'WORK_DIR_FAILED',
        `${option}: cannot make the directory ${dirname(path)}`,
      );
    }
  }
}
