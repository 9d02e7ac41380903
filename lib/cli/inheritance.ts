// What a command would have got from our caller, had Node not stood between them.
import { isUtf8 } from 'node:buffer';
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import type { InheritedState, StreamState } from '../launcher/inherited.js';

/** native/launcher/entry.cc sets the first, and puts the second before each variable that Node must not see. */
const NOTE = 'ISOMETER_ENTRY';
const HIDDEN = 'ISOMETER_ENTRY_';
const O_CLOEXEC = 0o2000000;
/** Node marks every descriptor up to this one close-on-exec, and goes on from there until it meets a gap. */
const LAST_ALWAYS_MARKED = 15;

interface Note {
  readonly ignored: string;
  readonly blocked: string;
  readonly openFiles: string;
  readonly streams: readonly StreamState[];
  readonly descriptors: readonly number[];
}

let note: Note | undefined;
/** One character to a byte. */
let environ: string[] = [];

const toText = (bytes: string) => Buffer.from(bytes, 'latin1').toString();
const readEnviron = () =>
  existsSync('/proc/self/environ')
    ? readFileSync('/proc/self/environ', 'latin1').split('\0').slice(0, -1)
    : [];

/** Call this first. It leaves `process.env` as the caller had it, now that Node has stopped reading it. */
export function readEntryNote(): void {
  const text = process.env[NOTE];
  if (text === undefined) return;
  note = JSON.parse(text);
  delete process.env[NOTE];
  environ = readEnviron().flatMap((entry) => {
    if (!entry.startsWith(HIDDEN)) return entry.startsWith(`${NOTE}=`) ? [] : entry;
    const [, name = '', value] = /^([^=]*)(?:=(.*))?$/s.exec(toText(entry)) ?? [];
    delete process.env[name];
    if (value !== undefined) process.env[name.slice(HIDDEN.length)] = value;
    return entry.slice(HIDDEN.length);
  });
}

/** The names of the variables that `process.env` alters or lacks, one character to a byte. */
export function variablesNotUtf8(): string[] {
  const entries = (note ? environ : readEnviron()).filter((entry) => entry.includes('='));
  return entries.flatMap((entry) => (isUtf8(Buffer.from(entry, 'latin1')) ? [] : entry.split('=', 1)));
}

/** Bit n - 1 stands for signal n. */
export const ignoredSignals = (): bigint => BigInt(`0x${note?.ignored ?? 0}`);

function targetOf(pid: number | 'self', fd: number): string {
  try {
    return readlinkSync(`/proc/${pid}/fd/${fd}`);
  } catch {
    return '';
  }
}

/**
 * With no note, as under `node dist/cli.cjs`, the caller's descriptors are those that are not Node's own: anonymous
 * inodes, and pipes of which it alone holds both ends.
 */
function inferDescriptors(): number[] {
  if (!existsSync('/proc/self/fd')) return [];
  const open = readdirSync('/proc/self/fd').map((name) => ({ fd: +name, target: targetOf('self', +name) }));
  const isCallers = ({ fd, target }: (typeof open)[number]) => {
    if (fd <= 2 || target === '' || target.startsWith('anon_inode:')) return false;
    const twins = open.filter((other) => other.target === target);
    const hasBothEnds = target.startsWith('pipe:') && twins.length > 1;
    return !hasBothEnds || twins.some((twin) => twin.fd <= 2) || targetOf(process.ppid, fd) === target;
  };
  return open.filter(isCallers).map(({ fd }) => fd);
}

function isClosedOnExec(fd: number): boolean {
  if (fd <= LAST_ALWAYS_MARKED) return true;
  const [, flags = '0'] = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, 'latin1')) ?? [];
  return (Number.parseInt(flags, 8) & O_CLOEXEC) !== 0;
}

/** Call this before opening any file. */
export function inheritedState(): InheritedState {
  const descriptors = (note?.descriptors ?? inferDescriptors()).filter(isClosedOnExec);
  if (!note) return { descriptors };
  return {
    environ: environ.map((entry) => (/[\x80-\xff]/.test(entry) ? Buffer.from(entry, 'latin1') : entry)),
    signals: { ignored: note.ignored, blocked: note.blocked },
    openFiles: note.openFiles,
    streams: note.streams,
    descriptors,
  };
}
