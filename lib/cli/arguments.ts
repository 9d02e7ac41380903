// The command line, at any length and with any bytes.
import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { invalidArgument } from '../common/errors.js';
import type { Word } from '../launcher/protocol.js';

/** Commander passes all its words as arguments of one call, which overflows the stack at some 120,000. */
const MOST_PARSED = 100_000;
/** These end with a program and its arguments, which need no parsing. */
const TAKE_A_COMMAND = ['run', 'submit'];

/**
 * The last words of the command line, as the caller gave them. Node turns bytes that are not UTF-8, as in old file
 * names, into U+FFFD. The kernel still has them.
 */
export function rawWords(words: readonly string[]): readonly Word[] {
  if (!words.some((word) => word.includes('\ufffd'))) return words;
  const fields = readFileSync('/proc/self/cmdline', 'latin1').split('\0').slice(0, -1);
  const raw = fields.slice(-words.length).map((field) => Buffer.from(field, 'latin1'));
  return raw.every((bytes, index) => bytes.toString() === words[index]) ? raw : words;
}

/** Takes one character to a byte. */
export const showBytes = (bytes: string): string =>
  bytes.replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);

/** Outside the words of a command to run, such bytes would name another file, or run another line. */
function refuseOtherBytes(words: readonly string[], keptAtEnd: number): void {
  const altered = rawWords(words)
    .slice(0, words.length - keptAtEnd)
    .find((word) => typeof word !== 'string' && !isUtf8(word));
  if (altered === undefined) return;
  throw invalidArgument(
    `the argument "${showBytes(altered.toString('latin1'))}" is not UTF-8. Rename the file or give a link to it; ` +
      "in a line for a shell, write such a byte as $(printf '\\351').",
  );
}

export async function parseCommandLine(program: Command): Promise<void> {
  const words = process.argv.slice(2);
  const unparsed = words.slice(MOST_PARSED);
  if (unparsed.length > 0 && !TAKE_A_COMMAND.includes(words.find((word) => word !== '--') ?? ''))
    throw invalidArgument(`${words.length} arguments are too many. Give at most ${MOST_PARSED}.`);
  program.hook('preAction', (_, command) => {
    if (unparsed.length > 0) command.processedArgs[0] = command.processedArgs[0].concat(unparsed);
    refuseOtherBytes(words, TAKE_A_COMMAND.includes(command.name()) ? command.processedArgs[0].length : 0);
  });
  await program.parseAsync(words.slice(0, MOST_PARSED), { from: 'user' });
}
