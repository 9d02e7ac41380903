const ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };
/** Control characters, and the marks that reorder or break a line. */
const UNPRINTABLE = /[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

/** Users' text with nothing in it that a terminal would act on. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return (
      ESCAPES[character] ?? (code.length > 2 ? `\\u${code.padStart(4, '0')}` : `\\x${code.padStart(2, '0')}`)
    );
  });
}

/** A command line that a shell would split into the same words. */
export function quoteCommand(words: readonly string[]): string {
  const quote = (word: string) => {
    if (/^[\w@%+=:,./-]+$/.test(word)) return word;
    if (printable(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
    return `$'${printable(word.replace(/['\\]/g, '\\$&'))}'`;
  };
  return words.map(quote).join(' ');
}

/**
 * Whole lines with nothing in them that a terminal would act on. JSON keeps its meaning: it has escaped the characters
 * below the space itself, and the rest, which it leaves as they are, get escapes that it can read.
 */
export function escapeForTerminal(lines: string): string {
  return lines.replace(UNPRINTABLE, (character) => {
    if (character < ' ') return character === '\n' ? character : printable(character);
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

export const baseName = (path: string): string => path.slice(path.lastIndexOf('/') + 1);
