// What the workload would have got from our caller had Node not stood between them.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import type { Word } from '../../launcher/protocol.js';

/** Node turns arguments that are not UTF-8, such as old file names, into U+FFFD. The kernel still has the bytes. */
export function rawWords(words: readonly string[]): readonly Word[] {
  if (!words.some((word) => word.includes('\ufffd'))) return words;
  const fields = readFileSync('/proc/self/cmdline', 'latin1').split('\0').slice(0, -1);
  const raw = fields.slice(-words.length).map((field) => Buffer.from(field, 'latin1'));
  return raw.every((bytes, index) => bytes.toString() === words[index]) ? raw : words;
}

function targetOf(pid: number | 'self', fd: number): string {
  try {
    return readlinkSync(`/proc/${pid}/fd/${fd}`);
  } catch {
    return '';
  }
}

/**
 * Node marks inherited descriptors close-on-exec, which would break `3>log` and make's jobserver. Its own are
 * anonymous inodes, and pipes of which it alone holds both ends.
 */
export function inheritedStdio(): (number | undefined)[] {
  const open = readdirSync('/proc/self/fd').map((name) => ({
    fd: Number(name),
    target: targetOf('self', Number(name)),
  }));
  const stdio: (number | undefined)[] = [0, 1, 2];
  // Node stops marking at the first gap above 15, so those beyond it need no help.
  let gap = 16;
  while (open.some(({ fd, target }) => fd === gap && target !== '')) gap++;
  for (const { fd, target } of open) {
    if (fd <= 2 || fd > gap || target === '' || target.startsWith('anon_inode:')) continue;
    const bothEndsHere =
      target.startsWith('pipe:') && open.filter((other) => other.target === target).length > 1;
    const sharesStdio = open.some((other) => other.fd <= 2 && other.target === target);
    if (!bothEndsHere || sharesStdio || targetOf(process.ppid, fd) === target) stdio[fd] = fd;
  }
  return stdio;
}
